"""A clean environment for every test, and a real database for those that ask for one."""

import asyncio
import os
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

import psycopg
import pytest

from agent.database import open_database
from bot.embedded_postgres import embedded_postgres
from bot.file_lock import locked
from migrations import migrate
from tests.programs import home_with_programs
from tests.team import open_team

SETTINGS = (
    *("BOBBIN_", "DATABASE_URL", "FIGMA_", "JIRA_", "LLM_GATEWAY_", "MCP_CONFIG", "SLACK_"),
    *("TAVILY_", "WORKSPACE_DIR"),
)
TRACING = ("LANGCHAIN_", "LANGSMITH_")
LIVE_TESTS = Path(__file__).parent / "live"
THROWAWAY_SERVER = {
    "fsync": "off",
    "full_page_writes": "off",
    "synchronous_commit": "off",
    "max_connections": "400",
}
TEMPLATE = "migrated"


@pytest.fixture(scope="session", autouse=True)
def clean_environment(request):
    """No test sends a trace, and only the live ones meet the developer's own services."""
    is_live = all(item.path.is_relative_to(LIVE_TESTS) for item in request.session.items)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(TRACING) or (
                not is_live and (name.startswith(SETTINGS) or name == "PORT")
            ):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    """This run's server, which all xdist workers share, with its template database migrated."""
    folder = tmp_path_factory.getbasetemp()
    run_folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    home = home_with_programs(run_folder / "shared-postgres")
    stack = AsyncExitStack()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        try:
            url = runner.run(
                stack.enter_async_context(embedded_postgres(home, "postgres", THROWAWAY_SERVER))
            )
            runner.run(_prepare_template(home))
            yield url
        finally:
            runner.run(stack.aclose())


@pytest.fixture
def database_url(postgres_url):
    """A migrated database that belongs to this test alone."""
    yield from _copy_of(TEMPLATE, postgres_url)


@pytest.fixture
def empty_database_url(postgres_url):
    yield from _copy_of("template0", postgres_url)


@pytest.fixture
async def database(database_url):
    async with open_database(database_url) as database:
        yield database


@pytest.fixture
def bobbin_home(tmp_path):
    """An empty BOBBIN_HOME that need not download Postgres again."""
    return home_with_programs(tmp_path / "home")


@pytest.fixture
async def team(database_url, tmp_path):
    """A Slack workspace and a gateway, with no Bobbin running yet."""
    async with open_team(database_url, tmp_path) as team:
        yield team


async def _prepare_template(home):
    # Postgres copies a database only while nobody is connected, so just one worker ever connects.
    async with locked(home / "template.lock"):
        if not (home / "template.done").exists():
            async with embedded_postgres(home, TEMPLATE) as url:
                await migrate(url)
            (home / "template.done").touch()


def _copy_of(template, postgres_url):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    yield postgres_url.replace("/postgres?", f"/{name}?")
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
