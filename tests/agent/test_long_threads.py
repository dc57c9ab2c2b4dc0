import asyncio
import re

import pytest

from agent.events import Answered, ApprovalNeeded
from agent.tool import tool
from agent.turn import Attachment
from bot.playground.gateway import Call, Calls, Fail, Hold
from tests.agent.chat import message

TOO_LONG = Fail(400, "maximum context length exceeded", code="context_length_exceeded")
PADDING = " and so on" * 20


def topics(text):
    return list(dict.fromkeys(re.findall(r"topic\d+x", text)))


def summarising(request):
    """A summary names each topic that it was given."""
    return "Noted." if request.tool_names else f"Summary of {' '.join(topics(request.text))}"


@pytest.fixture
def chat(chat, gateway):
    chat.configure(history_tokens=600)
    gateway.respond = summarising
    return chat


async def talk(chat, turns, tidy=True):
    questions = [message(f"topic{n}x{PADDING}", "Ben" if n % 2 else "Ana") for n in range(turns)]
    for question in questions:
        await chat.ask(question)
        if tidy:
            await chat.tidy()
    return questions


async def test_older_turns_fold_after_the_answer_and_recent_ones_stay(chat, gateway):
    await talk(chat, 2)
    assert await chat.tidy() is None
    questions = await talk(chat, 10, tidy=False)
    assert len(gateway.requests) == 12

    usage = await chat.tidy()
    await chat.ask("So?", earlier=questions)

    request = gateway.requests[-1]
    assert usage.input > 0
    assert "Summary of topic0x" in request.system
    assert f"Ben: topic9x{PADDING}" in request.questions
    assert "topic0x" not in "".join(request.questions)
    assert len(topics(request.text)) == 10


async def test_a_500_turn_thread_has_a_bounded_prompt_and_state(chat, gateway):
    gateway.respond = lambda request: "Noted."

    await talk(chat, 500)

    assert max(len(request.text) for request in gateway.requests) < 5000
    assert await chat.database.value("SELECT sum(length(blob)) FROM checkpoint_blobs") < 5000


async def test_a_60_turn_thread_is_stored_in_under_four_times_its_text(chat, gateway):
    chat.configure()
    said = 0
    for number in range(60):
        gateway.script(Call("calculator", {"expression": f"{number} * 7"}), PADDING * 2)
        reply = await chat.ask(f"What is {number} * 7?")
        said += len(reply.turn.question.text) + len(reply.text)
        await chat.tidy()

    stored = await chat.database.value(
        """SELECT (SELECT sum(length(blob)) FROM checkpoint_blobs)
            + (SELECT sum(length(t::text)) FROM checkpoints t)
            + (SELECT coalesce(sum(length(t::text)), 0) FROM checkpoint_writes t)
            + (SELECT coalesce(sum(length(t::text)), 0) FROM folded_exchanges t)
            + (SELECT sum(length(t::text)) FROM ledger t)"""
    )
    assert stored < 4 * said


async def test_first_contact_with_a_huge_thread_is_bounded_and_catches_up(chat, gateway):
    earlier = [message(f"topic{n}x{PADDING}") for n in range(100)]

    await chat.ask("What is this about?", earlier=earlier)
    await chat.tidy()
    await chat.ask("And the middle?")

    first = gateway.requests[0]
    assert len(first.text) < 9000 and "left out" in first.system
    assert {"topic0x", "topic99x"} <= set(topics(first.text))
    assert len(topics(gateway.requests[-1].text)) == 100


async def test_an_overflow_compacts_and_retries(chat, gateway):
    chat.configure()
    await talk(chat, 30)
    gateway.respond = lambda request: TOO_LONG if len(request.text) > 3000 else summarising(request)

    reply = await chat.ask("So?")

    assert reply.ending == Answered("Noted.")
    assert len(topics(gateway.requests[-1].text)) == 30


