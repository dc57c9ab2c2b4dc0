"""The `turns` table from the inside: one run of a turn by the conversation's owner."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from agent.database import Database
from agent.events import TokensUsed
from bot.turns.leases import Lease

State = Literal["queued", "waiting", "failed", "done", "stopped", "declined", "ignored"]

CRASH_LIMIT = 4
"""After this many workers have died during a turn, it is reported as failed instead of run."""


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    address: dict[str, Any]
    content: dict[str, Any] | None
    """None if the message was erased."""
    asked_at: datetime
    number: int
    """1 the first time; a crash, a deploy, an approval or Retry each lead to another run."""
    crashes: int
    lease: Lease

    @property
    def keeps_crashing(self) -> bool:
        return self.crashes >= CRASH_LIMIT


@dataclass(frozen=True)
class Outcome:
    state: State
    tokens: TokensUsed | None = None
    """The whole turn's, earlier runs included. None if the agent had no part in it."""


@dataclass(frozen=True)
class Runs:
    database: Database

    async def start(self, lease: Lease, turn: str) -> Run:
        (row,) = await self.database.rows(
            "UPDATE turns SET state = 'running', runs = runs + 1,"
            " crashes = crashes + (state = 'running')::integer"
            " WHERE id = %(turn)s AND assert_owner(%(conversation)s, %(number)s) RETURNING *",
            vars(lease.ownership) | {"turn": turn},
        )
        lease.begin(turn)
        if row["stop_requested"]:
            lease.stop.set()
        return Run(
            turn,
            row["kind"],
            row["address"],
            row["content"],
            row["asked_at"],
            row["runs"],
            row["crashes"],
            lease,
        )

    async def finish(self, run: Run, outcome: Outcome) -> None:
        await self.database.execute(
            "UPDATE turns SET state = %(state)s,"
            " content = CASE WHEN %(state)s IN ('queued', 'waiting', 'failed') THEN content END,"
            # A turn that steps back into the queue has not begun.
            " runs = runs - (%(state)s = 'queued')::integer,"
            " input_tokens = greatest(input_tokens, %(input)s),"
            " output_tokens = greatest(output_tokens, %(output)s)"
            " WHERE id = %(turn)s AND assert_owner(%(conversation)s, %(number)s)",
            vars(run.lease.ownership)
            | vars(outcome.tokens or TokensUsed(0, 0))
            | {"turn": run.id, "state": outcome.state},
        )

    async def charge(self, turn: str, tokens: TokensUsed) -> None:
        """Add tokens that were spent after the turn ended, on a summary."""
        await self.database.execute(
            "UPDATE turns SET input_tokens = input_tokens + %s, output_tokens = output_tokens + %s"
            " WHERE id = %s",
            [tokens.input, tokens.output, turn],
        )
