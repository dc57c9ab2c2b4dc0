"""Facts that outlast a conversation, each kept for one audience.

They are items of LangGraph's Postgres store. Its table is queried directly, because its own
methods can neither check ownership in the same statement nor delete by a value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from urllib.parse import quote

from psycopg.types.json import Jsonb

from agent.database import Database, storable
from agent.turn import Turn

_ADD = """
INSERT INTO store (prefix, key, value)
SELECT %(prefix)s, %(key)s, %(value)s WHERE assert_owner(%(conversation)s, %(number)s)
ON CONFLICT DO NOTHING
"""

_FORGET = """
WITH forgotten AS (DELETE FROM store WHERE prefix = %(prefix)s AND key = %(key)s)
SELECT assert_owner(%(conversation)s, %(number)s)
"""

_ERASE = "DELETE FROM store WHERE prefix LIKE 'facts.%%' AND value ->> %s = ANY(%s)"


@dataclass(frozen=True)
class Fact:
    id: str
    text: str


@dataclass(frozen=True)
class Memory:
    """A `scope` is an `Audience.memory`."""

    database: Database

    async def facts(self, scope: str) -> list[Fact]:
        rows = await self.database.rows(
            "SELECT key AS id, value ->> 'text' AS text FROM store"
            " WHERE prefix = %s ORDER BY created_at, key",
            [_prefix(scope)],
        )
        return [Fact(**row) for row in rows]

    async def remember(self, turn: Turn, text: str) -> None:
        key = sha256(text.casefold().encode()).hexdigest()[:12]
        value = {"text": text, "message": turn.question.id, "author": turn.question.author}
        await self.database.execute(_ADD, {**_place(turn, key), "value": Jsonb(value)})

    async def forget(self, turn: Turn, fact: Fact) -> None:
        await self.database.execute(_FORGET, _place(turn, fact.id))

    async def delete(self, scope: str, fact_id: str) -> bool:
        """Whether there was such a fact."""
        query = "DELETE FROM store WHERE prefix = %s AND key = %s RETURNING true"
        return bool(await self.database.value(query, [_prefix(scope), storable(fact_id)]))

    async def erase_scope(self, scope: str) -> None:
        await self.database.execute("DELETE FROM store WHERE prefix = %s", [_prefix(scope)])

    async def erase_author(self, author: str) -> None:
        await self.database.execute(_ERASE, ["author", [author]])

    async def erase_messages(self, ids: Sequence[str]) -> None:
        await self.database.execute(_ERASE, ["message", list(ids)])


def _place(turn: Turn, key: str) -> dict[str, object]:
    return {**vars(turn.ownership), "prefix": _prefix(turn.audience.memory), "key": key}


def _prefix(scope: str) -> str:
    # The store separates the parts of a namespace with full stops.
    return "facts." + quote(scope, safe=":").replace(".", "%2E")
