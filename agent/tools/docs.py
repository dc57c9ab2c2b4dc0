"""Tools that answer from the knowledge base."""

from collections.abc import Iterable, Iterator

from langchain_core.language_models import BaseChatModel

from agent.knowledge.access import Reader
from agent.knowledge.base import KnowledgeBase
from agent.knowledge.records import Hit, KnowledgeError
from agent.tool import RESULT_CAP, Source, Tool, ToolContext, ToolError, ToolResult, tool

MOST_RESULTS = 10
LONGEST_SUMMARISED = 2_000_000
"""Characters: about 700 pages, or 100 model calls."""

_NUMBERING = 20
"""Room for what the agent puts around each source."""
_NOTHING_FOUND = "No document matches. Try other words, or say that the documents don't cover it."


def docs_tools(knowledge: KnowledgeBase, model: BaseChatModel) -> list[Tool]:
    @tool(
        doing="Searching the docs for {query}",
        done="Searched the docs for {query}",
        group="docs",
        reads_outside=True,
    )
    async def search_docs(context: ToolContext, query: str, limit: int = 5) -> ToolResult:
        """Search the team's documents for up to 10 passages to answer from and cite."""
        hits = await knowledge.search(query, _reader(context), min(max(limit, 1), MOST_RESULTS))
        return ToolResult("" if hits else _NOTHING_FOUND, sources=list(_within_cap(hits)))

    @tool(
        doing="Summarising {name}",
        done="Summarised {name}",
        group="docs",
        reads_outside=True,
        timeout=300,
    )
    async def document_summary(context: ToolContext, name: str) -> ToolResult:
        """Get the whole of one of the team's documents, found by file name or by a query.

        A long document comes back as a summary of all its parts.
        """
        try:
            document = await knowledge.document(name, _reader(context))
        except KnowledgeError as error:
            raise ToolError(str(error)) from error
        return await _summary(document, model) if document else ToolResult(_NOTHING_FOUND)

    return [search_docs, document_summary]


def _reader(context: ToolContext) -> Reader:
    return Reader(context.turn.audience.channel)


def _overhead(hit: Hit) -> int:
    return len(hit.title) + len(hit.url or "") + _NUMBERING


def _within_cap(hits: Iterable[Hit]) -> Iterator[Source]:
    room = RESULT_CAP
    for hit in hits:
        room -= _overhead(hit) + len(hit.text)
        if room >= 0:
            yield Source(hit.title, hit.text, hit.url)


async def _summary(document: Hit, model: BaseChatModel) -> ToolResult:
    from agent.knowledge.summary import condense

    if len(document.text) > LONGEST_SUMMARISED:
        raise ToolError(f"{document.name} is too long to summarise. Use search_docs on a topic.")
    try:
        text, usage = await condense(model, document.text, RESULT_CAP - _overhead(document) - 200)
    except ExceptionGroup as errors:
        raise ToolError(f"The model failed to summarise {document.name}. Try again.") from errors
    form = "in full" if text == document.text else "summarised from start to end"
    return ToolResult(
        f"This is the closest document, {form}. Check that it is the one meant.",
        sources=[Source(document.title, text, document.url)],
        label=f"Summarised {document.name}",
        usage=usage,
    )
