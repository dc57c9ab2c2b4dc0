"""The scripted gateway, as seen by OpenAI's own client."""

import json

import httpx
import openai
import pytest

from bot.playground.gateway import Break, Call, Calls, Fail, Hold, Say, ScriptedGateway
from tests.waiting import eventually

HELLO = {"role": "user", "content": "Hello"}
FUNCTION = {"name": "f", "arguments": "{}"}
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "done"}
DESIGN = 'NAME: "Card Demo"\nNODES:\n[FRAME] "Card" #1:2\n  [TEXT] #1:3 fills=[] text="Team plan"'


@pytest.fixture
async def gateway():
    async with ScriptedGateway(tokens_per_second=None) as gateway:
        yield gateway


@pytest.fixture
async def chat(gateway):
    async with openai.AsyncOpenAI(base_url=gateway.url, api_key=gateway.api_key) as client:
        yield client.with_options(max_retries=0).chat.completions


def offer(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


async def test_text_streams_word_by_word_and_ends_with_usage(gateway, chat):
    gateway.script(Say("one two three", tokens_per_second=500, finish_reason="length"))
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *words, finish, usage = [
        c async for c in await chat.create(model="m", messages=[HELLO], **options)
    ]
    assert [chunk.choices[0].delta.content for chunk in words] == ["one", " two", " three"]
    assert (finish.choices[0].finish_reason, usage.usage.completion_tokens) == ("length", 3)
    assert not gateway.requests[0].closed_early


async def test_parallel_calls_are_the_same_streamed_or_whole(gateway, chat):
    gateway.respond = lambda _: Calls(Call("f", {"x": "a b"}), Call("g"), text="Looking.")
    async with chat.stream(model="m", messages=[HELLO]) as stream:
        streamed = await stream.get_final_completion()
    for completion in (streamed, await chat.create(model="m", messages=[HELLO])):
        message = completion.choices[0].message
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls]
        assert (message.content, calls) == ("Looking.", [("f", '{"x": "a b"}'), ("g", "{}")])


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"messages": [HELLO, CALL, HELLO]}, "has no result"),
        ({"messages": [HELLO, CALL]}, "has no result"),
        ({"messages": [HELLO, CALL, RESULT, RESULT]}, "answers no open call"),
        ({"messages": [HELLO, {"role": "assistant", "content": " "}, HELLO]}, "is empty"),
        ({"messages": [HELLO], "tools": offer("figma.get")}, "not a legal name"),
    ],
)
async def test_a_bad_history_is_refused(chat, fields, rule):
    with pytest.raises(openai.BadRequestError, match=rule):
        await chat.create(model="m", **fields)


async def test_failures(gateway, chat):
    with pytest.raises(openai.AuthenticationError):
        await chat.create(model="m", messages=[HELLO], extra_headers={"Authorization": "Bearer x"})
    gateway.script(Fail(429), Break("Half", error="overloaded"))
    with pytest.raises(openai.RateLimitError):
        await chat.create(model="m", messages=[HELLO])
    stream = await chat.create(model="m", messages=[HELLO], stream=True)
    assert (await anext(stream)).choices[0].delta.content == "Half"
    with pytest.raises(openai.APIError, match="overloaded"):
        await anext(stream)


async def test_a_held_stream_goes_on_or_notices_the_client_leave(gateway, chat):
    hold = Hold("Half", then=" done")
    gateway.respond = lambda _: hold
    abandoned, kept = [await chat.create(model="m", messages=[HELLO], stream=True) for _ in "12"]
    await abandoned.close()
    await eventually(lambda: gateway.requests[0].closed_early)
    hold.release()
    assert "".join([chunk.choices[0].delta.content or "" async for chunk in kept]) == "Half done"


async def test_the_token_dialect_carries_calls_in_text(gateway):
    gateway.script(Call("f", {"x": 1}))
    result = {"role": "user", "content": "Tool Result [a]:\n105"}
    body = {"messages": [HELLO, result], "parameters": {}, "threadId": "t"}
    async with httpx.AsyncClient() as http:
        assert (await http.post(gateway.token_url, json=body)).status_code == 401
        reply = await http.post(gateway.token_url, json=body, headers={"token": gateway.api_key})
    *texts, usage, done = [
        event.removeprefix("data: ") for event in reply.text.strip().split("\n\n")
    ]
    text = "".join(json.loads(event)["text"] for event in texts)
    assert text == '\n```json\n{"tool_name": "f", "tool_input": {"x": 1}}\n```'
    assert (json.loads(usage)["type"], done) == ("usage", "[DONE]")
    assert (gateway.requests[0].question, gateway.requests[0].tool_results) == ("Hello", ["105"])


async def converse(chat, question, results):
    """Play the agent: answer each call from `results`, until there is an answer."""
    messages, calls = [{"role": "user", "content": f"Alice: {question}"}], []
    while True:
        completion = await chat.create(model="m", messages=messages, tools=offer(*results))
        message = completion.choices[0].message
        if not message.tool_calls:
            return calls, message.content
        [call] = message.tool_calls
        calls.append(json.loads(call.function.arguments))
        result = {"role": "tool", "tool_call_id": call.id, "content": results[call.function.name]}
        messages += [message.to_dict(), result]


@pytest.mark.parametrize(
    ("question", "results", "first_call", "answer"),
    [
        ("What is 15 * 7?", {"calculator": "105"}, {"expression": "15 * 7"}, "**105**"),
        ("Remember that I like tea.", {"remember": "Noted."}, {"fact": "I like tea"}, "Noted."),
        (
            "See https://www.figma.com/design/Key1/Card?node-id=1-2",
            {"figma_get_figma_data": DESIGN},
            {"fileKey": "Key1", "nodeId": "1:2"},
            "**Card Demo**, with these layers:\n\n- **Card** (frame)\n  - **Team plan** (text)\n",
        ),
        (
            "Make a Jira ticket",
            {"jira_create_issue": "{}\nLink: http://jira.test/browse/DEMO-7"},
            {"project_key": "DEMO"},
            "[DEMO-7](http://jira.test/browse/DEMO-7)",
        ),
        ("Write a file", {"write_file": "Done", "read_file": "Hi"}, {"path": "notes.md"}, "> Hi"),
        (
            "Run a checklist",
            {"set_checklist": "ok", "calculator": "96", "complete_checklist_item": "ok"},
            {"items": ["Count the seats", "Price the tickets"]},
            "**96**",
        ),
        (
            "How do I deploy on 2027-01-02?",
            {"search_docs": "- [1] Deploying: Use the Procfile."},
            {"query": "How do I deploy on 2027-01-02?"},
            "[1]\n> Use the Procfile.",
        ),
        (
            "Which ports?",
            {"search_docs": "- [1] Ports: | A | B | | --- | --- | | | 80 | See [TLS](tls.md)."},
            {"query": "Which ports?"},
            "> | A | B |\n> | --- | --- |\n> | | 80 |\n> \n> See TLS.",
        ),
    ],
)
async def test_the_rules_drive_the_tools_on_offer(chat, question, results, first_call, answer):
    calls, text = await converse(chat, question, results)
    assert first_call.items() <= calls[0].items()
    assert answer in text


async def test_the_rules_say_when_a_tool_is_missing(chat):
    calls, text = await converse(chat, "1 + 1", {"f": ""})
    assert calls == []
    assert text.startswith("I have no `calculator` tool here.")


async def test_the_scripted_failure_succeeds_the_second_time(chat):
    with pytest.raises(openai.BadRequestError):
        await converse(chat, "Fail once", {"f": ""})
    assert "That worked" in (await converse(chat, "Fail once", {"f": ""}))[1]
