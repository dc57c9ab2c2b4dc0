"""The commands that run Bobbin or prepare its database."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.commands.support import run

if TYPE_CHECKING:
    from bot.settings import Need

NoEmbedded = Annotated[
    bool,
    typer.Option(
        "--no-embedded", help="Refuse to start without DATABASE_URL, for throwaway disks."
    ),
]


def serve(no_embedded: NoEmbedded = False) -> None:
    """Listen to Slack, answer, and serve HTTP."""
    run(_run_bot(listen=True, no_embedded=no_embedded))


def worker(no_embedded: NoEmbedded = False) -> None:
    """Run turns that `serve` has accepted."""
    run(_run_bot(listen=False, no_embedded=no_embedded))


def playground(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8765, or any free port.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Try Bobbin on a local page, with no Slack app."""
    run(_play(port, browser))


def migrate(no_embedded: NoEmbedded = False) -> None:
    """Bring the database's schema up to date."""
    run(_migrate(no_embedded))


def serve_or_play() -> None:
    run(_serve_or_play())


async def _serve_or_play() -> None:
    from bot.settings import read_environment

    if "SLACK_BOT_TOKEN" in read_environment():
        await _run_bot(listen=True, no_embedded=False)
    else:
        await _play(port=None, browser=True)


async def _run_bot(*, listen: bool, no_embedded: bool) -> None:
    from bot.settings import load_settings

    listening: list[Need] = ["listening"] if listen else []
    settings = load_settings("slack", "gateway", *listening, *_database_needs(no_embedded))

    from bot.logs import configure_logs
    from bot.runtime import open_bot, until_told_to_stop
    from bot.storage import open_storage

    configure_logs()
    async with open_storage(settings) as database, open_bot(settings, database, listen=listen):
        await until_told_to_stop()


async def _play(port: int | None, browser: bool) -> None:
    typer.echo(
        "Starting the playground. The first time, it takes up to a minute to fetch\n"
        "Postgres and the MCP servers for Figma and Jira."
    )
    from bot.playground.run import play

    await play(port, browser)


async def _migrate(no_embedded: bool) -> None:
    from bot.settings import load_settings
    from bot.storage import open_storage

    async with open_storage(load_settings(*_database_needs(no_embedded))):
        typer.echo("The database is up to date.")


def _database_needs(no_embedded: bool) -> "list[Need]":
    return ["database_url"] if no_embedded else []
