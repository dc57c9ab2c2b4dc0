import re
from datetime import datetime
from zoneinfo import ZoneInfo

from agent.events import (
    Answered,
    Failed,
    TextAdded,
    TextReset,
    TokensUsed,
    ToolFinished,
    ToolStarted,
)
from agent.files.store import ConversationFiles
from agent.graph import mermaid
from agent.turn import Attachment
from bot.playground.gateway import Break, Call, Fail, Hold, Say
from gateway_client import GatewayChatModel
from tests.agent.chat import message

MULTIPLY = Call("calculator", {"expression": "15 * 7"})
BROKEN = Call("calculator", '{"expression": "15 *')
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)


async def test_a_question_is_answered_with_a_tool(chat, gateway):
    gateway.script(Call("calculator", MULTIPLY.arguments, text="Let me see."), "It is 105.")

    reply = await chat.ask("What is 15 * 7?")

    assert reply.ending == Answered("Let me see.\n\nIt is 105.")
    assert [event.label for event in reply.all(ToolStarted)] == ["Calculating 15 * 7"]
    assert [event.result for event in reply.all(ToolFinished)] == ["105"]
    assert len(reply.all(TokensUsed)) == 2
    assert gateway.requests[-1].tool_results == ["105"]


async def test_a_tool_turn_works_without_native_tools(chat, gateway):
    chat.model = GatewayChatModel(
        api_url=gateway.token_url, api_key=gateway.api_key, model="any", dialect="token"
    )
    gateway.script(MULTIPLY, "It is 105.")

    reply = await chat.ask("What is 15 * 7?")
    await chat.model.aclose()

    assert (reply.text, reply.outcomes) == ("It is 105.", [("calculator", "done")])


async def test_a_thread_is_remembered_and_kept_from_others(chat, gateway):
    await chat.ask("The launch is on Friday")
    await chat.ask("When is it?")
    await (await chat.elsewhere("another")).ask("When is it?")

    assert gateway.requests[1].questions == ["Ana: The launch is on Friday", "Ana: When is it?"]
    assert gateway.requests[2].questions == ["Ana: When is it?"]


async def test_earlier_messages_are_read_once_each(chat, gateway):
    earlier = [message("Disk is full", "Pager", role="bot"), message("On db-2", "Ben")]

    await chat.ask("What happened?", earlier=[*earlier, earlier[0]])
    await chat.ask("And now?", earlier=earlier)

    assert gateway.requests[-1].text.count("Pager (a bot): Disk is full") == 1
    assert gateway.requests[-1].text.count("Ben: On db-2") == 1


async def test_the_model_knows_who_asks_and_their_date(chat, gateway):
    zone = ZoneInfo("Pacific/Kiritimati")
    before = datetime.now(zone).date()

    await chat.ask("What day is it?", time_zone=zone.key)
    await chat.ask("And here?", time_zone="Nowhere/Known")

    system = gateway.requests[0].system
    assert "Ana is asking" in system and zone.key in system
    assert re.search(f"{before}|{datetime.now(zone).date()}", system)
    assert "time zone, UTC" in gateway.requests[1].system


async def test_the_step_limit_ends_in_an_honest_answer_and_survives_a_retry(chat, gateway):
    chat.configure(step_limit=2)
    gateway.script(MULTIPLY, Fail(400), MULTIPLY, Call("calculator", {}, text="So far, 105."))

    reply = await chat.run((await chat.ask("Keep calculating")).turn)

    assert gateway.requests[-1].body["tool_choice"] == "none"
    assert len(reply.outcomes) == 2
    assert reply.text.startswith("So far, 105.\n\n_I reached my step limit")


async def test_a_broken_call_never_runs_and_the_model_tries_again(chat, gateway):
    gateway.script(BROKEN, MULTIPLY, "It is 105.")

    reply = await chat.ask("What is 15 * 7?")

    assert "cut off" in gateway.requests[1].tool_results[0]
    assert reply.outcomes == [("calculator", "done")]


async def test_broken_calls_are_bounded(chat, gateway):
    gateway.respond = lambda request: BROKEN

    reply = await chat.ask("What is 15 * 7?")

    assert "malformed" in reply.ending.reason
    assert len(gateway.requests) == 3


async def test_a_cut_answer_says_so_outside_its_code_block(chat, gateway):
    gateway.script(Say("```python\nprint(", finish_reason="length"))

    reply = await chat.ask("Write a program")

    assert reply.text.startswith("```python\nprint(\n```\n\n_This answer was cut off")


async def test_an_empty_answer_is_a_failure_that_can_be_retried(chat, gateway):
    gateway.respond = lambda request: " "
    failed = await chat.ask("Hello")
    gateway.script("Hello.")

    assert isinstance(failed.ending, Failed)
    assert (await chat.run(failed.turn)).ending == Answered("Hello.")


async def test_a_broken_stream_restarts_without_doubling(chat, gateway):
    hold = Hold("It is", then=Break())
    gateway.script(Call("calculator", MULTIPLY.arguments, text="One moment."), hold, "It is 105.")

    events = []
    async for event in chat.agent.run(chat.turn("What is 15 * 7?")):
        events.append(event)
        if getattr(event, "text", "").startswith("\n\nIt"):
            hold.release()

    assert TextReset("One moment.") in events
    assert events[-1] == Answered("One moment.\n\nIt is 105.")


async def test_a_broken_stream_fails_where_text_cannot_be_taken_back(chat, gateway):
    gateway.script(hold := Hold("It is", then=Break()), "It is 105.")

    events = []
    async for event in chat.agent.run(chat.turn("What is 15 * 7?", can_reset=False)):
        events.append(event)
        hold.release()

    assert [type(event) for event in events if not isinstance(event, TextAdded)] == [Failed]


async def test_nul_and_lone_surrogates_break_nothing(chat, gateway):
    odd = "a\x00b\ud800c"
    gateway.script(Call("find_ticket", {"key": odd}), Call("remember", {"fact": odd}), odd)

    waiting = await chat.ask(message(odd), earlier=[message(odd)], checklist=[odd])
    reply = await chat.decide(waiting, True)

    assert reply.outcomes == [("find_ticket", "done"), ("remember", "done")]
    assert isinstance(reply.ending, Answered)


async def test_attachments_reach_the_model_and_images_stay_out_of_checkpoints(chat, gateway):
    files = [Attachment("plan.txt", b"Ship in May"), Attachment("dot.png", PNG)]

    await chat.ask(message("See these", attachments=files))
    for _ in range(3):
        await chat.ask("And?")

    assert "Ship in May" in gateway.requests[0].question
    shown = ["data:image/png;base64" in str(request.body) for request in gateway.requests]
    assert shown == [True, True, True, False]
    assert "can no longer see dot.png" in gateway.requests[-1].text
    assert await chat.tables_holding("iVBOR") == []


async def test_an_export_with_an_attached_images_name_does_not_take_its_place(chat, gateway):
    await chat.ask(message("See this", attachments=[Attachment("dot.png", PNG)]))
    await ConversationFiles(chat.database, chat.ownership).write("dot.png", b"export", "later")

    await chat.ask("And now?")

    first, second = (request.messages[1] for request in gateway.requests)
    assert first == second


def test_the_graph_is_drawn_without_a_database_or_model():
    assert {"tools --> assistant;", "checklist --> assistant;"} <= {
        line.strip() for line in mermaid().splitlines()
    }
