"""Whether Postgres will do. Nothing here writes to the database."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Any

import psycopg
from psycopg.rows import dict_row

from bot.embedded_postgres import embedded_postgres
from bot.operating.checks.findings import Environment, Finding, only
from bot.programs import ProgramError
from bot.storage import cause_and_fix
from migrations import is_current

_OLDEST_POSTGRES = 15
_OLDEST_PGVECTOR = (0, 7)

_FACTS = """
SELECT current_setting('server_version_num')::integer / 10000 AS version,
    current_setting('transaction_read_only')::boolean AS is_read_only,
    has_schema_privilege(current_schema(), 'CREATE') AS may_create,
    (SELECT extversion FROM pg_extension WHERE extname = 'vector') AS vector_installed,
    (SELECT default_version FROM pg_available_extensions WHERE name = 'vector') AS vector_offered,
    current_setting('is_superuser')::boolean OR EXISTS (
        SELECT FROM pg_available_extension_versions WHERE name = 'vector' AND trusted
    ) AS may_install
"""


async def check_postgres(environment: Environment) -> AsyncIterator[Finding]:
    try:
        facts = await _facts(environment)
    except (ProgramError, psycopg.Error) as error:
        why = cause_and_fix(error) if isinstance(error, psycopg.Error) else (str(error), "")
        yield Finding("failed", "Postgres", *why)
        yield Finding("skipped", "pgvector", "Postgres has to answer first.")
    else:
        yield _server(facts, is_embedded="DATABASE_URL" not in environment)
        yield _pgvector(facts)


async def _facts(environment: Environment) -> dict[str, Any]:
    home = only(environment, "DATABASE_URL", "BOBBIN_HOME").bobbin_home
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        url = environment.get("DATABASE_URL") or await enter(embedded_postgres(home))
        async with await psycopg.AsyncConnection.connect(
            url, autocommit=True, row_factory=dict_row, connect_timeout=10
        ) as connection:
            (facts,) = await (await connection.execute(_FACTS)).fetchall()
        return facts | {"is_current": await is_current(url)}


def _server(facts: dict[str, Any], is_embedded: bool) -> Finding:
    name = f"{'Embedded ' if is_embedded else ''}Postgres {facts['version']}"
    if facts["version"] < _OLDEST_POSTGRES:
        fix = f"Use Postgres {_OLDEST_POSTGRES} or later."
        return Finding("failed", "Postgres", f"{name} is too old.", fix)
    if facts["is_read_only"]:
        fix = "Point DATABASE_URL at the primary server, with a role that may write."
        return Finding("failed", "Postgres", f"{name} is read-only.", fix)
    if facts["is_current"]:
        return Finding("ok", "Postgres", f"{name}, with its schema up to date.")
    if not facts["may_create"]:
        fix = "Make the role the database's owner: ALTER DATABASE … OWNER TO …"
        return Finding("failed", "Postgres", "This role may not create Bobbin's tables.", fix)
    return Finding("ok", "Postgres", f"{name}. Bobbin will migrate it when it starts.")


def _pgvector(facts: dict[str, Any]) -> Finding:
    version = facts["vector_installed"] or facts["vector_offered"]
    if not version:
        return _keywords_only("It is not on the server", "Install pgvector 0.7 or later there.")
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        fix = "Install 0.7 or later, then run: ALTER EXTENSION vector UPDATE"
        return _keywords_only(f"Version {version} is too old", fix)
    if not (facts["vector_installed"] or facts["may_install"]):
        fix = "As an administrator, run this in Bobbin's database: CREATE EXTENSION vector"
        return _keywords_only("This role may not be allowed to turn it on", fix)
    return Finding("ok", "pgvector", f"Version {version}.")


def _keywords_only(cause: str, fix: str) -> Finding:
    return Finding("warning", "pgvector", f"{cause}, so documents are found by keyword only.", fix)
