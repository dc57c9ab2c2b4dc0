import asyncio
import os
import pwd
import signal
import stat
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from bot.embedded_postgres import embedded_postgres, postgres_server
from bot.file_lock import is_locked
from bot.programs import ProgramError
from tests import programs
from tests.database.queries import query
from tests.waiting import eventually

# Prints its URL, waits for Ctrl-C, and then needs the database once more, as a draining bot does.
COMMAND = """
import asyncio, os, signal, sys, psycopg, concurrent.futures.thread
from pathlib import Path
from bot.embedded_postgres import embedded_postgres

async def main(home, user):
    if user != os.geteuid():
        os.setuid(user)
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    async with embedded_postgres(home) as url:
        print(url, flush=True)
        await interrupted.wait()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS drained AS SELECT true")

asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
"""


@pytest.fixture(autouse=True)
def fetched():
    programs.postgres()


@asynccontextmanager
async def command(home, user=None):
    """Another Bobbin process in a terminal of its own, and the URL that it was given."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", COMMAND, home, str(user or os.geteuid())),
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        assert url.startswith("postgresql://")
        yield process, url
    finally:
        await ctrl_c(process)


async def ctrl_c(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
    return await process.wait()


def server_process(home):
    return psutil.Process(int((home / "postgres/data/postmaster.pid").read_text().split()[0]))


def is_up(url):
    return psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK


async def test_data_outlasts_a_restart_and_each_name_is_a_database_apart(bobbin_home):
    async with embedded_postgres(bobbin_home) as url:
        query(url, "CREATE EXTENSION vector; CREATE TABLE kept AS SELECT lower('ÉTÉ')")
    assert not is_up(url)

    async with (
        embedded_postgres(bobbin_home) as url,
        embedded_postgres(bobbin_home, "playground") as playground_url,
    ):
        assert query(url, "TABLE kept") == "été"
        assert query(playground_url, "SELECT to_regclass('kept')") is None


async def test_the_last_command_to_leave_stops_the_server(bobbin_home):
    async with command(bobbin_home) as (serve, url), embedded_postgres(bobbin_home) as second_url:
        assert second_url == url
        assert await ctrl_c(serve) == 0
        assert query(url, "TABLE drained")

    assert not is_up(url)


async def test_commands_that_start_together_share_one_server(bobbin_home):
    everyone_is_in = asyncio.Barrier(3)

    async def visit():
        async with embedded_postgres(bobbin_home) as url:
            await everyone_is_in.wait()
            return query(url, "SELECT pg_postmaster_start_time()")

    assert len(set(await asyncio.gather(visit(), visit(), visit()))) == 1


async def test_the_server_of_a_killed_bot_is_taken_over(bobbin_home):
    async with command(bobbin_home) as (serve, url):
        serve.kill()
        await serve.wait()

    async with embedded_postgres(bobbin_home) as adopted_url:
        assert adopted_url == url
    assert not is_up(url)


async def test_after_a_power_cut_a_reused_process_id_is_no_obstacle(bobbin_home):
    async with command(bobbin_home) as (serve, url):
        query(url, "CREATE TABLE kept AS SELECT 7")
        serve.kill()
        await serve.wait()
        server_process(bobbin_home).kill()
    pid_file = bobbin_home / "postgres/data/postmaster.pid"
    pid_file.write_text("\n".join([str(os.getpid()), *pid_file.read_text().splitlines()[1:]]))

    async with embedded_postgres(bobbin_home) as url:
        assert query(url, "TABLE kept") == 7


async def test_a_start_that_is_cancelled_leaves_no_server(bobbin_home):
    async def serve():
        async with embedded_postgres(bobbin_home):
            await asyncio.Event().wait()

    starting = asyncio.create_task(serve())
    await eventually((bobbin_home / "postgres/server.lock").exists)
    starting.cancel()

    with pytest.raises(asyncio.CancelledError):
        await starting
    assert not is_locked(bobbin_home / "postgres/server.lock")


@pytest.mark.parametrize("folder", ["home", 'it\'s a, "hömé" 100%', "deep/" * 30])
async def test_the_only_way_in_is_a_private_socket(open_folder, folder):
    home = programs.home_with_programs(open_folder / folder)

    async with embedded_postgres(home) as url:
        socket_folder = Path(conninfo_to_dict(url)["host"])
        assert query(url, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(socket_folder.stat().st_mode) == 0o700  # noqa: ASYNC240
        assert server_process(home).uids().effective != 0

    assert socket_folder.is_relative_to(home) or not socket_folder.exists()  # noqa: ASYNC240


async def test_an_ordinary_user_runs_the_server_as_themselves(open_folder):
    user = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    home = programs.home_with_programs(open_folder)
    os.chown(home, user, -1)

    async with command(home, user) as (serve, url):
        assert server_process(home).uids().effective == user
        assert await ctrl_c(serve) == 0
    assert not is_up(url)

    async with embedded_postgres(home) as url:
        assert query(url, "TABLE drained")
        assert server_process(home).uids().effective == user


async def test_a_home_that_is_closed_to_others_works_and_stays_closed(bobbin_home):
    bobbin_home.chmod(0o700)

    async with embedded_postgres(bobbin_home) as url:
        assert query(url, "SELECT 1") == 1
        assert stat.S_IMODE(bobbin_home.stat().st_mode) == 0o700


async def test_what_people_wrote_stays_out_of_the_log(bobbin_home):
    async with embedded_postgres(bobbin_home) as url:
        query(url, "CREATE TABLE notes (note text UNIQUE)")
        with pytest.raises(psycopg.errors.UniqueViolation):
            query(url, "INSERT INTO notes VALUES ('my salary'), ('my salary')")

    log = (await postgres_server(bobbin_home)).log.read_text()
    assert "duplicate key" in log
    assert "my salary" not in log


async def test_a_server_that_cannot_start_says_why(bobbin_home):
    with pytest.raises(ProgramError, match=r"(?s)could not start.*DATABASE_URL.*shared_buffers"):
        async with embedded_postgres(bobbin_home, settings={"shared_buffers": "plenty"}):
            pass


async def test_a_home_that_is_no_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(ProgramError, match="Set BOBBIN_HOME to a folder"):
        async with embedded_postgres(tmp_path / "file"):
            pass
