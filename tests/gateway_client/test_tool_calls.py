import pytest
from langchain_core.messages import HumanMessage, ToolMessage, message_chunk_to_message

from tests.gateway_client.streams import DONE, TOOLS, call, calls_of, delta, says, summed, tool

ONE, TWO = '{"x": "1"}', '{"x": "2"}'
F1, F2, G2 = ("f", {"x": "1"}), ("f", {"x": "2"}), ("g", {"x": "2"})

DEVIATIONS = {
    "by the book": (
        [
            call("f", "", index=0, id="a"),
            call(None, ONE[:4], index=0),
            call(None, ONE[4:], index=0),
        ],
        [F1],
    ),
    "interleaved": (
        [
            call("f", ONE[:4], index=0, id="a"),
            call("g", TWO[:4], index=1, id="b"),
            call(None, ONE[4:], index=0),
            call(None, TWO[4:], index=1),
        ],
        [F1, G2],
    ),
    "no index": ([call("f", ONE[:4], id="a"), call(None, ONE[4:])], [F1]),
    "no index or id": ([call("f", ONE), call("g", TWO[:4]), call(None, TWO[4:])], [F1, G2]),
    "all at index 0": (
        [call("f", ONE, index=0, id="a"), call("f", TWO, index=0, id="b")],
        [F1, F2],
    ),
    "all at index 0, no ids": ([call("f", ONE, index=0), call("f", TWO, index=0)], [F1, F2]),
    "all at index 0, no ids, names first": (
        [
            call("f", index=0),
            call(None, ONE, index=0),
            call("f", index=0),
            call(None, TWO, index=0),
        ],
        [F1, F2],
    ),
    "index changes": ([call("f", "", index=0, id="a"), call(None, "{}", index=1)], [("f", {})]),
    "empty ids": ([call("f", ONE, index=0, id=""), call("g", TWO, index=1, id="")], [F1, G2]),
    "one id for all": (
        [call("f", ONE, index=0, id="a"), call("f", TWO, index=1, id="a")],
        [F1, F2],
    ),
    "a new id on each piece": (
        [call("f", ONE[:4], index=0, id="a"), call(None, ONE[4:], index=0, id="b")],
        [F1],
    ),
    "blank labels later": (
        [call("f", index=0, id="a"), call("", ONE, index=0, id="", type="")],
        [F1],
    ),
    "arguments as an object": ([call("f", {"x": "1"}, index=0, id="a")], [F1]),
    "no arguments, from index 1": ([call("f", "", index=1, id="a")], [("f", {})]),
    "null arguments": ([call("f", "null", index=0, id="a")], [("f", {})]),
    "name and id repeated": (
        [call("f", piece, index=0, id="a") for piece in ['{"x":', '{"y": {}', "}}", ""]],
        [("f", {"x": {"y": {}}})],
    ),
    "a placeholder first": ([call("f", "{}", index=0, id="a"), call(None, ONE, index=0)], [F1]),
    "a placeholder last": ([call("f", ONE, index=0, id="a"), call(None, "{}", index=1)], [F1]),
    "legacy": ([delta(function_call={"name": "f", "arguments": ONE})], [F1]),
    "NUL and a lone surrogate": (
        [call("f", r'{"x": "a\u0000b\ud83d"}', index=0, id="a")],
        [("f", {"x": "ab\ufffd"})],
    ),
}


@pytest.mark.parametrize(("deltas", "expected"), DEVIATIONS.values(), ids=DEVIATIONS)
async def test_calls_are_put_together(gateway, connect, deltas, expected):
    gateway.will([*deltas, delta("stop"), DONE])

    message = summed([chunk async for chunk in connect().astream("Go", tools=TOOLS)])

    assert (calls_of(message), message.invalid_tool_calls) == (expected, [])
    assert len({call["id"] for call in message.tool_calls} - {None, ""}) == len(expected)
    assert message.response_metadata["finish_reason"] == "tool_calls"


