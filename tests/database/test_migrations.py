import asyncio
import subprocess
import sys
from pathlib import Path

import procrastinate.schema
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from migrations import is_current, migrate
from tests import programs
from tests.database.queries import query
from tests.postgres import pgbouncer, private_postgres

ROOT = Path(__file__).parents[2]
REVISIONS = sorted((ROOT / "migrations/versions").glob("*.py"))
QUEUE_MIGRATIONS = sorted(procrastinate.schema.migrations_path.glob("*.sql"))
HEAD = REVISIONS[-1].stem
MIGRATE = "import asyncio, sys, migrations; asyncio.run(migrations.migrate(sys.argv[1]))"


def assert_migrated(url):
    assert query(url, "SELECT array_agg(version_num) FROM alembic_version") == [HEAD]
    for table in ("procrastinate_jobs", "checkpoints", "store"):
        assert query(url, f"SELECT count(*) FROM {table}") == 0
    assert query(url, "SELECT count(*) FROM pg_index WHERE NOT indisvalid") == 0


async def python(code, *arguments):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, *arguments, cwd=ROOT, stdout=subprocess.PIPE
    )
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


@pytest.mark.parametrize(
    "spelled",
    [
        lambda url: url,
        lambda url: url.replace("postgresql://", "postgres://"),
        lambda url: make_conninfo(**conninfo_to_dict(url)),
    ],
    ids=["postgresql", "postgres", "libpq"],
)
async def test_an_empty_database_gets_every_table(empty_database_url, spelled):
    assert not await is_current(spelled(empty_database_url))

    await migrate(spelled(empty_database_url))

    assert await is_current(spelled(empty_database_url))
    assert_migrated(empty_database_url)


async def test_replicas_that_start_together_all_succeed(empty_database_url):
    await asyncio.gather(*(python(MIGRATE, empty_database_url) for _ in range(2)))

    assert_migrated(empty_database_url)


async def test_many_callers_migrate_through_a_small_pgbouncer_pool(empty_database_url, tmp_path):
    async with pgbouncer(empty_database_url, tmp_path, pool_size=2) as url:
        await asyncio.gather(*(migrate(url) for _ in range(5)))

        assert_migrated(url)
        locks = """SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid
                   WHERE locktype = 'advisory' AND datname = current_database()"""
        assert query(url, locks) == 0


@pytest.mark.parametrize(
    "setting",
    ["default_transaction_isolation=serializable", "idle_in_transaction_session_timeout=2000"],
)
async def test_a_strict_server_setting_does_not_stall_the_lock(empty_database_url, setting):
    url = make_conninfo(empty_database_url, options=f"-c {setting}")

    await asyncio.gather(migrate(url), migrate(url))

    assert_migrated(url)


async def test_the_owner_of_a_postgres_15_database_needs_no_further_rights(open_folder):
    async with private_postgres(open_folder, programs.oldest_postgres()) as postgres:
        query(postgres.url, "CREATE ROLE tenant LOGIN")
        query(postgres.url, "CREATE DATABASE rented OWNER tenant")
        url = make_conninfo(postgres.url, user="tenant", dbname="rented")

        await migrate(url)

        assert_migrated(url)


async def test_a_current_database_loads_no_heavy_library(database_url):
    loaded = await python(f"{MIGRATE}; print(*sys.modules)", database_url)

    assert "psycopg" in loaded.split()
    assert not {"alembic", "sqlalchemy", "langgraph"} & set(loaded.split())


async def test_a_database_from_a_later_release_is_left_alone(database_url):
    query(database_url, "UPDATE alembic_version SET version_num = '9999_future'")
    query(database_url, "UPDATE schema_releases SET revision = '9999_future'")

    await migrate(database_url)

    assert query(database_url, "SELECT version_num FROM alembic_version") == "9999_future"


async def test_a_failed_revision_changes_nothing_and_can_be_tried_again(empty_database_url):
    query(empty_database_url, "CREATE TABLE procrastinate_workers ()")
    with pytest.raises(psycopg.Error):
        await migrate(empty_database_url)
    assert query(empty_database_url, "SELECT to_regclass('procrastinate_jobs')") is None
    assert not await is_current(empty_database_url)

    query(empty_database_url, "DROP TABLE procrastinate_workers")
    await migrate(empty_database_url)

    assert_migrated(empty_database_url)


def test_a_revision_names_the_newest_of_procrastinates_migrations():
    """When an upgrade of procrastinate fails this, add a revision: see docs/database.md."""
    revisions = "".join(path.read_text() for path in REVISIONS)

    assert QUEUE_MIGRATIONS[-1].name in revisions


async def test_an_older_queue_ends_up_like_a_new_one(database_url, empty_database_url):
    query(empty_database_url, "CREATE TABLE queue_migrations (name text PRIMARY KEY)")
    for path in QUEUE_MIGRATIONS[:-2]:
        query(empty_database_url, path.read_text())
        query(empty_database_url, f"INSERT INTO queue_migrations VALUES ('{path.name}')")
    functions = r"""
        SELECT array_agg(proname || regexp_replace(prosrc, '--[^\n]*|\s', '', 'g') ORDER BY proname)
        FROM pg_proc WHERE proname LIKE 'procrastinate%'"""
    assert query(empty_database_url, functions) != query(database_url, functions)

    await migrate(empty_database_url)

    assert query(empty_database_url, functions) == query(database_url, functions)
