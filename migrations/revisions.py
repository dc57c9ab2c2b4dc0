"""Runs the Alembic revisions in `versions/`, and gives them their two ways to run SQL."""

import threading
from pathlib import Path

import procrastinate.schema
import psycopg
import sqlalchemy
from alembic import command, op
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

# Every database has this extension already, and some managed hosts refuse the statement.
_CREATE_PLPGSQL = "CREATE EXTENSION IF NOT EXISTS plpgsql WITH SCHEMA pg_catalog;"
# Alembic keeps the running migration in module globals.
_one_at_a_time = threading.Lock()


def upgrade(url: str) -> None:
    """Apply the missing revisions in one transaction."""
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(url, prepare_threshold=None),
        poolclass=sqlalchemy.NullPool,
    )
    with _one_at_a_time, engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "migrations:.")
        if not _is_ahead(connection, config):
            command.upgrade(config, "head")


def run_sql(path: Path) -> None:
    """Run a file as it stands: through SQLAlchemy, `%` and `:` would be taken for parameters."""
    _execute(path.read_text(encoding="utf-8"))


def run_queue_migrations(*, after: str, through: str) -> None:
    """Run a stretch of procrastinate's own migrations, named by their files' number prefixes.

    Its `schema.sql` changes with each release, so a revision built on that would too.
    """
    for path in sorted(procrastinate.schema.migrations_path.glob("*.sql")):
        if after < path.name[: len(through)] <= through:
            _execute(path.read_text(encoding="utf-8").replace(_CREATE_PLPGSQL, ""))


def _execute(statements: str) -> None:
    op.get_bind().connection.cursor().execute(statements)


def _is_ahead(connection: sqlalchemy.Connection, config: Config) -> bool:
    """Whether a later release has migrated the database, as happens during a rolling deploy."""
    current = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    return current is not None and current not in known
