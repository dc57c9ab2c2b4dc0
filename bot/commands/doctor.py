"""`bobbin doctor`: checks everything that Bobbin depends on."""

import re
import shutil
import textwrap
from collections import Counter
from typing import TYPE_CHECKING

import typer

from bot.commands.support import run

if TYPE_CHECKING:
    from bot.operating.checks.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}
_MARGIN = " " * 24


def doctor() -> None:
    """Check the settings, Slack, the gateway, Postgres and tools."""
    verdicts = run(_examine())
    if verdicts["failed"]:
        typer.echo(f"\nFailed checks: {verdicts['failed']}. Fix them, and run this again.")
        raise typer.Exit(1)
    typer.echo("\nBobbin is ready. Start it with `bobbin serve`.")


async def _examine() -> Counter[str]:
    typer.echo("Checking. The first time, this may fetch Postgres or an MCP server.\n")
    from bot.logs import configure_logs
    from bot.operating.doctor import examine

    configure_logs(quiet=True)
    verdicts: Counter[str] = Counter()
    async for finding in examine():
        show(finding)
        verdicts[finding.verdict] += 1
    return verdicts


def show(finding: "Finding") -> None:
    text = finding.detail + (f"\nFix: {finding.fix}" if finding.fix else "")
    verdict = typer.style(f"{finding.verdict:<8}", fg=_COLOURS[finding.verdict])
    subject = finding.subject.ljust(15)
    gap = " " if len(subject) == 15 else "\n" + _MARGIN
    typer.echo(verdict + subject + gap + f"\n{_MARGIN}".join(_wrapped(text)))


def _wrapped(text: str) -> list[str]:
    """Control characters in what a server said must not drive the terminal."""
    width = max(shutil.get_terminal_size().columns - len(_MARGIN), 40)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    lines = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text).splitlines()
    return [part for line in lines for part in wrapper.wrap(line)]
