"""Runs the Alembic revisions in `versions/`, and gives them their two ways to run SQL."""

import threading
from pathlib import Path
from typing import Any

import procrastinate.schema
import psycopg
import sqlalchemy
from alembic import command, op
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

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


def upgrade_queue(through: str) -> None:
    """Bring procrastinate's tables at least as far as the named one of its migration files.

    A new database gets its whole current schema instead, because before Postgres 17 those files
    cannot all run in one transaction. procrastinate keeps no record of which have run, so we do.
    """
    files = sorted(procrastinate.schema.migrations_path.glob("*.sql"))
    _execute("CREATE TABLE IF NOT EXISTS queue_migrations (name text PRIMARY KEY)")
    applied = {name for (name,) in _execute("SELECT name FROM queue_migrations")}
    if applied:
        files = [path for path in files if path.name not in applied and path.name <= through]
        for path in files:
            run_sql(path)
    else:
        _execute(procrastinate.schema.SchemaManager.get_schema())
    names = [path.name for path in files]
    _execute("INSERT INTO queue_migrations SELECT unnest(%s::text[])", [names])


def _execute(statements: str, parameters: list[Any] | None = None) -> Any:
    connection: Any = op.get_bind().connection.driver_connection
    return connection.execute(statements, parameters)


def _is_ahead(connection: sqlalchemy.Connection, config: Config) -> bool:
    """Whether a later release has migrated the database, as happens during a rolling deploy."""
    current = MigrationContext.configure(connection).get_current_revision()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    return current is not None and current not in known
