"""The connection pool, and the few ways in which Bobbin queries it."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

Connection = psycopg.AsyncConnection[DictRow]
Parameters = Sequence[Any] | Mapping[str, Any] | None

_NOT_THE_OWNER = "BB001"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class OwnershipLost(Exception):
    """Another worker has taken the conversation over, so this one must change nothing more."""


@dataclass(frozen=True)
class Database:
    """Each call is one statement and one transaction, so a paused process holds no lock.

    A write to a conversation includes `assert_owner(conversation, number)` in its statement.
    """

    pool: AsyncConnectionPool[Connection]

    async def rows(self, query: str, parameters: Parameters = None) -> list[DictRow]:
        try:
            async with self.pool.connection() as connection:
                cursor = await connection.execute(query, parameters)
                return await cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            if error.sqlstate == _NOT_THE_OWNER:
                raise OwnershipLost from error
            raise

    async def row(self, query: str, parameters: Parameters = None) -> DictRow | None:
        return next(iter(await self.rows(query, parameters)), None)

    async def value(self, query: str, parameters: Parameters = None) -> Any:
        """The first column of the first row, or None."""
        row = await self.row(query, parameters)
        return next(iter(row.values())) if row else None

    async def execute(self, query: str, parameters: Parameters = None) -> None:
        await self.rows(query, parameters)


@asynccontextmanager
async def open_database(url: str, size: int = 10) -> AsyncIterator[Database]:
    pool = AsyncConnectionPool(
        url,
        connection_class=Connection,
        kwargs={"row_factory": dict_row, "connect_timeout": 5},
        min_size=2,
        max_size=size,
        timeout=10,
        # The pool doubles its pause between attempts; giving up early keeps recovery prompt.
        reconnect_timeout=2,
        configure=_configure,
        check=_check_not_closed,
        open=False,
    )
    async with pool:
        yield Database(pool)


async def is_pooled(connection: Connection) -> bool:
    """Whether a pooler such as PgBouncer stands in between: it makes up its own process id."""
    cursor = await connection.execute(
        "SELECT 1 WHERE pg_backend_pid() <> %s", [connection.info.backend_pid], prepare=False
    )
    return await cursor.fetchone() is not None


def storable(text: str) -> str:
    """The text without NUL and lone surrogates, which neither Postgres nor UTF-8 can hold."""
    return _UNSTORABLE.sub("\ufffd", text)


async def _configure(connection: Connection) -> None:
    await connection.set_autocommit(True)
    connection.prepare_threshold = None if await is_pooled(connection) else 1


async def _check_not_closed(connection: Connection) -> None:
    """Notice a connection that the server has dropped, without the cost of a round trip."""
    # The first read takes the server's farewell, the second finds the end of the stream.
    connection.pgconn.consume_input()
    connection.pgconn.consume_input()
