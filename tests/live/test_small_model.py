"""A real model, too small to choose tools well. These judge the protocol, not the answers."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.gateway_client.streams import TOOLS, summed
from tests.live.servers import SMOL

# The first run installs the servers and downloads the model.
pytestmark = pytest.mark.timeout(3600)

STORY = "Write a long story about a lighthouse keeper."


@pytest.fixture(params=["transformers", "litellm"])
def smol(request, connect, transformers_url):
    if request.param == "litellm":
        litellm = request.getfixturevalue("litellm")
        return lambda **options: litellm(model="smol", temperature=0, **options)
    return lambda **options: connect(api_url=transformers_url, model=SMOL, temperature=0, **options)


async def test_streamed_and_whole_answers_agree(smol):
    streamed = summed([chunk async for chunk in smol().astream(STORY)])

    assert streamed.text.strip()
    assert streamed.text == smol().invoke(STORY).text


async def test_a_cut_answer_says_so_and_reports_usage(smol):
    message = await smol(max_tokens=8).ainvoke(STORY)

    assert message.response_metadata["finish_reason"] == "length"
    assert message.usage_metadata["output_tokens"] == 8
    assert message.usage_metadata["input_tokens"] > 10


async def test_a_short_answer_stops_by_itself(smol):
    message = await smol(max_tokens=200).ainvoke("What is the capital of France? Be brief.")

    assert message.response_metadata["finish_reason"] == "stop"


@pytest.mark.parametrize("text_tool_calls", [False, True])
async def test_a_damaged_history_with_calls_is_accepted(smol, text_tool_calls):
    calls = [{"name": "f", "args": {"x": "語\0"}, "id": "a"}]
    broken = [{"name": "g", "args": '{"x": "cu', "id": "b"}]
    history = [
        *(HumanMessage("Look it up. \ud83d"), AIMessage("")),
        AIMessage("", tool_calls=calls, invalid_tool_calls=broken),
        *(ToolMessage("", tool_call_id="a"), HumanMessage("Say hello.")),
    ]

    message = await smol(text_tool_calls=text_tool_calls).ainvoke(history, tools=TOOLS)

    assert message.usage_metadata["output_tokens"] > 0


async def test_the_server_carries_on_after_an_abandoned_stream(smol):
    model = smol()
    stream = model.astream(STORY, max_tokens=200)
    assert (await anext(stream)).text

    await stream.aclose()

    assert (await model.ainvoke("Say hello.")).text
