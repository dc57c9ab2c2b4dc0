"""The commands that only print something."""

import json

import typer

from bot.commands.support import PublicUrl
from bot.slack import manifest as slack_app


def manifest(url: PublicUrl = None) -> None:
    """Print the Slack app's manifest."""
    typer.echo(json.dumps(slack_app.manifest(url), indent=2))


def graph() -> None:
    """Print the agent's graph as Mermaid."""
    from agent.graph import mermaid

    typer.echo(mermaid())
