"""The Bolt app. Each listener stores what it is given, and only then is Slack acknowledged."""

import asyncio
import logging
import re
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

import psycopg
import structlog
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.slack.api import Payload
from bot.slack.clicks import Clicks
from bot.slack.commands import Commands
from bot.slack.intake import Intake
from bot.slack.notices import respond
from bot.slack.requests import parse_click, parse_command, parse_event
from bot.slack.workspace import Workspace

Result = TypeVar("Result")

_TRY_AGAIN = "Sorry, I couldn't store that just now. Please try again in a moment."
_STORE_SECONDS = 2
"""Slack waits three seconds for the acknowledgement."""

log = structlog.get_logger()


class NotStored(Exception):
    pass


def bolt_app(workspace: Workspace, signing_secret: str | None) -> AsyncApp:
    app = _bare_app(workspace, signing_secret)
    intake, commands, clicks = Intake(workspace), Commands(workspace), Clicks(workspace)

    async def on_event(body: Payload) -> None:
        if event := parse_event(body):
            await _stored(intake.receive(event))

    async def on_command(body: Payload, ack: AsyncAck) -> None:
        # Slack retries neither commands nor clicks, so the person has to.
        try:
            await ack(await _stored(commands.receive(parse_command(body))))
        except NotStored:
            await ack(_TRY_AGAIN)

    async def on_click(body: Payload, ack: AsyncAck) -> None:
        try:
            await _stored(clicks.receive(parse_click(body)))
        except NotStored:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.8):
                    await respond(workspace.slack, body["response_url"], _TRY_AGAIN)
        await ack()

    async def on_error(error: Exception) -> BoltResponse:
        """Bolt's own handler would log the payload. Without a 200, Slack sends the event again."""
        if not isinstance(error, NotStored):
            log.error("listener_failed", exc_info=error)
        return BoltResponse(status=503, body="")

    anything = re.compile("")
    app.event(anything)(on_event)
    app.command(anything)(on_command)
    app.action(anything)(on_click)
    app.error(on_error)
    return app


def _bare_app(workspace: Workspace, signing_secret: str | None) -> AsyncApp:
    me = workspace.slack.me
    installation = AuthorizeResult(
        enterprise_id=me.enterprise, team_id=me.team, bot_id=me.bot, bot_user_id=me.user
    )

    async def authorize() -> AuthorizeResult:
        """Left to itself, Bolt asks Slack during the first request, and drops it if that fails."""
        return installation

    return AsyncApp(
        name="bobbin",
        # Bolt's loggers copy this one's level, or else the root's, and its messages quote payloads.
        logger=logging.getLogger("slack_bolt"),
        client=workspace.slack.client,
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=signing_secret is not None,
        process_before_response=True,
        # Bolt would also drop the news that one of Bobbin's own messages was deleted.
        ignoring_self_events_enabled=False,
        attaching_conversation_kwargs_enabled=False,
        attaching_function_token_enabled=False,
    )


async def _stored(work: Awaitable[Result]) -> Result:
    try:
        async with asyncio.timeout(_STORE_SECONDS):
            return await work
    except (psycopg.OperationalError, TimeoutError) as error:
        log.warning("not_stored", cause=type(error).__name__)
        raise NotStored from None
