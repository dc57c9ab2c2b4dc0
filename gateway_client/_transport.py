"""aiohttp under httpx, with a way to leave a reply's socket unread for a moment."""

import asyncio

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

_ORIGINAL = "aiohttp_response"


class Transport(AiohttpTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await super().handle_async_request(request)
        response.extensions[_ORIGINAL] = vars(response.stream)["_aiohttp_response"]
        return response


async def let_gather(response: httpx.Response, seconds: float) -> None:
    """Let tokens gather in the kernel. Waking up for each one was a third of a turn's CPU.

    Merely sleeping would not do: aiohttp would still wake, and it discards what it holds
    if the connection then drops.
    """
    original: aiohttp.ClientResponse | None = response.extensions.get(_ORIGINAL)
    if original and original.connection and (socket := original.connection.transport):
        socket.pause_reading()
        try:
            await asyncio.sleep(seconds)
        finally:
            if not socket.is_closing():
                socket.resume_reading()
