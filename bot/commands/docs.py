"""`bobbin docs`: fills the knowledge base and shows what is in it."""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from agent.knowledge.access import Reader
from agent.knowledge.records import DEFAULT_COLLECTION, KnowledgeError, Progress, Report
from bot.commands.support import open_store, run
from bot.errors import BobbinError

if TYPE_CHECKING:
    from agent.knowledge.base import KnowledgeBase

app = typer.Typer(help="Manage the documents that Bobbin answers from.", no_args_is_help=True)

Result = TypeVar("Result")
OnlyCollection = Annotated[str | None, typer.Option(help="Look in this collection only.")]


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.")],
    collection: Annotated[str, typer.Option(help="Made if it is new.")] = DEFAULT_COLLECTION,
    channel: Annotated[
        list[str] | None,
        typer.Option(help="Limit the whole collection to this channel id. Repeat for more."),
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--everyone", help="Lift the collection's limit to channels.")
    ] = False,
    base_url: Annotated[
        str | None, typer.Option(help="Citations link to this address plus the file's name.")
    ] = None,
    keywords_only: Annotated[
        bool, typer.Option("--keywords-only", help="Skip the embedding model for now.")
    ] = False,
) -> None:
    """Add files and folders. Run it again to take in changes and removals."""

    async def work(knowledge: "KnowledgeBase") -> Report:
        with _progress_bars() as progress:
            return await knowledge.add(
                paths,
                collection,
                channels=[each.strip() for given in channel or () for each in given.split(",")],
                everyone=everyone,
                base_url=base_url,
                keywords_only=keywords_only,
                progress=progress,
            )

    report = _with_knowledge(work)
    _show_report(report)
    if report.skipped and not (report.added or report.updated or report.unchanged):
        raise typer.Exit(1)


@app.command("list")
def list_documents(collection: OnlyCollection = None) -> None:
    """List the collections, who can read each, and their documents."""
    reader = Reader(collection=collection, is_operator=True)
    listed = _with_knowledge(lambda knowledge: knowledge.documents(reader))
    for (name, channels), documents in groupby(listed, lambda row: (row.collection, row.channels)):
        _say(f"{name}, readable {_audience(channels)}")
        for document in documents:
            _say(f"  {document.name} (passages: {document.passages})")
    if not listed:
        _say("No documents found. Add some with `bobbin docs add PATH`.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="Words or a question.")],
    limit: Annotated[int, typer.Option(min=1, max=50, help="How many passages.")] = 5,
    collection: OnlyCollection = None,
    channel: Annotated[
        str | None, typer.Option(help="See only what this channel id would see.")
    ] = None,
) -> None:
    """Show the passages that Bobbin would find."""
    reader = Reader(channel, collection, is_operator=channel is None)
    hits = _with_knowledge(lambda knowledge: knowledge.search(" ".join(query), reader, limit))
    for number, hit in enumerate(hits, 1):
        _say(f"{number}. {hit.title}" + (f" ({hit.url})" if hit.url else ""))
        _say(indent(hit.text, "   ") + "\n")
    if not hits:
        _say("No document matches.")


@app.command()
def remove(
    names: Annotated[
        list[str] | None, typer.Argument(help="Documents or folders, as listed or as on disk.")
    ] = None,
    collection: Annotated[str, typer.Option(help="The collection to remove from.")] = "",
    everything: Annotated[
        bool, typer.Option("--all", help="Remove the whole of --collection.")
    ] = False,
) -> None:
    """Remove documents or a whole collection. The files on disk stay."""
    if names and not everything:
        chosen = collection or DEFAULT_COLLECTION
        for name in _with_knowledge(lambda knowledge: knowledge.remove(names, chosen)):
            _say(f"Removed {name}")
    elif everything and collection and not names:
        _with_knowledge(lambda knowledge: knowledge.remove_collection(collection))
        _say(f"Removed the collection {collection}")
    else:
        raise typer.BadParameter("Name the documents to remove, or give --collection NAME --all.")


def _with_knowledge(work: Callable[["KnowledgeBase"], Awaitable[Result]]) -> Result:
    from agent.knowledge.base import KnowledgeBase

    async def opened() -> Result:
        async with open_store() as (settings, database):
            try:
                return await work(KnowledgeBase(database, settings.bobbin_home))
            except KnowledgeError as error:
                raise BobbinError(str(error)) from error

    return run(opened())


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=Console(stderr=True)) as bars:
        stages: dict[str, progress.TaskID] = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield advance


def _show_report(report: Report) -> None:
    for path, reason in sorted(report.skipped.items()):
        _say(f"Skipped {path}: {reason}.")
    for name in report.removed:
        _say(f"Removed {name}")
    _say(
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, "
        f"{len(report.removed)} removed, {len(report.skipped)} skipped."
    )
    collection = report.collection
    _say(f"The collection {collection.name} is readable {_audience(collection.channels)}.")
    for name in report.also_open_in:
        _say(f"Everyone can still read some of it in {name}. See `bobbin docs remove`.")
    if report.without_vectors:
        _say(f"Search by keyword works, but not yet by meaning. {report.without_vectors}")


def _audience(channels: list[str] | None) -> str:
    return "by everyone" if channels is None else f"only in {', '.join(channels)}"


def _say(text: str) -> None:
    """Control characters in a document or a file's name must not drive the terminal."""
    typer.echo(re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text))
