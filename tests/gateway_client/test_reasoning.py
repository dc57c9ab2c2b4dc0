import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.gateway_client.streams import DONE, TOOLS, call, delta, says

CALL = call("f", "{}", index=0, id="a")
SIGNATURE = {"google": {"thought_signature": "sig"}}


def detail(**fields):
    return {"type": "reasoning.text", "index": 0, **fields}


def thinking(text, **fields):
    return {"type": "thinking", "thinking": text, **fields}


async def replayed(gateway, model, deltas):
    gateway.will([*deltas, delta("tool_calls"), DONE], says("Done."))
    request = await model.ainvoke("Go", tools=TOOLS)
    result = ToolMessage("ok", tool_call_id=request.tool_calls[0]["id"])
    await model.ainvoke([HumanMessage("Go"), request, result], tools=TOOLS)
    assert request.text == ""
    return gateway.body["messages"][2]


@pytest.mark.parametrize(
    ("field", "pieces", "whole"),
    [
        ("reasoning_content", ["Hm", "m."], "Hmm."),
        ("reasoning", ["Hm", "m."], None),
        (
            "reasoning_details",
            [[detail(text="Hm")], [detail(text="m.")], [detail(signature="s")], [{"data": "x"}]],
            [detail(text="Hmm.", signature="s"), {"data": "x"}],
        ),
        (
            "thinking_blocks",
            [[thinking("Hm")], [thinking("m.")], [thinking("", signature="s")], [thinking("So")]],
            [thinking("Hmm.", signature="s"), thinking("So")],
        ),
        (
            "content_blocks",
            [
                [{"delta": piece}]
                for piece in ({"thinking": "Hm"}, {"signature": "s"}, {"text": ""})
            ],
            [thinking("Hm", signature="s")],
        ),
    ],
)
async def test_reasoning_goes_back_beside_its_calls(gateway, connect, field, pieces, whole):
    deltas = [*(delta(**{field: piece}) for piece in pieces), CALL]

    assert (await replayed(gateway, connect(), deltas)).get(field) == whole


async def test_gemini_signatures_go_back_on_their_call(gateway, connect):
    long_id = "call_1__thought__" + "s" * 200
    deltas = [call("f", "{}", id=long_id), delta(tool_calls=[{"extra_content": SIGNATURE}])]

    [sent] = (await replayed(gateway, connect(), deltas))["tool_calls"]

    assert (sent["id"], sent["extra_content"]) == (long_id, SIGNATURE)


async def test_reasoning_before_a_plain_answer_is_not_kept(gateway, connect):
    gateway.will([delta(reasoning_content="Hmm."), *says("Yes.")])

    message = await connect().ainvoke("Well?")

    assert (message.content, message.additional_kwargs) == ("Yes.", {})


async def test_deepseek_gets_the_field_on_every_assistant_turn(gateway, connect):
    await connect(preset="deepseek").ainvoke([HumanMessage("A"), AIMessage("B"), HumanMessage("C")])

    assert gateway.body["messages"][2]["reasoning_content"] == ""


@pytest.mark.parametrize(
    ("written", "finish_reason", "closing_tag_only", "shown"),
    [
        ("<think>Hmm.</think>\n\nYes.", "stop", False, "Yes."),
        ("<thought>Hmm.</thought>Yes.", "stop", False, "Yes."),
        ("<think>Hmm, and", "length", False, ""),
        ("End it with </think>.", "stop", False, "End it with </think>."),
        ("<th", "stop", False, "<th"),
        ("Hmm.</think>Yes.", "stop", True, "Yes."),
        ("<think>Hmm.</think>Yes.", "stop", True, "Yes."),
        ("Yes.", "stop", True, "Yes."),
        ("Hmm, and", "length", True, ""),
    ],
)
async def test_reasoning_in_the_text_is_hidden(
    gateway, connect, written, finish_reason, closing_tag_only, shown
):
    gateway.will(says(written, finish_reason=finish_reason))

    message = await connect(reasoning_closing_tag_only=closing_tag_only).ainvoke("Well?")

    assert message.text == shown
