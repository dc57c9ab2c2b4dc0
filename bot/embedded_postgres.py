"""The Postgres that Bobbin runs for itself when DATABASE_URL is unset."""

import fcntl
import os
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import platformdirs

from bot.file_lock import is_locked, locked
from bot.postgres_server import PostgresServer, can_reach, unprivileged
from bot.programs import ProgramError, conda_programs

# A data folder works only with the major version that made it.
_PACKAGES = ("postgresql=18", "pgvector")


def default_home() -> Path:
    """The user's data folder. Root's is closed to Postgres's account, so root gets the system's."""
    if os.geteuid() != 0:
        return platformdirs.user_data_path("bobbin")
    return (
        Path("/var/lib/bobbin")
        if sys.platform == "linux"
        else platformdirs.site_data_path("bobbin")
    )


@asynccontextmanager
async def embedded_postgres(
    home: Path, name: str = "bobbin", settings: Mapping[str, str] | None = None
) -> AsyncIterator[str]:
    """The URL of the database `name`. The first process in starts the server; the last stops it.

    `settings` are Postgres's own, and count only for the process that starts it.
    Raises ProgramError.
    """
    with _explained(home):
        server = await postgres_server(home)
        membership = (server.folder / "users.lock").open("a")
    # Whoever comes or goes holds the door, so that nobody joins a server that is about to stop.
    door = server.folder / "door.lock"
    try:
        with _explained(home):
            async with locked(door):
                fcntl.flock(membership, fcntl.LOCK_SH)
                await server.start(settings or {})
                await _create_database(server, name)
                url = server.url(name)
        yield url
    finally:
        membership.close()
        with _explained(home):
            async with locked(door):
                if not is_locked(server.folder / "users.lock"):
                    await server.stop()


async def postgres_server(home: Path) -> PostgresServer:
    """The server that belongs in `home`, with its programs fetched. It may not be running."""
    folder = _made(home / "postgres")
    return PostgresServer(await postgres_programs(home), folder)


async def postgres_programs(home: Path) -> Path:
    """Postgres's `bin` folder: in `home`, unless its account could not run them from there."""
    for place in (home, default_home()):
        if can_reach(_made(place / "programs"), unprivileged()):
            return await conda_programs(place, *_PACKAGES)
    raise ProgramError(
        f"Postgres cannot run as root, and other accounts cannot enter {home}. Set BOBBIN_HOME to "
        "a folder that they can enter, run Bobbin as another user, or set DATABASE_URL."
    )


async def _create_database(server: PostgresServer, name: str) -> None:
    import psycopg
    from psycopg import sql

    try:
        connection = await psycopg.AsyncConnection.connect(server.url("postgres"), autocommit=True)
        async with connection:
            found = await connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name])
            if not found.rowcount:
                await connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    except psycopg.Error as error:
        raise ProgramError(
            f"The embedded Postgres could not open the database {name}: {error}\nSee {server.log}."
        ) from error


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def _explained(home: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProgramError(
            f"The embedded Postgres cannot use {error.filename or home}: {error.strerror}. "
            "Set BOBBIN_HOME to a folder that you can write to, or set DATABASE_URL."
        ) from error
