"""Who may work on a conversation: one owner at a time, for as long as it keeps renewing."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from agent.database import Database, OwnershipLost
from agent.turn import Ownership
from bot.background import repeat

LEASE = timedelta(seconds=8)
"""A dead worker's conversations wait this long; a live one may miss three renewals."""
RENEWAL_SECONDS = 2
WATCH_SECONDS = 0.25
"""Stop is found by polling, which also works behind a transaction pooler."""


@dataclass
class Lease:
    ownership: Ownership
    holder: asyncio.Task[Any]
    wanted: int
    """The requests for work that the holder has seen."""
    sure_until: float
    releasing: bool = False
    turn: str | None = None
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when someone asks to stop `turn`."""

    def begin(self, turn: str) -> None:
        self.turn, self.stop = turn, asyncio.Event()

    def lose(self) -> None:
        self.holder.cancel()

    def check(self) -> None:
        """Call this just before a write that Postgres can't guard, such as one to Slack."""
        if time.monotonic() > self.sure_until:
            raise OwnershipLost


class Leases:
    """The leases that this process holds. One that is lost has its holder cancelled."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[str, Lease] = {}

    async def take(self, conversation: str) -> Lease | None:
        """Own the conversation for the current task, unless it has a live owner."""
        if conversation in self._held:
            return None
        sure_until = _sure_until()
        row = await self._database.row(
            "INSERT INTO conversations AS known (id, ownership, lease_until)"
            " VALUES (%s, 1, now() + %s) ON CONFLICT (id) DO UPDATE"
            " SET ownership = known.ownership + 1, lease_until = excluded.lease_until"
            " WHERE known.lease_until IS NULL OR known.lease_until < now()"
            " RETURNING ownership, wanted",
            [conversation, LEASE],
        )
        holder = asyncio.current_task()
        if row is None or holder is None:
            return None
        lease = Lease(Ownership(conversation, row["ownership"]), holder, row["wanted"], sure_until)
        self._held[conversation] = lease
        return lease

    async def release(self, lease: Lease) -> bool:
        """Give up a conversation whose work is done. False, and still held, if more has come."""
        lease.releasing = True
        wanted = await self._database.value(
            "UPDATE conversations SET served = %(seen)s,"
            " lease_until = CASE WHEN wanted > %(seen)s THEN lease_until END"
            " WHERE id = %(conversation)s AND ownership = %(number)s RETURNING wanted",
            vars(lease.ownership) | {"seen": lease.wanted},
        )
        if wanted is not None and wanted > lease.wanted:
            lease.wanted, lease.releasing = wanted, False
            return False
        self.forget(lease)
        return True

    async def hand_over(self, lease: Lease) -> None:
        """Give up a conversation with work left, so that another worker goes on at once.

        The number rises, which shuts out any write of ours that is still on its way.
        """
        self.forget(lease)
        await self._database.execute(
            "WITH freed AS ("
            "   UPDATE conversations SET lease_until = NULL, ownership = ownership + 1"
            "   WHERE id = %(conversation)s AND ownership = %(number)s RETURNING id)"
            " UPDATE turns SET state = 'queued' FROM freed"
            " WHERE conversation = freed.id AND state = 'running' AND turns.id = %(turn)s",
            vars(lease.ownership) | {"turn": lease.turn},
        )

    def forget(self, lease: Lease) -> None:
        """Stop renewing, so that the lease runs out."""
        if self._held.get(lease.ownership.conversation) is lease:
            del self._held[lease.ownership.conversation]

    async def keep(self) -> None:
        """Renew and watch the held leases, until cancelled."""
        await asyncio.gather(
            repeat(self._renew, RENEWAL_SECONDS), repeat(self._watch, WATCH_SECONDS)
        )

    async def _renew(self) -> None:
        if not (held := dict(self._held)):
            return
        sure_until = _sure_until()
        rows = await self._database.rows(
            "UPDATE conversations SET lease_until = now() + %s"
            " WHERE (id, ownership) IN (SELECT * FROM unnest(%s::text[], %s::bigint[]))"
            " AND lease_until IS NOT NULL RETURNING id",
            [LEASE, list(held), [lease.ownership.number for lease in held.values()]],
        )
        renewed = {row["id"] for row in rows}
        for conversation, lease in held.items():
            if conversation in renewed:
                lease.sure_until = sure_until
            elif self._held.get(conversation) is lease and not lease.releasing:
                self.forget(lease)
                lease.lose()

    async def _watch(self) -> None:
        if not (held := dict(self._held)):
            return
        stopped = await self._database.rows(
            "SELECT id, conversation FROM turns"
            " WHERE state = 'running' AND stop_requested AND conversation = ANY(%s)",
            [list(held)],
        )
        for turn in stopped:
            if (lease := held[turn["conversation"]]).turn == turn["id"]:
                lease.stop.set()


def _sure_until() -> float:
    """Timed from before the statement is sent, so it ends before the lease in Postgres does."""
    return time.monotonic() + LEASE.total_seconds() - 1
