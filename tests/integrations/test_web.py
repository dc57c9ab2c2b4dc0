"""The real Tavily client, against a stand-in."""

import pytest

from agent.tool import Source, ToolError
from tests.integrations.kit import call, connected, context_for
from tests.integrations.tavily_stand_in import TavilyStandIn

LOOMS = "https://example.com/looms"
KNOWS_LOOMS = context_for(known_urls=[LOOMS])


@pytest.fixture
async def tavily():
    async with TavilyStandIn().running() as tavily:
        tavily.pages[LOOMS] = ("Looms", "A loom holds threads under tension.")
        yield tavily


@pytest.fixture
async def bobbin(tavily):
    async with connected(**tavily.settings) as integrations:
        yield integrations


async def test_a_search_gives_sources_or_says_that_there_are_none(bobbin):
    found = await call(bobbin, "web_search", query="loom " * 200)
    nothing = await call(bobbin, "web_search", query="zebra")

    assert found.sources == [Source("Looms", "A loom holds threads under tension.", LOOMS)]
    assert (nothing.text, nothing.sources) == ("Nothing was found. Try other words.", [])
    assert {(tool.group, tool.reads_outside) for tool in bobbin.tools()} == {("web", True)}


async def test_a_long_page_comes_back_whole(bobbin, tavily):
    tavily.pages[LOOMS] = ("Looms", "warp and weft " * 10_000)

    page = await call(bobbin, "read_page", KNOWS_LOOMS, url=LOOMS)

    assert page.text == "warp and weft " * 10_000
    assert [source.url for source in page.sources] == [LOOMS]


async def test_only_a_known_address_leaves_and_in_its_known_spelling(bobbin, tavily):
    for url in (f"{LOOMS}?notes=private", f"{LOOMS}/private", "https://example.org/looms", ""):
        with pytest.raises(ToolError, match="a person or a search result gave"):
            await call(bobbin, "read_page", KNOWS_LOOMS, url=url)

    await call(bobbin, "read_page", KNOWS_LOOMS, url="example.com/looms/#private")

    assert [request["urls"] for request in tavily.requests] == [[LOOMS]]


async def test_a_page_that_is_gone_is_an_error(bobbin, tavily):
    tavily.pages.clear()

    with pytest.raises(ToolError, match="could not be read"):
        await call(bobbin, "read_page", KNOWS_LOOMS, url=LOOMS)


async def test_each_failure_is_explained(bobbin, tavily):
    causes = {401: "TAVILY_API_KEY", 429: "rate limit", 432: "credits", 500: "not answering"}
    for status, cause in causes.items():
        tavily.failure = status
        with pytest.raises(ToolError, match=cause):
            await call(bobbin, "web_search", query="loom")
