"""A record of each call as it begins and ends, so that a resumed turn repeats none."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from agent.database import Database
from agent.state import Call, Result
from agent.turn import Ownership

_RESULT = TypeAdapter(Result)

# Earlier turns' rows go: their results reached the checkpoint before this turn began.
_RECORD = """
WITH earlier AS (
    DELETE FROM ledger WHERE conversation = %(conversation)s AND message <> %(message)s
)
INSERT INTO ledger (conversation, call, message, attempts, result)
SELECT %(conversation)s, %(call)s, %(message)s, %(attempts)s, %(result)s
WHERE assert_owner(%(conversation)s, %(number)s)
ON CONFLICT (conversation, call)
DO UPDATE SET attempts = excluded.attempts, result = excluded.result
"""

_ERASE = """
DELETE FROM ledger WHERE conversation = %(conversation)s AND message = ANY(%(messages)s)
AND assert_owner(%(conversation)s, %(number)s)
"""


@dataclass(frozen=True)
class Entry:
    lost_attempts: int = 0
    result: Result | None = None


@dataclass(frozen=True)
class Ledger:
    database: Database
    ownership: Ownership

    async def entries(self) -> dict[str, Entry]:
        rows = await self.database.rows(
            "SELECT call, attempts, result FROM ledger WHERE conversation = %s",
            [self.ownership.conversation],
        )
        return {
            row["call"]: Entry(
                row["attempts"], row["result"] and _RESULT.validate_json(row["result"])
            )
            for row in rows
        }

    async def record(self, message_id: str, call: Call, entry: Entry) -> None:
        result = entry.result and _RESULT.dump_json(entry.result, exclude_defaults=True).decode()
        row = {"message": message_id, "call": call.id, "attempts": entry.lost_attempts}
        await self.database.execute(_RECORD, {**vars(self.ownership), **row, "result": result})

    async def erase(self, message_ids: list[str]) -> None:
        await self.database.execute(_ERASE, {**vars(self.ownership), "messages": message_ids})
