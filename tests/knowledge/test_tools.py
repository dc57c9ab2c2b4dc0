import asyncio
import re

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from agent.events import TokensUsed
from agent.knowledge.summary import CALLS_AT_ONCE
from agent.tool import RESULT_CAP, Source, ToolError
from agent.tools.docs import docs_tools
from tests.files.calling import caller


class FactKeeper(BaseChatModel):
    """Summarises by keeping each `FACT-n`, and then rambles for `padding` characters."""

    padding: int = 0
    is_down: bool = False
    is_mute: bool = False
    calls: int = 0
    running: int = 0
    most_at_once: int = 0
    _llm_type = "fact-keeper"

    def _generate(self, *_, **__):
        raise NotImplementedError

    async def _agenerate(self, messages, *_, **__):
        if self.is_down:
            raise ConnectionError
        self.calls += 1
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        await asyncio.to_thread(int)
        self.running -= 1
        text = " ".join([*re.findall(r"FACT-\d+", messages[-1].text), "z" * self.padding])
        usage = {"input_tokens": 100, "output_tokens": 1, "total_tokens": 101}
        reply = AIMessage("" if self.is_mute else text, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.fixture
def model():
    return FactKeeper()


@pytest.fixture
def asking_in(knowledge, model):
    return lambda channel: caller(knowledge.database, docs_tools(knowledge, model), channel=channel)


async def test_a_search_gives_sources_with_section_and_link(knowledge, folder, asking_in):
    docs = folder("docs", {"leave.md": "# Leave\n\n## Sick days\n\nTell your manager."})
    await knowledge.add([docs], base_url="https://wiki.example", keywords_only=True)
    call = await asking_in(None)

    assert (await call("search_docs", query="sick")).sources == [
        Source(
            "leave.md › Leave › Sick days", "Tell your manager.", "https://wiki.example/leave.md"
        )
    ]
    assert "No document matches" in (await call("search_docs", query="parking")).text


async def test_ten_full_passages_fit_the_cap(knowledge, folder, asking_in):
    docs = folder("docs", {f"{n}.md": f"# Otters\n\n{'otter ' * 165}{n}" for n in range(15)})
    await knowledge.add([docs], base_url="https://wiki.example/handbook", keywords_only=True)

    result = await (await asking_in(None))("search_docs", query="otter", limit=50)

    assert len(result.sources) == 10
    assert sum(len(each.title + each.text + each.url) for each in result.sources) < RESULT_CAP


@pytest.mark.parametrize(("channel", "sees"), [("CHR", True), ("CSALES", False), (None, False)])
async def test_a_limited_collection_reaches_no_other_audience(
    knowledge, folder, asking_in, channel, sees
):
    hr = folder("hr", {"salaries.md": "Engineers earn a good wage."})
    await knowledge.add([hr], "hr", channels=["CHR", "CBOARD"])
    call = await asking_in(channel)

    for result in (
        await call("search_docs", query="engineers"),
        await call("search_docs", query="how much are developers paid"),
        await call("document_summary", name="salaries.md"),
        await call("document_summary", name="what engineers earn"),
    ):
        assert ("salaries.md" in repr(result)) == sees


@pytest.mark.parametrize(
    "name", ["hr/Leave.md", "leave", "LEAVE.MD", "hr/Leave.md › A", "sabbatical"]
)
async def test_a_short_document_comes_whole_without_a_model_call(
    knowledge, folder, asking_in, model, name
):
    text = "# A\n\nVacation.\n\n# B\n\nSabbatical."
    docs = folder("docs", {"hr/Leave.md": text, "sick-leave.md": "leave leave leave"})
    await knowledge.add([docs], keywords_only=True)

    result = await (await asking_in(None))("document_summary", name=name)

    assert result.sources == [Source("hr/Leave.md", text)]
    assert model.calls == 0


LONG = {"report.md": "\n\n".join(f"FACT-{n} {'filler ' * 400}" for n in range(100))}


@pytest.mark.parametrize("padding", [0, 30_000])
async def test_a_long_documents_summary_covers_all_of_it(
    knowledge, folder, asking_in, model, padding
):
    model.padding = padding
    await knowledge.add([folder("docs", LONG)], keywords_only=True)

    result = await (await asking_in(None))("document_summary", name="report")

    [source] = result.sources
    assert result.usage == TokensUsed(100 * model.calls, model.calls)
    assert re.findall(r"FACT-(\d+)", source.text) == [str(n) for n in range(100)]
    assert len(source.text) < RESULT_CAP
    assert 1 < model.most_at_once <= CALLS_AT_ONCE


@pytest.mark.parametrize("is_down", [True, False], ids=["an error", "an empty reply"])
async def test_a_summary_is_never_given_with_a_part_missing(
    knowledge, folder, asking_in, model, is_down
):
    model.is_down, model.is_mute = is_down, not is_down
    await knowledge.add([folder("docs", LONG)], keywords_only=True)

    with pytest.raises(ToolError, match="failed to summarise"):
        await (await asking_in(None))("document_summary", name="report")
