import asyncio
import json
import threading

import pytest

from tests.gateway_client.server import DROP, HANG, Response
from tests.gateway_client.streams import (
    DONE,
    TOOLS,
    calls_of,
    delta,
    event,
    says,
    summed,
    token_says,
    usage,
)
from tests.waiting import eventually

A, B, STOP = delta(content="A"), delta(content="B"), delta("stop")
FRAMINGS = {
    "comments": [b": OPENROUTER PROCESSING\n\n", A, b"id: 1\n: ping\n\n", B, STOP, DONE],
    "keep-alive events": [A, b"data:\n\n", b"event: ping\ndata: ping\n\n", B, STOP, DONE],
    "empty choices": [event({"choices": [], "id": ""}), A, B, STOP, DONE],
    "a choice without a delta": [A, B, STOP, event({"choices": [{"index": 0}]}), DONE],
    "null fields": [A, delta(content=None, tool_calls=None), B, event({"error": None}), DONE],
    "stop on every chunk": [delta("stop", content="A"), delta("stop", content="B"), DONE],
    "no [DONE]": [A, B, STOP],
    "no finish reason": [A, B, DONE],
    "no blank lines": [A[:-1], B[:-1], STOP[:-1], DONE[:-2]],
    "no space after the colon": [A.replace(b"data: ", b"data:"), B, DONE],
    "content in parts": [
        A,
        delta(content=[{"type": "thinking"}, {"type": "text", "text": "B"}]),
        DONE,
    ],
    "left open after [DONE]": [A, B, STOP, DONE, HANG],
    "more after [DONE]": [A, B, STOP, DONE, A],
}


@pytest.mark.parametrize("steps", FRAMINGS.values(), ids=FRAMINGS)
async def test_framing(gateway, connect, steps):
    gateway.will(steps)

    message = await connect(max_retries=0).ainvoke("Hi")

    assert (message.text, message.response_metadata["finish_reason"]) == ("AB", "stop")


async def test_a_plain_json_reply(gateway, connect):
    calls = [{"function": {"name": "f", "arguments": "{}"}}] * 2
    reply = {
        "choices": [{"message": {"content": "AB", "tool_calls": calls}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 7},
    }
    gateway.will(Response([json.dumps(reply).encode()], 200, {"Content-Type": "application/json"}))

    message = await connect().ainvoke("Hi", tools=TOOLS)

    assert (message.text, calls_of(message)) == ("AB", [("f", {}), ("f", {})])
    assert message.usage_metadata["total_tokens"] == 12


async def test_repeated_usage_counts_once(gateway, connect):
    last = usage(5, 2, prompt_tokens_details={"cached_tokens": 3})
    gateway.will([A, usage(5, 1), B, usage(5, 2), STOP, last, DONE])

    message = summed([chunk async for chunk in connect().astream("Hi")])

    assert message.usage_metadata == {
        "input_tokens": 5,
        "output_tokens": 2,
        "total_tokens": 7,
        "input_token_details": {"cache_read": 3},
    }
    assert message.response_metadata == {"finish_reason": "stop", "model_name": "main"}
    assert message.additional_kwargs == {}


@pytest.mark.parametrize(
    ("sent", "reported"),
    [
        ("end_turn", "stop"),
        ("length", "length"),
        ("MAX_TOKENS", "length"),
        ("content_filter", "content_filter"),
        ("refusal", "content_filter"),
    ],
)
async def test_finish_reasons(gateway, connect, sent, reported):
    gateway.will([A, delta(sent), STOP, DONE])

    assert (await connect().ainvoke("Hi")).response_metadata["finish_reason"] == reported


async def test_the_token_dialect(gateway, connect):
    gateway.will([event({"type": "status"}), b"data: {oops\n\n", *token_says("A", "B", written=9)])
    model = connect(dialect="token", api_url=f"{gateway.origin}/api/chat", model="")

    whole = await model.ainvoke("Hi", stop=["\n"])
    cut = await model.ainvoke("Hi", max_tokens=9)

    first, second = gateway.requests
    assert (first.path, first.headers["Authorization"]) == ("/api/chat", None)
    assert first.headers["token"] == model.api_key.get_secret_value()
    assert first.body.keys() == {"messages", "parameters", "threadId"}
    assert first.body["parameters"] == {"temperature": 0.2, "max_tokens": 8000, "stop": ["\n"]}
    assert first.body["threadId"] != second.body["threadId"]
    assert (whole.text, whole.usage_metadata["total_tokens"]) == ("AB", 14)
    assert [m.response_metadata["finish_reason"] for m in (whole, cut)] == ["stop", "length"]


async def test_nul_and_lone_surrogates_break_nothing(gateway, connect):
    gateway.will(says("a\0", "\ude00b", "\ud83d", "\ude00", "\ud83d"))

    message = await connect().ainvoke("x\0y\ud83d")

    assert gateway.body["messages"][-1]["content"] == "xy\ufffd"
    assert message.text == "a\ufffdb😀\ufffd"


async def test_text_is_joined_but_not_held_through_a_pause(gateway, connect):
    second, third = threading.Event(), threading.Event()
    gateway.will([A, second, B * 100, third, *says("C")])
    stream = connect().astream("Hi")

    assert (await anext(stream)).text == "A"
    second.set()
    assert (await anext(stream)).text == "B" * 100
    third.set()
    assert [chunk.text async for chunk in stream] == ["C", ""]


async def test_a_connection_dropped_just_after_the_end_loses_nothing(gateway, connect):
    rest = threading.Event()
    gateway.will([A, *[rest, B] * 3, STOP, DONE, DROP])
    stream = connect(max_retries=0).astream("Hi")

    assert (await anext(stream)).text == "A"
    rest.set()
    assert "".join([chunk.text async for chunk in stream]) == "BBB"


@pytest.mark.parametrize("bound", [False, True])
async def test_closing_the_stream_closes_the_connection(gateway, connect, bound):
    gateway.will([A, HANG])
    stream = (connect().bind_tools(TOOLS) if bound else connect()).astream("Hi")
    await anext(stream)

    await stream.aclose()

    await eventually(lambda: gateway.requests[0].was_abandoned)


async def test_cancelling_closes_the_connection(gateway, connect):
    gateway.will([HANG])
    asking = asyncio.create_task(anext(connect().astream("Hi")))
    await eventually(lambda: gateway.requests)

    asking.cancel()

    await eventually(lambda: gateway.requests[0].was_abandoned)
    assert asking.cancelled()


async def test_the_blocking_calls_work_inside_an_event_loop_too(gateway, connect):
    gateway.will(says("Hello"), [A, HANG])
    model = connect()

    assert model.invoke("Hi").text == "Hello"
    stream = model.stream("Hi")
    assert next(stream).text == "A"
    stream.close()

    await eventually(lambda: gateway.requests[1].was_abandoned)


async def test_models_on_one_gateway_share_a_connection(gateway, connect):
    model = connect()

    await model.ainvoke("Hi")
    await model.with_model("small").ainvoke("Hi")

    assert [request.body["model"] for request in gateway.requests] == ["main", "small"]
    assert len({request.client_port for request in gateway.requests}) == 1


async def test_more_than_a_hundred_answers_stream_at_once(gateway, connect):
    go_on = threading.Event()
    gateway.will([A, go_on, *says("B")])
    model = connect()
    asking = asyncio.gather(*(model.ainvoke("Hi") for _ in range(120)))

    await eventually(lambda: len(gateway.requests) == 120, timeout=60)
    go_on.set()

    assert {message.text for message in await asking} == {"AB"}
