"""The `bobbin` command. Each subcommand imports what it needs when it runs."""

import gc

import typer

from bot.commands import chat, docs, doctor, erase, running, setup, showing, usage

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(running.serve)
app.command()(running.worker)
app.command()(running.playground)
app.command()(chat.chat)
app.command()(setup.setup)
app.command()(doctor.doctor)
app.command()(running.migrate)
app.command()(usage.usage)
app.command()(erase.erase)
app.command()(showing.manifest)
app.command()(showing.graph)
app.add_typer(docs.app, name="docs")


@app.callback(invoke_without_command=True)
def bobbin(context: typer.Context) -> None:
    """A Slack agent for teams with their own LLM gateway.

    With no command, it serves if SLACK_BOT_TOKEN is set, and opens the playground if not.
    """
    if context.invoked_subcommand is None:
        running.serve_or_play()


def main() -> None:
    # Before 3.13, Python collects every 700 allocations, which slows imports and turns alike.
    gc.set_threshold(20_000)
    app(prog_name="bobbin")
