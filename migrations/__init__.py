"""Bobbin's schema, the queue's and LangGraph's, brought up to date by one call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import psycopg
from psycopg.rows import DictRow, dict_row

__all__ = ["is_current", "migrate"]

_VERSIONS = Path(__file__).parent / "versions"
_LOCK = int.from_bytes(b"bobbin")


async def migrate(url: str) -> None:
    """Apply whatever the database lacks. Any number of processes may call this at once."""
    if await is_current(url):
        return
    async with _migration_lock(url), await _connect(url) as connection:
        if not await _has_release(connection):
            await _upgrade(url, connection)
            await _record_release(connection)


async def is_current(url: str) -> bool:
    """Whether the database has everything that this release needs."""
    async with await _connect(url) as connection:
        return await _has_release(connection)


async def _connect(url: str) -> psycopg.AsyncConnection[DictRow]:
    # Nothing is prepared, since a pooler may send each statement to a different server process.
    return await psycopg.AsyncConnection.connect(
        url, autocommit=True, prepare_threshold=None, row_factory=dict_row, connect_timeout=10
    )


@asynccontextmanager
async def _migration_lock(url: str) -> AsyncIterator[None]:
    """A transaction's lock, which unlike a session's keeps its meaning behind PgBouncer.

    LangGraph builds indexes concurrently, which waits for every running statement. One that
    blocked on this lock would deadlock with it, so we poll. Between polls the transaction ends,
    to leave a pooler's connections to whoever is migrating.
    """
    async with await _connect(url) as connection:
        while True:
            async with connection.transaction():
                # At a stricter level the transaction would keep a snapshot, and stall those builds.
                await connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                await connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                cursor = await connection.execute(
                    f"SELECT 1 WHERE pg_try_advisory_xact_lock({_LOCK})"
                )
                if cursor.rowcount:
                    yield
                    return
            await asyncio.sleep(0.1)


async def _upgrade(url: str, connection: psycopg.AsyncConnection[DictRow]) -> None:
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.store.postgres.aio import AsyncPostgresStore

    from migrations.revisions import upgrade

    await AsyncPostgresSaver(connection).setup()
    await AsyncPostgresStore(connection).setup()
    await asyncio.to_thread(upgrade, url)


def _release() -> tuple[str, str]:
    """What decides the schema, found without loading Alembic or LangGraph."""
    head = max(path.stem for path in _VERSIONS.glob("[0-9]*.py"))
    return head, version("langgraph-checkpoint-postgres")


async def _has_release(connection: psycopg.AsyncConnection[DictRow]) -> bool:
    cursor = await connection.execute("SELECT 1 WHERE to_regclass('schema_releases') IS NOT NULL")
    if cursor.rowcount:
        await cursor.execute(
            "SELECT 1 FROM schema_releases WHERE revision = %s AND checkpointer = %s", _release()
        )
    return cursor.rowcount > 0


async def _record_release(connection: psycopg.AsyncConnection[DictRow]) -> None:
    await connection.execute(
        "CREATE TABLE IF NOT EXISTS schema_releases"
        " (revision text, checkpointer text, PRIMARY KEY (revision, checkpointer))"
    )
    await connection.execute("INSERT INTO schema_releases VALUES (%s, %s)", _release())
