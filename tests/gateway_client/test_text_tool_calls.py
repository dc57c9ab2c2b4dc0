import json
import threading

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from tests.gateway_client.streams import TOOLS, calls_of, says, summed, token_says
from tests.gateway_client.written import ANSWERS, CALL, CALLS, fenced


@pytest.mark.parametrize(("written", "shown", "calls"), CALLS.values(), ids=CALLS)
async def test_a_written_call_is_found_and_not_shown(gateway, connect, written, shown, calls):
    gateway.will(token_says(written))

    message = await connect(dialect="token").ainvoke("Go", tools=TOOLS)

    assert (message.text.strip(), calls_of(message)) == (shown, calls)
    assert message.response_metadata["finish_reason"] == "tool_calls"


@pytest.mark.parametrize("answer", ANSWERS)
async def test_an_answer_that_contains_json_stays_an_answer(gateway, connect, answer):
    gateway.will(token_says(answer))

    message = await connect(dialect="token").ainvoke("Go", tools=TOOLS)

    assert (message.text, message.tool_calls, message.invalid_tool_calls) == (answer, [], [])


@pytest.mark.parametrize(
    ("written", "tokens", "told"),
    [
        ('```json\n{"tool_name": "f", "tool_input": {"x": "cu', 8000, "token limit"),
        ('```json\n{"tool_na', 8000, "token limit"),
        (fenced('{"tool_name": "f", "tool_input": {"x": 1,}}'), 7, "not one whole JSON"),
        ("{'tool_name': 'f', 'tool_input': {}}", 7, "not one whole JSON"),
        (fenced('{"tool_name": "f", "tool_input": [1]}'), 7, "not one whole JSON"),
        (fenced('{"tool_name": "shell", "tool_input": {}}'), 7, "no tool of that name"),
    ],
)
async def test_a_bad_call_is_neither_run_nor_shown(gateway, connect, written, tokens, told):
    gateway.will(token_says(written, written=tokens))

    message = await connect(dialect="token").ainvoke("Go", tools=TOOLS)

    assert (message.text, message.tool_calls) == ("", [])
    assert told in message.invalid_tool_calls[0]["error"]


async def test_words_before_a_call_stream_while_the_call_is_held(gateway, connect):
    go_on = threading.Event()
    first, *rest = token_says('Let me see.\n```json\n{"tool_', fenced(CALL)[15:])
    gateway.will([first, go_on, *rest])
    stream = connect(dialect="token").astream("Go", tools=TOOLS)

    opening = await anext(stream)
    go_on.set()
    message = summed([opening, *[chunk async for chunk in stream]])

    assert opening.text == message.text == "Let me see.\n"
    assert calls_of(message) == [("f", {"x": "1"})]


@pytest.mark.parametrize(
    ("options", "speak"), [({"dialect": "token"}, token_says), ({"text_tool_calls": True}, says)]
)
async def test_a_tool_turn_keeps_the_call_in_the_history(gateway, connect, options, speak):
    gateway.will(speak(fenced(CALL)), speak("It is 105."))
    model = connect(**options).bind_tools(TOOLS)
    request = await model.ainvoke("Go")
    call_id = request.tool_calls[0]["id"]

    answer = await model.ainvoke(
        [HumanMessage("Go"), request, ToolMessage("105", tool_call_id=call_id)]
    )

    system, _, own_call, result = gateway.body["messages"]
    assert "tools" not in gateway.body
    assert json.dumps(TOOLS[1]["function"]) in system["content"]
    assert own_call == {
        "role": "assistant",
        "content": fenced(json.dumps(json.loads(CALL) | {"id": call_id})),
    }
    assert result == {"role": "user", "content": f"Tool Result [{call_id}]:\n105"}
    assert answer.text == "It is 105."


async def test_with_tool_choice_none_no_tool_is_offered_run_or_shown(gateway, connect):
    gateway.will(token_says(f"That is all.\n{fenced(CALL)}"))

    message = await connect(dialect="token").ainvoke("Go", tools=TOOLS, tool_choice="none")

    assert "tool_name" not in gateway.body["messages"][0]["content"]
    assert (message.text, message.tool_calls) == ("That is all.\n", [])


async def test_a_model_with_native_tools_may_write_whatever_json_it_likes(gateway, connect):
    gateway.will(says(fenced(CALL)))

    message = await connect().ainvoke("Go", tools=TOOLS)

    assert (message.text, message.tool_calls) == (fenced(CALL), [])
