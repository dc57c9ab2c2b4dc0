"""`bobbin chat`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from bot.commands.support import run


def chat(
    question: Annotated[
        list[str] | None,
        typer.Argument(metavar="[QUESTION]", help="Answer this and exit.", show_default=False),
    ] = None,
    specialist: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The specialist who answers.")
    ] = None,
    thread: Annotated[
        str | None, typer.Option(metavar="NAME", help="Resume this conversation, or start it.")
    ] = None,
    runbook: Annotated[
        str | None, typer.Option("--run", metavar="NAME", help="Work through a runbook and exit.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", exists=True, dir_okay=False, help="Attach a file. Repeatable."),
    ] = None,
) -> None:
    """Talk to the agent in the terminal. It needs only a gateway.

    Piped input is attached to QUESTION, or is the question if there is none.
    """
    # Imports make no garbage worth collecting. `chat` turns the collector on again.
    gc.disable()
    from bot.terminal import Options, chat

    options = Options(" ".join(question or ()), specialist, thread, runbook, files or ())
    raise typer.Exit(run(chat(options)))
