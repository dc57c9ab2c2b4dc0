"""Receives from Slack, over Socket Mode or signed HTTP as the settings say."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from bot.background import running
from bot.settings import Settings
from bot.slack.catch_up import CatchUp, note_first_start
from bot.slack.listeners import bolt_app
from bot.slack.socket import open_socket
from bot.slack.workspace import Workspace


@dataclass(frozen=True)
class Listening:
    routes: list[web.RouteDef]
    is_connected: Callable[[], Awaitable[bool]]


@asynccontextmanager
async def listening(workspace: Workspace, settings: Settings) -> AsyncIterator[Listening]:
    secret = settings.slack_signing_secret and settings.slack_signing_secret.get_secret_value()
    app = bolt_app(workspace, secret or None)
    routes = [_events_route(app)] if secret else []
    await note_first_start(workspace)
    async with AsyncExitStack() as stack:
        is_connected: Callable[[], Awaitable[bool]] = _always
        if token := settings.slack_app_token:
            opening = open_socket(app, token.get_secret_value(), workspace.slack.me.bot)
            socket = await stack.enter_async_context(opening)
            is_connected = socket.is_connected
        await stack.enter_async_context(running(CatchUp(workspace, is_connected).run()))
        yield Listening(routes, is_connected)


def _events_route(app: AsyncApp) -> web.RouteDef:
    async def events(request: web.Request) -> web.Response:
        try:
            return await to_aiohttp_response(
                await app.async_dispatch(await to_bolt_request(request))
            )
        except ValueError:
            raise web.HTTPBadRequest from None

    return web.post("/slack/events", events)


async def _always() -> bool:
    return True
