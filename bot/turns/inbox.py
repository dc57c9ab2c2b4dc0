"""The `turns` table from the outside: accepting a turn, and changing one that was accepted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Json

from agent.database import Database

BACKLOG_LIMIT = 25
"""Unfinished turns that one person may have."""


@dataclass(frozen=True)
class NewTurn:
    id: str
    conversation: str
    kind: str
    """Chooses the handler that runs it."""
    asked_at: datetime
    address: dict[str, Any]
    content: dict[str, Any] | None = None
    person: str | None = None
    channel: str | None = None


@dataclass(frozen=True)
class Inbox:
    database: Database

    async def accept(self, turn: NewTurn) -> bool:
        """Store the turn and its job together, once. False if the person's backlog is full."""
        accepted: bool = await self.database.value(
            "SELECT accept_turn(%(id)s, %(conversation)s, %(kind)s, %(person)s, %(channel)s,"
            " %(address)s, %(content)s, %(asked_at)s, %(limit)s)",
            vars(turn)
            | {
                "address": Json(turn.address),
                "content": Json(turn.content),
                "limit": BACKLOG_LIMIT,
            },
        )
        return accepted

    async def reword(self, turn: str, content: dict[str, Any]) -> None:
        """Change what was said, unless the turn has begun."""
        await self.database.execute(
            "UPDATE turns SET content = %s WHERE id = %s AND runs = 0 AND NOT erased",
            [Json(content), turn],
        )

    async def asker(self, turn: str) -> str | None:
        person: str | None = await self.database.value(
            "SELECT person FROM turns WHERE id = %s", [turn]
        )
        return person

    async def is_erased(self, turn: str) -> bool:
        return bool(await self.database.value("SELECT erased FROM turns WHERE id = %s", [turn]))

    async def has_queued(self, conversation: str, before: datetime) -> bool:
        return bool(
            await self.database.value(
                "SELECT true FROM turns"
                " WHERE conversation = %s AND state = 'queued' AND asked_at < %s LIMIT 1",
                [conversation, before],
            )
        )

    async def stop_all(self, prefix: str, person: str, before: datetime) -> None:
        """Stop what the person had asked by then, in each conversation whose name begins so."""
        # The latest goes first, so that none slips in when the one before it stops.
        for turn in await self.database.rows(
            "SELECT id FROM turns WHERE starts_with(conversation, %s) AND person = %s"
            " AND asked_at < %s AND state IN ('queued', 'running', 'waiting')"
            " ORDER BY asked_at DESC",
            [prefix, person, before],
        ):
            await self.stop(turn["id"])

    async def stop(self, turn: str) -> None:
        await self.database.execute(
            "UPDATE turns SET stop_requested = true WHERE id = %s"
            " AND state IN ('queued', 'running', 'waiting') AND wake_conversation(conversation)",
            [turn],
        )

    async def retry(self, turn: str, run: int) -> None:
        """Ask for another run after the given one, which ended in a failure."""
        await self.database.execute(
            "UPDATE turns SET retried_run = runs, crashes = 0, stop_requested = erased"
            " WHERE id = %s AND runs = %s"
            " AND CASE WHEN conversation IS NOT NULL THEN wake_conversation(conversation) END",
            [turn, run],
        )

    async def erase(self, turn: str) -> str | None:
        """Stop the turn and forget its words; give its conversation, if it has one.

        The id is kept even if no such turn has come, since a deletion can overtake its message.
        """
        await self.stop(turn)
        conversation: str | None = await self.database.value(
            "WITH cleared AS (UPDATE approvals SET request = NULL WHERE turn = %(id)s)"
            " INSERT INTO turns (id, kind, state, erased) VALUES (%(id)s, 'key', 'ignored', true)"
            " ON CONFLICT (id) DO UPDATE SET content = NULL, erased = true, stop_requested = true,"
            # One more run takes back what a failed turn had posted.
            " retried_run = CASE turns.state WHEN 'failed' THEN turns.runs"
            "   ELSE turns.retried_run END"
            " RETURNING conversation",
            {"id": turn},
        )
        return conversation

    async def rate(self, turn: str, person: str, helpful: bool) -> None:
        await self.database.execute(
            "INSERT INTO feedback SELECT id, %s, %s FROM turns WHERE id = %s"
            " ON CONFLICT (turn, person) DO UPDATE SET helpful = excluded.helpful",
            [person, helpful, turn],
        )
