"""Serve an aiohttp application to this machine only."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

HOST = "127.0.0.1"


@asynccontextmanager
async def serve(
    app: web.Application, port: int = 0, *, cancel_on_disconnect: bool = False
) -> AsyncIterator[str]:
    """Yield the server's origin. Port 0 picks a free one."""
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=0.05, handler_cancellation=cancel_on_disconnect
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port, backlog=1024).start()
        yield f"http://{HOST}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def hang_up(request: web.Request) -> None:
    """Close the connection without finishing the response."""
    if request.transport:
        request.transport.close()
