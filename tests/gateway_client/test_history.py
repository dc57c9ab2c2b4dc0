import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from tests.gateway_client.server import failure
from tests.gateway_client.streams import TOOLS, says, token_says

PICTURE = HumanMessage(
    [
        {"type": "text", "text": "What is this?"},
        {"type": "image", "base64": "cGljdHVyZQ==", "mime_type": "image/png"},
    ]
)
NOTE = "What is this?\n\n[An image is attached, but you cannot see it.]"


def calling(*ids, text=""):
    return AIMessage(text, tool_calls=[{"name": "a.b", "args": {}, "id": id} for id in ids])


def sent(gateway):
    return [(message["role"], message["content"]) for message in gateway.body["messages"]]


async def test_there_is_one_system_prompt_and_no_empty_turn(gateway, connect):
    await connect().ainvoke(
        [
            *(SystemMessage("Be kind."), SystemMessage("Be brief."), AIMessage("Hello.")),
            *(HumanMessage(" "), AIMessage(""), HumanMessage("Hi"), SystemMessage("Finish now.")),
        ]
    )

    assert sent(gateway) == [
        ("system", "Be kind.\n\nBe brief."),
        ("user", "(The conversation continues.)"),
        ("assistant", "Hello."),
        ("user", "Hi"),
        ("user", "Finish now."),
    ]


async def test_each_call_is_followed_by_one_result(gateway, connect):
    await connect().ainvoke(
        [
            *(HumanMessage("Go"), ToolMessage("stray", tool_call_id="z"), calling("a", "b", "c")),
            *(ToolMessage("", tool_call_id="c"), HumanMessage("Well?")),
            ToolMessage([{"type": "text", "text": "late"}], tool_call_id="a"),
        ]
    )

    assert sent(gateway)[2:] == [
        ("assistant", None),
        ("tool", "late"),
        ("tool", "No result was recorded for this call, so its outcome is unknown."),
        ("tool", "(no output)"),
        ("user", "Well?"),
    ]
    assert gateway.body["tool_choice"] == "none"


texts = st.sampled_from(["", " \n", "\0", "words", "\ud83d"])
ids = st.sampled_from("abc")
messages = st.one_of(
    *(st.builds(kind, texts) for kind in (SystemMessage, HumanMessage, AIMessage)),
    st.builds(ToolMessage, texts, tool_call_id=ids),
    st.builds(lambda ids, text: calling(*ids, text=text), st.lists(ids, max_size=3), texts),
    ids.map(lambda id: AIMessage("", invalid_tool_calls=[{"name": "f", "args": "{", "id": id}])),
)


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(st.lists(messages, max_size=8), st.sampled_from([None, TOOLS]), st.booleans())
def test_any_history_is_accepted(connect, history, tools, text_tool_calls):
    assert connect(text_tool_calls=text_tool_calls).invoke(history, tools=tools).text == "Hello"


async def test_images_go_to_models_that_take_them(gateway, connect):
    await connect().ainvoke([PICTURE])

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cGljdHVyZQ=="}}
    assert sent(gateway)[1] == ("user", [PICTURE.content[0], image])


@pytest.mark.parametrize(
    ("options", "responses"),
    [
        ({"images": False}, [says("?")]),
        ({"dialect": "token"}, [token_says("?")]),
        ({}, [failure(400, "image_url is only supported by certain models."), says("?")]),
        ({}, [failure(404, "No endpoints found that support image input"), says("?")]),
    ],
)
async def test_other_models_get_a_note(gateway, connect, options, responses):
    gateway.will(*responses)

    await connect(**options).ainvoke([PICTURE])

    assert sent(gateway)[1] == ("user", NOTE)


async def test_an_outage_does_not_cost_the_image(gateway, connect):
    busy = failure(503, "Provisioned capacity of llama-vision exceeded", {"Retry-After": "0"})
    gateway.will(busy, says("A cat."))

    await connect().ainvoke([PICTURE])

    assert sent(gateway)[1][1][1]["type"] == "image_url"
