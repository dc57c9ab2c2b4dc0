"""Searching the web and reading pages. Both go through Tavily: Bobbin fetches no page itself."""

from collections.abc import Awaitable, Collection
from typing import Annotated, Any, Protocol
from urllib.parse import unquote

from pydantic import Field

from agent.tool import Source, Tool, ToolContext, ToolError, ToolResult, tool

LONGEST_QUERY = 400
RESULTS = 5
SNIPPET = 2000
TIMEOUT = 30

_FAILURES = {
    "InvalidAPIKeyError": "Tavily refused the key. Whoever runs Bobbin must check TAVILY_API_KEY.",
    "UsageLimitExceededError": "Tavily's rate limit is used up. Try again in a minute.",
    "ForbiddenError": "The Tavily plan's credits are used up. Whoever runs Bobbin can add more.",
    "BadRequestError": "Tavily refused the request: {error}",
    "TimeoutError": "Tavily did not answer in time.",
}


class WebClient(Protocol):
    """The part of `tavily.AsyncTavilyClient` that the tools use."""

    async def search(self, query: str, *, max_results: int, timeout: float) -> dict[str, Any]: ...

    async def extract(self, urls: list[str], *, timeout: float) -> dict[str, Any]: ...


def web_tools(client: WebClient) -> list[Tool]:
    @tool(
        doing="Searching the web for {query}",
        done="Searched the web for {query}",
        group="web",
        reads_outside=True,
    )
    async def web_search(query: Annotated[str, Field(pattern=r"\S")]) -> ToolResult:
        """Search the web for current or public information. Give a few keywords."""
        words = query.strip()[:LONGEST_QUERY]
        found = await _results(client.search(words, max_results=RESULTS, timeout=TIMEOUT))
        sources = [_source(page, (page.get("content") or "")[:SNIPPET]) for page in found]
        return ToolResult("" if sources else "Nothing was found. Try other words.", sources)

    @tool(doing="Reading {url}", done="Read {url}", group="web", reads_outside=True)
    async def read_page(url: str, context: ToolContext) -> ToolResult:
        """Read a web page whose address a person or a search result gave in this conversation."""
        address = _known(url, context.known_urls)
        pages = await _results(client.extract([address], timeout=TIMEOUT))
        if not pages or not pages[0].get("raw_content"):
            raise ToolError("The page could not be read. It may be gone, private or not text.")
        return ToolResult(pages[0]["raw_content"], [_source(pages[0] | {"url": address}, "")])

    return [web_search, read_page]


def _known(url: str, known_urls: Collection[str]) -> str:
    """Gives the known spelling, never the model's, in which it could smuggle something out."""
    for known in sorted(known_urls):
        if _essence(known) == _essence(url):
            return known
    raise ToolError(
        "Only an address that a person or a search result gave can be read. "
        "Use one exactly as it was given, or search first."
    )


def _essence(url: str) -> str:
    bare = url.strip(" <>").removeprefix("https://").removeprefix("http://")
    return unquote(bare.partition("#")[0]).rstrip("/")


def _source(page: dict[str, Any], text: str) -> Source:
    return Source(page.get("title") or page["url"], text, page["url"])


async def _results(request: Awaitable[dict[str, Any]]) -> list[dict[str, Any]]:
    try:
        return list((await request)["results"])
    except Exception as error:  # Tavily's errors share no narrower base.
        kind = type(error).__name__
        explanation = _FAILURES.get(kind, f"Tavily is not answering properly ({kind}).")
        raise ToolError(explanation.format(error=error)) from error
