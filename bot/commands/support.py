"""What every command needs. Imports wait until a command runs, so that `--help` stays quick."""

from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bot.errors import BobbinError

if TYPE_CHECKING:
    from agent.database import Database
    from bot.settings import Settings

Result = TypeVar("Result")


def _https(url: str | None) -> str | None:
    if url and not url.startswith("https://"):
        raise typer.BadParameter("Slack needs an address that starts with https://")
    return url


PublicUrl = Annotated[
    str | None,
    typer.Option(callback=_https, help="Bobbin's public address, to use HTTP and not Socket Mode."),
]


def run(work: Coroutine[Any, Any, Result]) -> Result:
    import uvloop

    with errors_shown():
        return uvloop.run(work)


@contextmanager
def errors_shown() -> Iterator[None]:
    """A `BobbinError` becomes its message and exit code 1."""
    try:
        yield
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
