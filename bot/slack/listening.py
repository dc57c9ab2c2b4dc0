"""Receives from Slack, over Socket Mode or signed HTTP as the settings say."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from bot.background import running
from bot.settings import Settings
from bot.slack.catch_up import CatchUp, note_first_start
from bot.slack.listeners import bolt_app
from bot.slack.socket import open_socket
from bot.slack.workspace import Workspace

LONGEST_LULL = timedelta(minutes=4)
"""Over HTTP, a longer silence may hide an outage that Slack's retries did not outlast."""


@dataclass(frozen=True)
class Listening:
    routes: list[web.RouteDef]
    is_connected: Callable[[], Awaitable[bool]]


@asynccontextmanager
async def listening(workspace: Workspace, settings: Settings) -> AsyncIterator[Listening]:
    secret = settings.slack_signing_secret and settings.slack_signing_secret.get_secret_value()
    app = bolt_app(workspace, secret or None)
    door = _Door(app)
    routes = [web.post("/slack/events", door.receive)] if secret else []
    await note_first_start(workspace)
    async with AsyncExitStack() as stack:
        is_connected: Callable[[], Awaitable[bool]] = _always
        catch_up = CatchUp(workspace, door.was_used_lately, LONGEST_LULL)
        if token := settings.slack_app_token:
            opening = open_socket(app, token.get_secret_value(), workspace.slack.me.bot)
            is_connected = (await stack.enter_async_context(opening)).is_connected
            catch_up = CatchUp(workspace, is_connected)
        await stack.enter_async_context(running(catch_up.run()))
        yield Listening(routes, is_connected)


class _Door:
    """Slack's signed requests. Only their arrival shows that the way to Bobbin is open."""

    def __init__(self, app: AsyncApp) -> None:
        self._app = app
        self._used_at = time.monotonic()

    async def receive(self, request: web.Request) -> web.Response:
        try:
            response = await self._app.async_dispatch(await to_bolt_request(request))
        except ValueError:
            raise web.HTTPBadRequest from None
        if response.status == 200:
            self._used_at = time.monotonic()
        return await to_aiohttp_response(response)

    async def was_used_lately(self) -> bool:
        return time.monotonic() - self._used_at < LONGEST_LULL.total_seconds()


async def _always() -> bool:
    return True