@pytest.mark.parametrize(
    ("arguments", "finish_reason", "told"),
    [
        ('{"x": "rm -rf /tmp/cac', "tool_calls", "not one whole JSON object"),
        ('{"x": "rm -rf /tmp/cac', "length", "cut off by the token limit"),
        ("", "length", "cut off by the token limit"),
        (ONE + TWO, "tool_calls", "not one whole JSON object"),
        ("[1]", "tool_calls", "not one whole JSON object"),
        ('{"x": NaN}', "tool_calls", "not one whole JSON object"),
    ],
)
async def test_a_broken_call_never_runs(gateway, connect, arguments, finish_reason, told):
    deltas = [call("g", TWO, index=0, id="a"), call("f", arguments, index=1, id="b")]
    gateway.will([*deltas, delta(finish_reason), DONE])
    model = connect().bind_tools(TOOLS)

    streamed = message_chunk_to_message(summed([chunk async for chunk in model.astream("Go")]))

    for message in (streamed, await model.ainvoke("Go")):
        [broken] = message.invalid_tool_calls
        assert (message.type, calls_of(message)) == ("ai", [G2])
        assert (broken["name"], broken["id"]) == ("f", "b")
        assert told in broken["error"]


async def test_the_model_is_told_of_a_broken_call_and_tries_again(gateway, connect):
    gateway.will(
        [call("f", '{"x": "cu', index=0, id="a"), delta("tool_calls"), DONE],
        [call("f", ONE, index=0, id="a"), delta("tool_calls"), DONE],
    )
    model = connect().bind_tools(TOOLS)
    first = await model.ainvoke("Go")
    error = first.invalid_tool_calls[0]["error"]

    second = await model.ainvoke([HumanMessage("Go"), first, ToolMessage(error, tool_call_id="a")])

    *_, replayed, result = gateway.body["messages"]
    assert replayed["tool_calls"][0]["function"] == {"name": "f", "arguments": "{}"}
    assert result["content"] == error
    assert calls_of(second) == [F1]
    assert second.tool_calls[0]["id"] != "a"


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        (None, None),
        ("auto", None),
        ("none", "none"),
        ("any", "required"),
        ("g", {"type": "function", "function": {"name": "g"}}),
    ],
)
async def test_tool_choice(gateway, connect, choice, sent):
    await connect().bind_tools(TOOLS, tool_choice=choice).ainvoke("Go")

    assert (gateway.body["tools"], gateway.body.get("tool_choice")) == (TOOLS, sent)


async def test_a_call_made_despite_tool_choice_none_is_dropped(gateway, connect):
    gateway.will([call("f", ONE, index=0, id="a"), *says("Done.", finish_reason="tool_calls")])

    message = await connect().ainvoke("Go", tools=TOOLS, tool_choice="none")

    assert (message.text, message.tool_calls) == ("Done.", [])
    assert message.response_metadata["finish_reason"] == "stop"


async def test_illegal_names_are_replaced_only_on_the_wire(gateway, connect):
    names = ["files.read", "files/read", "3d", "x" * 80, "поиск"]

    def calls_each(body):
        sent = [tool["function"]["name"] for tool in body["tools"]]
        return [*(call(name, ONE, id=name) for name in sent), delta("tool_calls"), DONE]

    gateway.will(calls_each)
    message = await connect().ainvoke("Go", tools=[tool(name) for name in names])

    assert [call["name"] for call in message.tool_calls] == names


async def test_gemini_gets_schemas_without_the_keywords_it_refuses(gateway, connect):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "additionalProperties": False,
        "$defs": {"size": {"type": "integer", "exclusiveMinimum": 0}},
        "properties": {
            "const": {"const": "a"},
            "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}},
        },
    }

    await connect(preset="gemini").ainvoke("Go", tools=[tool("f", schema)])

    assert gateway.body["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "const": {"type": "string", "enum": ["a"]},
            "sizes": {"type": "array", "items": {"type": "integer"}},
        },
    }
    assert "$schema" in schema
