"""What LiteLLM makes of Claude's calls, reasoning and failures, and of our history."""

import pytest
from langchain_core import exceptions as errors
from langchain_core.messages import HumanMessage, ToolMessage

from tests.gateway_client.server import DROP, failure
from tests.gateway_client.streams import TOOLS, calls_of, event

pytestmark = pytest.mark.timeout(3600)


def claude_event(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind, **fields})


def claude_says(*blocks, stop_reason="end_turn"):
    usage = {"input_tokens": 5, "output_tokens": 1}
    opening = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    steps = [claude_event("message_start", message=opening)]
    for index, (start, *deltas) in enumerate(blocks):
        steps.append(claude_event("content_block_start", index=index, content_block=start))
        steps += [claude_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        steps.append(claude_event("content_block_stop", index=index))
    ending = {"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 7}}
    return [*steps, claude_event("message_delta", **ending), claude_event("message_stop")]


def text(words):
    return [{"type": "text", "text": ""}, {"type": "text_delta", "text": words}]


def thinking(*pieces):
    deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces]
    signature = {"type": "signature_delta", "signature": "signed"}
    return [{"type": "thinking", "thinking": ""}, *deltas, signature]


def tool_use(name, *pieces):
    start = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": {}}
    return [start, *({"type": "input_json_delta", "partial_json": piece} for piece in pieces)]


async def test_a_tool_turn_with_reasoning(litellm, anthropic):
    blocks = (
        thinking("Hm", "m."),
        text("AB"),
        tool_use("f", '{"x":', '"1"}'),
        tool_use("g", ""),
    )
    anthropic.will(claude_says(*blocks, stop_reason="tool_use"), claude_says(text("Done.")))
    model = litellm(model="claude").bind_tools(TOOLS)

    request = await model.ainvoke("Go")
    results = [ToolMessage("ok", tool_call_id=call["id"]) for call in request.tool_calls]
    answer = await model.ainvoke([HumanMessage("Go"), request, *results])

    assert (request.text, calls_of(request)) == ("AB", [("f", {"x": "1"}), ("g", {})])
    assert (request.usage_metadata["total_tokens"], answer.text) == (12, "Done.")
    _, replayed, returned = anthropic.body["messages"]
    assert replayed["content"][0] == {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
    assert [block["tool_use_id"] for block in returned["content"]] == ["toolu_f", "toolu_g"]


async def test_a_cut_off_call_never_runs(litellm, anthropic):
    anthropic.will(claude_says(tool_use("f", '{"x": "cu'), stop_reason="max_tokens"))

    message = await litellm(model="claude").ainvoke("Go", tools=TOOLS)

    assert (message.tool_calls, len(message.invalid_tool_calls)) == ([], 1)


async def test_an_image_reaches_the_provider(litellm, anthropic):
    anthropic.will(claude_says(text("A dot.")))
    image = {"type": "image", "base64": "cGljdHVyZQ==", "mime_type": "image/png"}

    await litellm(model="claude").ainvoke([HumanMessage([image])])

    assert anthropic.body["messages"][0]["content"][0]["source"]["data"] == image["base64"]


BEGUN = claude_says(text("A"))[:3]
OVERLOADED = claude_event("error", error={"type": "overloaded_error", "message": "Overloaded"})
FAILURES = {
    "overflow": (failure(400, "prompt is too long: 9 > 8"), errors.ContextOverflowError),
    "rate limit": (failure(429), errors.ModelRateLimitError),
    "overloaded": (failure(529), errors.ModelAPIError),
    "provider's key": (failure(401), errors.ModelAuthenticationError),
    "error in mid-stream": ([*BEGUN, OVERLOADED], errors.ModelAPIError),
    "drop in mid-stream": ([*BEGUN, DROP], errors.ModelAPIError),
}


@pytest.mark.parametrize(("response", "kind"), FAILURES.values(), ids=FAILURES)
async def test_a_providers_failure_keeps_its_type(litellm, anthropic, response, kind):
    anthropic.will(response)

    with pytest.raises(kind):
        await litellm(model="claude").ainvoke("Hi")


async def test_an_unknown_model(litellm):
    with pytest.raises(errors.ModelNotFoundError):
        await litellm(model="missing").ainvoke("Hi")


async def test_no_key(litellm):
    with pytest.raises(errors.ModelAuthenticationError):
        await litellm(model="smol", api_key=None).ainvoke("Hi")


async def test_the_fallback_answers_when_the_provider_is_down(litellm, anthropic):
    anthropic.will(failure(529))

    message = await litellm(model="claude", fallback_model="smol").ainvoke("Say hello.")

    assert message.text
    assert "smol" in message.response_metadata["model_name"].lower()
