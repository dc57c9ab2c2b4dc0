"""`bobbin setup`: from no Slack app to a checked `.env`."""

from typing import Annotated

import typer


def setup(
    url: Annotated[
        str | None, typer.Option(help="Bobbin's public address, to use HTTP and not Socket Mode.")
    ] = None,
) -> None:
    """Create the Slack app, connect the gateway, and write .env."""
    if url and not url.startswith("https://"):
        raise typer.BadParameter("Slack needs an address that starts with https://")
    from bot.commands.doctor import show
    from bot.errors import BobbinError
    from bot.logs import configure_logs
    from bot.operating.interview import Interview

    configure_logs(quiet=True)
    try:
        Interview(show).conduct(url)
    except BobbinError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
