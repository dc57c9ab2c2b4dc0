"""Slack's rate limits, as one budget in Postgres that every replica spends from."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from agent.database import Database
from bot import metrics

POST = "chat.postMessage"
EDIT = "chat.update"

_CALLS_A_MINUTE = {
    POST: 300,
    EDIT: 50,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "assistant.threads.setStatus": 60,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.open": 50,
    "conversations.replies": 50,
    "files.completeUploadExternal": 100,
    "files.getUploadURLExternal": 100,
    "files.info": 100,
    "users.info": 100,
}
# A call is counted before it leaves and by Slack when it arrives, so each window has some slack.
_MINUTE = 61.0
_CHANNEL_POSTS, _CHANNEL_SECONDS = 3, 3.25


class Priority(Enum):
    """The share of a limit up to which a call may go ahead."""

    ESSENTIAL = 1.0
    """Complete answers, approvals, and the reads that they depend on."""
    FIRST_WORDS = 0.94
    SPARE = 0.5
    """Placeholders, previews and polish. The other half is kept for people who have yet to ask."""


@dataclass
class Budget:
    database: Database
    scale: float = 1
    used: dict[str, float] = field(default_factory=dict)
    """The share of each method's limit that was gone at this process's last call."""

    async def spend(
        self,
        method: str,
        priority: Priority,
        *,
        channel: str | None = None,
        reservation: str | None = None,
        now: datetime | None = None,
    ) -> bool:
        """Count one call if there is room for it, or if `reservation` has one set aside."""
        buckets = [(method, self._limit(_CALLS_A_MINUTE[method], priority), _MINUTE)]
        if method == POST:
            limit = self._limit(_CHANNEL_POSTS, priority)
            buckets.append((f"{POST} {channel}", limit, _CHANNEL_SECONDS))
        (row,) = await self.database.rows(
            "SELECT * FROM spend_slack_budget(%s::text[], %s::integer[], %s::float8[], %s, %s)",
            [*map(list, zip(*buckets, strict=True)), reservation, now],
        )
        self.used[method] = row["used"] / (_CALLS_A_MINUTE[method] * self.scale)
        metrics.slack_budget.labels(method).set(self.used[method])
        return bool(row["granted"])

    async def reserve_edits(
        self, reservation: str, edits: int, priority: Priority, now: datetime | None = None
    ) -> bool:
        """Set aside this many edits in all, which nobody else can then spend."""
        granted: bool = await self.database.value(
            "SELECT reserve_slack_budget(%s, %s::integer, %s, %s::integer, %s)",
            [EDIT, self._limit(_CALLS_A_MINUTE[EDIT], priority), reservation, edits, now],
        )
        return granted

    async def release(self, reservation: str) -> None:
        await self.database.execute(
            "DELETE FROM slack_reservations WHERE holder = %s", [reservation]
        )

    async def pause(self, method: str, seconds: float) -> None:
        """Hold a method back on every replica, as a 429 asks."""
        await self.database.execute(
            "INSERT INTO slack_pauses AS known VALUES (%s, now() + make_interval(secs => %s))"
            " ON CONFLICT (bucket) DO UPDATE"
            " SET paused_until = greatest(known.paused_until, excluded.paused_until)",
            [method, seconds],
        )

    def _limit(self, calls: int, priority: Priority) -> int:
        return math.ceil(max(1, math.floor(calls * self.scale)) * priority.value)
