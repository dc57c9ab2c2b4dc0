"""What every command needs. Imports wait until a command runs, so that `--help` stays quick."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from bot.errors import BobbinError

if TYPE_CHECKING:
    from agent.database import Database
    from bot.settings import Settings

Result = TypeVar("Result")


def run(work: Coroutine[Any, Any, Result]) -> Result:
    """Run a command's work. A `BobbinError` becomes its message and exit code 1."""
    import uvloop

    try:
        return uvloop.run(work)
    except BobbinError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


@asynccontextmanager
async def open_store() -> AsyncIterator[tuple["Settings", "Database"]]:
    """The settings and the migrated database, for a command that needs nothing else."""
    from bot.logs import configure_logs
    from bot.settings import load_settings
    from bot.storage import open_storage

    settings = load_settings()
    configure_logs(quiet=True)
    async with open_storage(settings) as database:
        yield settings, database
