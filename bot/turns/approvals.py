"""Requests for a person's yes, and the record of who decided each."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Literal

from psycopg.types.json import Json

from agent.database import Database
from agent.events import ApprovalNeeded
from agent.turn import Ownership

Decision = Literal["approved", "denied", "withdrawn", "expired"]

LIFETIME = timedelta(hours=24)


@dataclass(frozen=True)
class Approval:
    request: ApprovalNeeded
    decision: Decision | None = None
    decided_by: str | None = None


@dataclass(frozen=True)
class Approvals:
    database: Database

    async def ask(self, ownership: Ownership, turn: str, request: ApprovalNeeded) -> None:
        await self.database.execute(
            "INSERT INTO approvals (turn, id, tool, request) SELECT id, %s, %s, %s FROM turns"
            " WHERE id = %s AND NOT erased AND assert_owner(%s, %s) ON CONFLICT DO NOTHING",
            [
                *(request.id, request.tool, Json(asdict(request)), turn),
                *(ownership.conversation, ownership.number),
            ],
        )

    async def of_turn(self, turn: str) -> list[Approval]:
        rows = await self.database.rows(
            "SELECT * FROM approvals WHERE turn = %s AND request IS NOT NULL ORDER BY asked_at",
            [turn],
        )
        return [
            Approval(ApprovalNeeded(**row["request"]), row["decision"], row["decided_by"])
            for row in rows
        ]

    async def decide(
        self, turn: str, approval: str, decision: Decision, person: str | None = None
    ) -> None:
        """Record the decision and queue the rest of the turn. Only the first decision counts."""
        await self.database.execute(
            "UPDATE approvals SET decided_at = now(),"
            " decision = CASE WHEN asked_at < now() - %(lifetime)s THEN 'expired'"
            "   ELSE %(decision)s END,"
            " decided_by = CASE WHEN asked_at >= now() - %(lifetime)s THEN %(person)s END"
            " WHERE turn = %(turn)s AND id = %(id)s AND decision IS NULL AND ("
            "   SELECT wake_conversation(conversation) FROM turns"
            "   WHERE turns.id = approvals.turn AND conversation IS NOT NULL)",
            dict(turn=turn, id=approval, decision=decision, person=person, lifetime=LIFETIME),
        )

    async def withdraw(self, conversation: str, asked_before: datetime) -> None:
        rows = await self.database.rows(
            "SELECT turn, approvals.id FROM approvals JOIN turns ON turns.id = turn"
            " WHERE conversation = %s AND decision IS NULL AND approvals.asked_at < %s",
            [conversation, asked_before],
        )
        for row in rows:
            await self.decide(row["turn"], row["id"], "withdrawn")

    async def expire(self) -> None:
        rows = await self.database.rows(
            "SELECT turn, id FROM approvals WHERE decision IS NULL AND asked_at < now() - %s",
            [LIFETIME],
        )
        for row in rows:
            await self.decide(row["turn"], row["id"], "expired")
