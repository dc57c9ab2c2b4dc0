"""The commands that only print something."""

import json
from typing import Annotated

import typer

from bot.slack import manifest as slack_app


def manifest(
    url: Annotated[
        str | None, typer.Option(help="Bobbin's public address, to use HTTP and not Socket Mode.")
    ] = None,
) -> None:
    """Print the Slack app's manifest."""
    if url and not url.startswith("https://"):
        raise typer.BadParameter("Slack needs an address that starts with https://")
    typer.echo(json.dumps(slack_app.manifest(url), indent=2))


def graph() -> None:
    """Print the agent's graph as Mermaid."""
    from agent.graph import mermaid

    typer.echo(mermaid())
