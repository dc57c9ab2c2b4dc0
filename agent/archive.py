"""Exchanges that were folded into the summary, kept out of the checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from agent.database import Database
from agent.state import Exchange
from agent.turn import Ownership

_EXCHANGE = TypeAdapter(Exchange)
_PAGE = 500

_ADD = """
INSERT INTO folded_exchanges (conversation, number, message, author, exchange)
SELECT %s, * FROM unnest(%s::integer[], %s::text[], %s::text[], %s::text[])
WHERE assert_owner(%s, %s)
ON CONFLICT (conversation, number) DO UPDATE
SET message = excluded.message, author = excluded.author, exchange = excluded.exchange
"""

_ERASE = """
DELETE FROM folded_exchanges WHERE conversation = %(conversation)s AND message = ANY(%(messages)s)
AND assert_owner(%(conversation)s, %(number)s)
"""


@dataclass(frozen=True)
class Archive:
    database: Database
    ownership: Ownership

    async def add(self, exchanges: Sequence[Exchange]) -> None:
        conversation = self.ownership.conversation
        columns = (
            [each.number for each in exchanges],
            [each.message_id for each in exchanges],
            [each.author for each in exchanges],
            [_EXCHANGE.dump_json(each, exclude_defaults=True).decode() for each in exchanges],
        )
        parameters = [conversation, *columns, conversation, self.ownership.number]
        await self.database.execute(_ADD, parameters)

    async def page(self, after: int, through: int) -> list[Exchange]:
        rows = await self.database.rows(
            "SELECT exchange FROM folded_exchanges WHERE conversation = %s"
            " AND number > %s AND number <= %s ORDER BY number LIMIT %s",
            [self.ownership.conversation, after, through, _PAGE],
        )
        return [_EXCHANGE.validate_json(row["exchange"]) for row in rows]

    async def among(self, message_ids: Sequence[str]) -> set[str]:
        rows = await self.database.rows(
            "SELECT message FROM folded_exchanges WHERE conversation = %s AND message = ANY(%s)",
            [self.ownership.conversation, list(message_ids)],
        )
        return {row["message"] for row in rows}

    async def by_author(self, author: str) -> list[str]:
        rows = await self.database.rows(
            "SELECT message FROM folded_exchanges"
            " WHERE conversation = %s AND author = %s ORDER BY number",
            [self.ownership.conversation, author],
        )
        return [row["message"] for row in rows]

    async def erase(self, message_ids: list[str]) -> None:
        await self.database.execute(_ERASE, {**vars(self.ownership), "messages": message_ids})
