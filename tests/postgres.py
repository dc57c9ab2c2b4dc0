"""Databases that a test may mistreat: a Postgres of its own, and PgBouncer in front of any."""

import asyncio
import pwd
import signal
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from bot.postgres_server import SUPERUSER, PostgresServer, unprivileged
from tests import programs
from tests.waiting import eventually


@dataclass(frozen=True)
class PrivatePostgres:
    """A server on loopback TCP, whose `url` stays the same through restarts."""

    server: PostgresServer
    port: int

    @property
    def url(self) -> str:
        return f"postgresql://{SUPERUSER}@127.0.0.1:{self.port}/postgres"

    async def start(self) -> None:
        # Without fsync, commits still outlive a crash of Postgres, though not of the machine.
        settings = {"listen_addresses": "127.0.0.1", "fsync": "off", "max_connections": "200"}
        await self.server.start({**settings, "port": str(self.port)})

    async def stop(self, mode: str = "fast") -> None:
        """The modes are pg_ctl's: "fast" shuts down cleanly, and "immediate" is a crash."""
        await self.server.stop({"fast": signal.SIGINT, "immediate": signal.SIGQUIT}[mode])

    async def restart(self, mode: str = "fast") -> None:
        await self.stop(mode)
        await self.start()


@asynccontextmanager
async def private_postgres(folder: Path, binaries: Path | None = None):
    """A running server with an empty database, which the caller migrates."""
    folder = folder / "private-postgres"
    folder.mkdir(parents=True)
    postgres = PrivatePostgres(
        PostgresServer(binaries or programs.postgres(), folder), _free_port()
    )
    try:
        await postgres.start()
        yield postgres
    finally:
        await postgres.stop("immediate")


@asynccontextmanager
async def pgbouncer(url: str, folder: Path, pool_size: int = 10):
    """The URL of a real PgBouncer, in transaction mode, in front of `url`."""
    port = _free_port()
    config = folder / f"pgbouncer-{port}.ini"
    config.write_text(_pgbouncer_config(url, port, pool_size))
    with config.with_suffix(".log").open("w") as log:
        process = await asyncio.create_subprocess_exec(programs.pgbouncer(), config, stderr=log)
    pooled_url = f"postgresql://{SUPERUSER}@127.0.0.1:{port}/pooled"
    try:
        await eventually(lambda: process.returncode is not None or _answers(pooled_url))
        assert process.returncode is None, config.with_suffix(".log").read_text()
        yield pooled_url
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def _pgbouncer_config(url: str, port: int, pool_size: int) -> str:
    server = " ".join(f"{name}='{value}'" for name, value in conninfo_to_dict(url).items())
    # PgBouncer refuses root too, and Postgres's account is the one that can reach its socket.
    account = unprivileged()
    user = f"user = {pwd.getpwuid(account['user']).pw_name}" if account else ""
    return f"""\
[databases]
pooled = {server}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 500
; Rotating the server connections exposes any reliance on session state.
server_round_robin = 1
server_login_retry = 1
{user}
"""


def _answers(url: str) -> bool:
    return pq.PGconn.ping(url.encode()) == pq.Ping.OK


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