async def test_large_results_give_way_before_anything_that_was_said(chat, gateway):
    @tool(doing="Fetching", done="Fetched")
    async def fetch() -> str:
        """Fetch."""
        return "data " * 2000

    chat.tools.append(fetch)
    gateway.script(Calls(*[Call("fetch")] * 4))
    gateway.respond = lambda request: TOO_LONG if len(request.text) > 9000 else "It is blue."

    reply = await chat.ask("What colour is it?")
    await chat.ask("Why?")

    assert reply.ending == Answered("It is blue.")
    assert "It is blue." in gateway.requests[-1].text


async def test_a_question_that_can_never_fit_fails_plainly(chat, gateway):
    gateway.respond = lambda request: TOO_LONG

    reply = await chat.ask("word " * 2000)

    assert "more than the model can read" in reply.ending.reason
    assert len(gateway.requests) < 8


async def test_a_failed_or_cancelled_tidy_loses_nothing(chat, gateway, tracker):
    await talk(chat, 10, tidy=False)
    gateway.script(Call("create_ticket", {"title": "Bug"}), Fail(400), hold := Hold())
    waiting = await chat.ask("File it")
    assert isinstance(waiting.ending, ApprovalNeeded)

    assert await chat.tidy() is None
    tidying = asyncio.create_task(chat.tidy())
    await hold.reached()
    tidying.cancel()
    await asyncio.wait([tidying])
    assert await chat.tidy()
    await chat.decide(waiting, True)

    assert tracker.tickets == ["Bug"]
    assert len(topics(gateway.requests[-1].text)) == 10


async def test_erasing_a_question_removes_all_that_came_of_it(chat, gateway):
    aside = message("An aside", "Ben")
    gateway.script(
        Calls(
            Call("write_file", {"path": "a.md", "content": "hunter2"}),
            Call("find_ticket", {"key": "hunter2"}),
        ),
        "You said hunter2.",
    )
    question = message("It is hunter2", attachments=[Attachment("b.txt", b"hunter2")])
    await chat.ask(question, earlier=[aside])
    holders = await chat.tables_holding("hunter2")

    await chat.erase(question)

    assert holders == ["checkpoint_blobs", "conversation_files", "ledger"]
    assert await chat.tables_holding("hunter2") == []
    assert (await chat.ask("Hello")).ending == Answered("Noted.")
    assert "An aside" in gateway.requests[-1].text


async def test_erasing_another_message_leaves_a_waiting_turn_resumable(chat, gateway, tracker):
    aside = message("hunter2", "Ben")
    gateway.script(Call("create_ticket", {"title": "Bug"}))
    waiting = await chat.ask("File it", earlier=[aside])

    await chat.erase(aside)
    await chat.decide(waiting, True)

    assert tracker.tickets == ["Bug"]
    assert await chat.tables_holding("hunter2") == []


@pytest.mark.parametrize("gateway_is_up", [True, False])
async def test_erasing_a_folded_message_rebuilds_the_summary(chat, gateway, gateway_is_up):
    questions = await talk(chat, 12)
    gateway.respond = summarising if gateway_is_up else lambda request: Fail(401)

    await chat.erase(questions[1])
    assert await chat.tables_holding("topic1x") == []
    gateway.respond = summarising
    await chat.ask("So?")

    assert set(topics(gateway.requests[-1].text)) == {f"topic{n}x" for n in range(12) if n != 1}


async def test_a_persons_messages_are_found_folded_or_not(chat):
    questions = await talk(chat, 12)

    found = await chat.agent.messages_by("thread", "ben")

    assert found == [question.id for question in questions[1::2]]


async def test_deleting_a_conversation_leaves_nothing_of_it(chat, gateway):
    await talk(chat, 12)
    gateway.script(Call("write_file", {"path": "topic.md", "content": "topic"}))
    await chat.ask("Write it down")

    await chat.agent.delete_conversation(chat.ownership)

    assert await chat.tables_holding("topic") == []
