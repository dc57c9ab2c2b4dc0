import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agent.citations import source_list, urls_in
from agent.sizes import fair_share
from agent.state import Citation
from agent.tool import RESULT_CAP, Source, ToolContext, ToolResult, tool
from bot.playground.gateway import Call, Fail
from tests.agent.chat import message

quick = settings(derandomize=True, deadline=None, database=None)


@tool(doing="Searching", done="Searched")
async def search(topics: list[str], length: int = 1) -> ToolResult:
    """Search."""
    sources = [
        Source(each, "about\nit " * length, f"https://example.com/{each}") for each in topics
    ]
    return ToolResult(sources=sources)


@pytest.fixture
def chat(chat):
    chat.tools.append(search)
    return chat


async def test_the_answer_lists_just_the_retrieved_sources_that_it_cites(chat, gateway):
    gateway.script(
        Call("search", {"topics": ["leave", "pay"]}),
        Fail(400),
        Call("search", {"topics": ["pay", "travel"]}),
        "See [1, 3] and [9], not `rows[2]`.",
    )

    reply = await chat.run((await chat.ask("What are the rules?")).turn)

    assert gateway.requests[3].tool_results[1] == (
        "- [2] pay: about it (https://example.com/pay)\n"
        "- [3] travel: about it (https://example.com/travel)"
    )
    assert reply.text.endswith(
        "\n\n**Sources**\n- [1] [leave](https://example.com/leave)"
        "\n- [3] [travel](https://example.com/travel)"
    )
    assert (await chat.run(reply.turn)).text == reply.text


async def test_a_follow_up_lists_the_source_that_it_took_from_an_earlier_turn(chat, gateway):
    gateway.script(Call("search", {"topics": ["leave"]}), "25 days [1].")
    gateway.script(Call("search", {"topics": ["pay"]}), "Those 25 days [1] are paid [2].")
    gateway.script("As I said [1].")

    await chat.ask("How much leave?")
    searching, recalling = await chat.ask("Is it paid?"), await chat.ask("How much, again?")

    leave = "**Sources**\n- [1] [leave](https://example.com/leave)"
    assert searching.text.endswith(f"{leave}\n- [2] [pay](https://example.com/pay)")
    assert recalling.text.endswith(leave)


async def test_long_sources_all_keep_their_bullet_within_the_cap(chat, gateway):
    gateway.script(Call("search", {"topics": list("abcdefghij"), "length": 1000}))

    await chat.ask("Search widely")

    [result] = gateway.requests[-1].tool_results
    assert len(result) <= RESULT_CAP
    assert len(re.findall(r"^- \[\d+\] \w: about.*example\.com/\w\)$", result, re.MULTILINE)) == 10


async def test_tools_know_the_addresses_that_people_and_searches_gave(chat, gateway):
    known = set()

    @tool(doing="Looking", done="Looked")
    async def look(context: ToolContext) -> str:
        """Look."""
        known.update(context.known_urls)
        return "https://example.com/page-text"

    chat.tools.append(look)
    gateway.script(
        Call("search", {"topics": ["pay"]}), "Try https://example.com/model", Call("look")
    )
    alert = message("https://example.com/bot", "Pager", role="bot")

    await chat.ask("Read [this](https://example.com/a_(b)).", earlier=[alert])
    await chat.ask("Go on")

    assert {"https://example.com/pay", "https://example.com/a_(b)"} <= known
    assert not [url for url in known if url.endswith(("model", "bot"))]


@quick
@given(st.text(st.sampled_from("ab []()*_`<>!\\|\n"), min_size=1).filter(str.strip))
def test_a_title_cannot_break_out_of_its_link(title):
    listed = source_list("[1]", [Citation(1, title, "https://example.com/a (b)")])

    parts = MarkdownIt().parse(listed)[-4].children

    assert [part.type for part in parts] == ["text", "link_open", "text", "link_close"]
    assert parts[2].content == " ".join(title.split())


@quick
@given(st.from_regex(r"https://[a-z]+\.com/[\w/?=&%-]*", fullmatch=True), st.sampled_from(".,)> "))
def test_an_address_is_found_whatever_follows_it(url, after):
    assert url.rstrip("?") in [each.rstrip("?") for each in urls_in(f"See ({url}{after} now")]


@quick
@given(st.lists(st.integers(0, 500), min_size=1), st.integers(0, 2000))
def test_a_fair_share_is_the_highest_that_fits(lengths, total):
    share = fair_share(lengths, total)

    assert sum(min(length, share) for length in lengths) <= total
    assert share == max(lengths) or sum(min(length, share + 1) for length in lengths) > total
