"""A direct turn's row in `turns`, and the audit trail of its approvals. Neither wakes a worker."""

from dataclasses import asdict, dataclass
from typing import Self

from psycopg.types.json import Json

from agent.database import Database
from agent.events import ApprovalNeeded, TokensUsed
from agent.turn import Turn
from bot.turns.approvals import Decision
from bot.turns.runs import State

# The row says "failed" until the turn ends otherwise. That is the truth after a crash, and the
# worker, which would take over a "running" turn, leaves it alone.
_OPEN = """
WITH before AS (SELECT state, input_tokens, output_tokens FROM turns WHERE id = %(turn)s),
     active AS (
         UPDATE conversations SET active_at = now()
         WHERE id = %(conversation)s AND assert_owner(%(conversation)s, %(number)s) RETURNING id),
     opened AS (
         INSERT INTO turns AS known (id, conversation, kind, state, runs)
         SELECT %(turn)s, id, %(kind)s, 'failed', 1 FROM active
         ON CONFLICT (id) DO UPDATE SET conversation = excluded.conversation,
             state = CASE known.state WHEN 'done' THEN 'done' ELSE 'failed' END,
             runs = known.runs + 1)
SELECT * FROM before
"""


@dataclass(frozen=True)
class Record:
    database: Database
    turn: Turn
    is_replay: bool = False
    """A retried request, for which the agent first repeats the steps that it has saved."""
    spent: TokensUsed = TokensUsed(0, 0)  # noqa: RUF009
    """By an earlier attempt that was stopped, which the agent does not repeat."""

    @classmethod
    async def open(cls, database: Database, turn: Turn, kind: str) -> Self:
        before = await database.row(
            _OPEN, vars(turn.ownership) | {"turn": turn.question.id, "kind": kind}
        )
        if before is None:
            return cls(database, turn)
        if before["state"] in ("done", "failed"):
            return cls(database, turn, is_replay=True)
        spent = TokensUsed(before["input_tokens"], before["output_tokens"])
        return cls(database, turn, spent=spent)

    async def close(self, state: State, tokens: TokensUsed) -> None:
        await self.database.execute(
            "UPDATE turns SET state = CASE state WHEN 'done' THEN state ELSE %s END,"
            " input_tokens = greatest(input_tokens, %s),"
            " output_tokens = greatest(output_tokens, %s) WHERE id = %s",
            [
                state,
                self.spent.input + tokens.input,
                self.spent.output + tokens.output,
                self.turn.question.id,
            ],
        )

    async def ask(self, request: ApprovalNeeded) -> None:
        """Stored as withdrawn until it is decided, which is the truth after Ctrl-C or a crash."""
        await self.database.execute(
            "INSERT INTO approvals (turn, id, tool, request, decision)"
            " VALUES (%s, %s, %s, %s, 'withdrawn')",
            [self.turn.question.id, request.id, request.tool, Json(asdict(request))],
        )

    async def decide(self, request: ApprovalNeeded, decision: Decision, person: str | None) -> None:
        await self.database.execute(
            "UPDATE approvals SET decision = %s, decided_by = %s, decided_at = now()"
            " WHERE turn = %s AND id = %s",
            [decision, person, self.turn.question.id, request.id],
        )
