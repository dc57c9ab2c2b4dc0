"""`bobbin usage`: turns, tokens, errors and feedback."""

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from bot.commands.support import open_store, run

if TYPE_CHECKING:
    from bot.operating.usage import Row

_HEADINGS = ("Turns", "Tokens in", "Tokens out", "Errors", "Declined", "Helpful", "Not helpful")


class Group(StrEnum):
    day = "day"
    person = "person"
    channel = "channel"


def usage(
    by: Annotated[
        list[Group] | None, typer.Option(case_sensitive=False, help="Default: all three.")
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=36_500, help="Today counts as one.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Show turns, tokens, errors and feedback."""
    total, groups = run(_measure(by or list(Group), days))
    if as_json:
        typer.echo(json.dumps({"days": days, "total": total, **groups}, indent=2))
    elif total["turns"]:
        typer.echo("\n\n".join(_table(name, rows, total) for name, rows in groups.items()))
    else:
        typer.echo("Nothing was asked in that time. `--days` looks further back.")


async def _measure(by: list[Group], days: int) -> "tuple[Row, dict[str, list[Row]]]":
    from bot.operating.usage import total_usage, usage_by

    async with open_store() as (_, database):
        groups = {group.value: await usage_by(database, group, days) for group in by}
        return await total_usage(database, days), groups


def _table(group: str, rows: "list[Row]", total: "Row") -> str:
    """Plain columns, which unlike rich's are never cut to fit: a cut figure would be wrong."""
    lines = [[group.title(), *_HEADINGS]]
    for row in (*rows, {group: "Total"} | total):
        name, *figures = row.values()
        lines.append([name, *(f"{figure:,}" for figure in figures)])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
    )
