"""Finds the messages that Slack gave up delivering while no replica was listening."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from bot.background import first_of, repeat
from bot.slack.api import Payload, SlackRefused
from bot.slack.budget import Priority
from bot.slack.intake import Intake
from bot.slack.requests import Said, parse_message, time_of
from bot.slack.workspace import Workspace

GAP = timedelta(seconds=20)
"""Far less than Slack's retries cover, since its third comes only after five minutes."""
LOOK_BACK = timedelta(hours=6)
RECENTLY_ACTIVE = timedelta(days=7)
OLDEST_THREAD = timedelta(days=1)
"""How long before the gap a thread that is new to Bobbin may have begun."""
MOST_PLACES = 300
_BEAT_SECONDS = 2

log = structlog.get_logger()


async def note_first_start(workspace: Workspace) -> None:
    """Nothing from before this moment is ever caught up on."""
    await workspace.database.execute(
        "INSERT INTO slack_listening VALUES (%s) ON CONFLICT DO NOTHING", [workspace.ids.team]
    )


@dataclass(frozen=True)
class CatchUp:
    workspace: Workspace
    is_listening: Callable[[], Awaitable[bool]]
    doubt: timedelta = timedelta()
    """How long `is_listening` may stay true once events have stopped coming through."""

    async def run(self) -> None:
        await repeat(self._beat, _BEAT_SECONDS)

    async def _beat(self) -> None:
        """Record that events are being heard. After a gap, one replica first reads what it hid."""
        if not await self.is_listening():
            return
        database, times = self.workspace.database, {"team": self.workspace.ids.team, "gap": GAP}
        if await database.value(
            "UPDATE slack_listening SET heard_until = now()"
            " WHERE team = %(team)s AND heard_until > now() - %(gap)s RETURNING true",
            times,
        ):
            return
        if since := await database.value(
            "UPDATE slack_listening SET catching_up_until = now() + %(gap)s"
            " WHERE team = %(team)s AND heard_until <= now() - %(gap)s"
            " AND coalesce(catching_up_until < now(), true)"
            " RETURNING greatest(heard_until - %(doubt)s, now() - %(back)s, first_start)",
            times | {"back": LOOK_BACK, "doubt": GAP + self.doubt},
        ):
            await first_of(self._read_gap(since), self._keep_claim())

    async def _keep_claim(self) -> None:
        """Ends if the socket drops, since the gap then grows and the reading must start again."""
        while await self.is_listening():
            await self.workspace.database.execute(
                "UPDATE slack_listening SET catching_up_until = now() + %s"
                " WHERE team = %s AND catching_up_until IS NOT NULL",
                [GAP, self.workspace.ids.team],
            )
            await asyncio.sleep(_BEAT_SECONDS)

    async def _read_gap(self, since: datetime) -> None:
        log.info("catching_up", since=since.isoformat())
        read: set[tuple[str, str | None]] = set()
        for place in await self._active_places():
            with suppress(SlackRefused):
                async for said in self._missed(place, since, read):
                    await Intake(self.workspace).receive(said)
        await self.workspace.database.execute(
            "UPDATE slack_listening SET heard_until = now(), catching_up_until = NULL"
            " WHERE team = %s",
            [self.workspace.ids.team],
        )

    async def _active_places(self) -> list[Payload]:
        """Each channel, DM and thread where Bobbin was lately asked something, latest first."""
        return await self.workspace.database.rows(
            "SELECT address ->> 'channel' AS channel, thread_ts,"
            " bool_or((address ->> 'is_dm')::boolean) AS is_dm"
            " FROM turns, LATERAL (VALUES (NULL), (coalesce(address ->> 'thread_ts',"
            "   CASE WHEN channel IS NOT NULL THEN address ->> 'ts' END))) AS places (thread_ts)"
            " WHERE kind = 'question' AND asked_at > now() - %s GROUP BY 1, thread_ts"
            " ORDER BY max(asked_at) DESC, thread_ts NULLS FIRST LIMIT %s",
            [RECENTLY_ACTIVE, MOST_PLACES],
        )

    async def _missed(
        self, place: Payload, since: datetime, read: set[tuple[str, str | None]]
    ) -> AsyncIterator[Said]:
        """The place's messages, each followed by its replies, oldest first."""
        channel, thread_ts = place["channel"], place["thread_ts"]
        if (channel, thread_ts) in read:
            return
        read.add((channel, thread_ts))
        method = "conversations.replies" if thread_ts else "conversations.history"
        oldest = since if thread_ts else since - OLDEST_THREAD
        arguments = {"channel": channel, "ts": thread_ts, "oldest": f"{oldest.timestamp():.6f}"}
        found = [m async for m in self.workspace.slack.messages(method, arguments, Priority.SPARE)]
        for message in sorted(found, key=lambda message: time_of(message["ts"])):
            said = parse_message(message, channel, place["is_dm"])
            if said and time_of(said.ts) >= since:
                yield said
            if time_of(message.get("latest_reply") or "0") >= since:
                async for reply in self._missed(place | {"thread_ts": message["ts"]}, since, read):
                    yield reply
