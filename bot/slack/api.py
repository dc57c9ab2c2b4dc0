"""Slack's Web API, behind the budget, with its failures sorted by what to do about them."""

import asyncio
import math
import random
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from bot import metrics
from bot.errors import BobbinError
from bot.slack.budget import Budget, Priority

Payload = dict[str, Any]
Result = TypeVar("Result")

TRANSFER = aiohttp.ClientTimeout(total=60, sock_connect=10)
BLOCKED = "blocked by a proxy"

_CALL = aiohttp.ClientTimeout(total=10)
_PASSING_ERRORS = {
    "fatal_error",
    "internal_error",
    "request_timeout",
    "service_unavailable",
    "update_failed",
}
_TAKES_JSON = ("chat.", "assistant.")

# Its successor is open only to apps that are declared as agents, which guests can't use.
warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")


class SlackRefused(Exception):
    """Slack said no, and would say so again."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class TryLater(Exception):
    """The call did not succeed, and may on another try."""


class NoRoom(TryLater):
    """The rate limit leaves no room. The call had no effect."""

    def __init__(self, seconds: float = 0) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Unclear(TryLater):
    """Slack failed or did not answer. The call may have taken effect."""


@dataclass(frozen=True)
class Identity:
    """Who Bobbin is in the workspace."""

    team: str
    enterprise: str | None
    user: str
    bot: str


@dataclass(frozen=True)
class SlackApi:
    client: AsyncWebClient
    session: aiohttp.ClientSession
    budget: Budget
    me: Identity

    async def attempt(
        self,
        method: str,
        arguments: Payload,
        priority: Priority = Priority.ESSENTIAL,
        *,
        reservation: str | None = None,
        before: Callable[[], Awaitable[None]] | None = None,
    ) -> Payload:
        """Make the call once, now. `before` runs once there is room, just ahead of sending."""
        channel = arguments.get("channel")
        if not await self.budget.spend(method, priority, channel=channel, reservation=reservation):
            raise NoRoom
        if before:
            await before()
        try:
            return await send(self.client, method, arguments)
        except NoRoom as limited:
            await self.budget.pause(method, limited.seconds)
            raise

    async def call(
        self, method: str, arguments: Payload, priority: Priority = Priority.ESSENTIAL
    ) -> Payload:
        """Make a call that is safe to repeat, waiting and retrying until Slack answers."""
        return await persist(lambda: self.attempt(method, arguments, priority))

    async def messages(
        self, method: str, arguments: Payload, priority: Priority = Priority.ESSENTIAL
    ) -> AsyncIterator[Payload]:
        """Every message of `conversations.history` or `conversations.replies`."""
        arguments = arguments | {"limit": 999}
        while True:
            page = await self.call(method, arguments, priority)
            for message in page["messages"]:
                yield message
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor


async def persist(attempt: Callable[[], Awaitable[Result]], tries: float = math.inf) -> Result:
    """Wait for room for as long as it takes. After `tries` unclear failures, raise the last."""
    backoff = 0.5
    while True:
        try:
            return await attempt()
        except NoRoom:
            await asyncio.sleep(random.uniform(0.2, 0.5))
        except Unclear:
            if not (tries := tries - 1):
                raise
            await asyncio.sleep(backoff * random.uniform(1, 1.5))
            backoff = min(2 * backoff, 20)


async def send(client: AsyncWebClient, method: str, arguments: Payload) -> Payload:
    given = {name: value for name, value in arguments.items() if value is not None}
    with _translated(method):
        if method.startswith(_TAKES_JSON):
            response = await client.api_call(method, json=given)
        else:
            response = await client.api_call(method, params=given)
        if not isinstance(response.data, dict):
            raise Unclear
        return response.data


@contextmanager
def _translated(method: str) -> Iterator[None]:
    outcome = "ok"
    try:
        yield
    except SlackApiError as error:
        failure = _failure(error.response)
        outcome = {NoRoom: "ratelimited", Unclear: "unclear"}.get(type(failure), "refused")
        raise failure from None
    except (aiohttp.ClientError, TimeoutError) as error:
        outcome = "unclear"
        raise Unclear(type(error).__name__) from None
    finally:
        metrics.slack_calls.labels(method, outcome).inc()


def _failure(response: Any) -> Exception:
    body = getattr(response, "data", None)
    code = body.get("error") if isinstance(body, dict) else None
    # With a body that is not JSON, the SDK passes on aiohttp's response in place of its own.
    status = getattr(response, "status_code", None) or response.status
    if status == 429 or code in ("ratelimited", "rate_limited"):
        return NoRoom(float(response.headers.get("Retry-After", 1)))
    if code is None and status == 403:
        return SlackRefused(BLOCKED)
    if code is None or code in _PASSING_ERRORS or status >= 500:
        return Unclear(code or "an answer that is not Slack's")
    return SlackRefused(code)


@asynccontextmanager
async def open_slack(token: str, url: str, budget: Budget) -> AsyncIterator[SlackApi]:
    async with aiohttp.ClientSession(
        timeout=_CALL, connector=aiohttp.TCPConnector(limit=0)
    ) as session:
        # The SDK's own retry is off: it repeats a post whose outcome it does not know.
        client = AsyncWebClient(token, base_url=url, session=session, retry_handlers=[])
        yield SlackApi(client, session, budget, await _identify(client))


async def _identify(client: AsyncWebClient) -> Identity:
    try:
        async with asyncio.timeout(15):
            me = await persist(lambda: send(client, "auth.test", {}))
    except SlackRefused as refusal:
        raise BobbinError(
            f"Slack refused SLACK_BOT_TOKEN ({refusal.code}). "
            "Copy the Bot User OAuth Token from the app's OAuth & Permissions page."
        ) from None
    except TimeoutError:
        raise BobbinError(
            "Slack did not answer. Check the network, any proxy, and SLACK_API_URL."
        ) from None
    return Identity(me["team_id"], me.get("enterprise_id"), me["user_id"], me["bot_id"])
