"""The Socket Mode connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.web.async_client import AsyncWebClient

from bot.background import repeat, running
from bot.errors import BobbinError
from bot.slack.api import SlackRefused, TryLater, send
from bot.slack.requests import is_echo

_PING_SECONDS = 4
"""Also how long the SDK may take to notice a dropped connection."""


@asynccontextmanager
async def open_socket(app: AsyncApp, app_token: str, bot: str) -> AsyncIterator[SocketModeClient]:
    first_address = await _first_address(app.client, app_token)
    handler = AsyncSocketModeHandler(app, app_token, ping_interval=_PING_SECONDS)
    socket = handler.client
    socket.wss_uri = first_address

    async def receive(_: object, request: SocketModeRequest) -> None:
        """Four events in five are Bobbin's own posts and edits, which need not go through Bolt."""
        if is_echo(request.payload, bot):
            await socket.send_socket_mode_response({"envelope_id": request.envelope_id})
        else:
            await handler.handle(socket, request)

    socket.socket_mode_request_listeners[:] = [receive]

    async def discard_spent_address() -> None:
        """An address works once, yet after a failed connect the SDK tries the same for ever."""
        if not await socket.is_connected():
            socket.wss_uri = None

    async def keep_connected() -> None:
        async with running(socket.connect()):  # type: ignore[no-untyped-call]
            await asyncio.sleep(_PING_SECONDS)
            await repeat(discard_spent_address, _PING_SECONDS)

    try:
        async with running(keep_connected()):
            yield socket
    finally:
        await socket.close()  # type: ignore[no-untyped-call]


async def _first_address(client: AsyncWebClient, app_token: str) -> str | None:
    """Asked for here because the SDK would retry a wrong token for ever."""
    as_app = AsyncWebClient(app_token, client.base_url, session=client.session, retry_handlers=[])
    try:
        with suppress(TryLater):
            return str((await send(as_app, "apps.connections.open", {}))["url"])
    except SlackRefused as refusal:
        raise BobbinError(
            f"Slack refused SLACK_APP_TOKEN ({refusal.code}). Generate an app-level token with "
            "the connections:write scope on the app's Basic Information page."
        ) from None
    return None
