"""However the bytes or the tokens are divided, the message is the same."""

import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_client import _exchange
from tests.gateway_client.streams import (
    DONE,
    TOOLS,
    call,
    calls_of,
    delta,
    model_reading,
    says,
    token_says,
    usage,
)
from tests.gateway_client.written import ANSWERS, CALLS

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)
words = st.text(st.sampled_from('ab \n\r"\\{}é語😀\u2028\u2029\x85\ufeff'), max_size=8)


@pytest.fixture(autouse=True, scope="module")
def no_joining():
    """Joined text would hide most splits from the filters."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_exchange, "TEXT_INTERVAL", 0)
        yield


def splits(whole):
    cuts = st.sets(st.integers(0, len(whole)), max_size=30) | st.just(range(len(whole)))
    return cuts.map(lambda cuts: [whole[a:b] for a, b in pairwise(sorted({0, *cuts, len(whole)}))])


def message_from(reads, **options):
    return asyncio.run(model_reading(reads, **options).ainvoke("Go", tools=TOOLS))


@quick
@given(
    st.data(),
    st.lists(words, max_size=3),
    words,
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([b"", b"\xef\xbb\xbf", b": ping\n\n"]),
)
def test_any_split_of_the_bytes(data, pieces, argument, newline, opening):
    arguments = json.dumps({"x": argument}, ensure_ascii=False)
    events = [
        opening,
        *(delta(content=piece) for piece in ["A", *pieces]),
        b'data: {"choices":\ndata: [{"delta": {"content": "Z"}}]}\n\n',
        call("f", arguments[:5], index=0, id="a"),
        call(None, arguments[5:], index=0),
        *(delta("tool_calls"), usage(5, 7), DONE),
    ]

    message = message_from(data.draw(splits(b"".join(events).replace(b"\n", newline))))

    assert message.text == f"A{''.join(pieces)}Z"
    assert calls_of(message) == [("f", {"x": argument})]
    assert message.usage_metadata["total_tokens"] == 12


@quick
@given(st.data(), words)
def test_any_split_of_a_plain_json_reply(data, text):
    reply = {"choices": [{"message": {"content": f"A{text}"}}]}
    body = json.dumps(reply, indent=1, ensure_ascii=False).encode("utf-8-sig")

    assert message_from(data.draw(splits(body))).text == f"A{text}"


@quick
@given(st.data(), st.sampled_from([*(written for written, _, _ in CALLS.values()), *ANSWERS]))
def test_any_split_of_written_calls_and_answers(data, written):
    whole = message_from(token_says(written), dialect="token")

    split = message_from(token_says(*data.draw(splits(written))), dialect="token")

    assert (split.text, calls_of(split)) == (whole.text, calls_of(whole))


@quick
@given(st.data(), words, st.booleans())
def test_any_split_of_reasoning(data, thought, closing_tag_only):
    opening = "" if closing_tag_only else "\n<think>"
    written = f"{opening}{thought}</think>\n\nUse <think>x</think> \ud83d\ude00"

    reads = says(*data.draw(splits(written)))

    message = message_from(reads, reasoning_closing_tag_only=closing_tag_only)
    assert message.text == "Use <think>x</think> 😀"
