import asyncio

import psycopg
import pytest

from agent.database import OwnershipLost
from agent.events import (
    Answered,
    Failed,
    FileShared,
    TextAdded,
    TokensUsed,
    ToolFinished,
    ToolStarted,
)
from bot.playground.gateway import Call, Calls, Fail, Hold
from tests.waiting import eventually


def find(key):
    return Call("find_ticket", {"key": key})


async def test_a_retry_resumes_without_running_finished_tools_again(chat, gateway, tracker):
    gateway.script(Call("find_ticket", {"key": "T-1"}, text="Looking."), Fail(401), "It is open.")

    failed = await chat.ask("How is T-1?")
    await chat.tidy()
    reply = await chat.run(failed.turn)

    assert "refused my key" in failed.ending.reason
    assert reply.ending == Answered("Looking.\n\nIt is open.")
    assert reply.all(ToolFinished) == failed.all(ToolFinished)
    assert len(reply.all(TokensUsed)) == 2
    assert tracker.lookups == ["T-1"]
    assert gateway.requests[-1].questions == ["Ana: How is T-1?"]


async def test_a_finished_call_among_parallel_ones_is_not_run_again(chat, gateway, tracker):
    tracker.responding.clear()
    gateway.script(Calls(find("slow"), find("quick")), "Both are open.")
    turn = chat.turn("How are they?")

    await chat.cut_off(turn, lambda event: isinstance(event, ToolFinished))
    tracker.responding.set()
    reply = await (await chat.take_over()).run(turn)

    assert tracker.lookups == ["slow", "quick", "slow"]
    assert reply.outcomes == [("find_ticket", "done")] * 2
    assert gateway.requests[-1].tool_results == ["slow is open", "quick is open"]


async def test_a_finished_turn_is_repeated_without_the_model(chat, gateway):
    gateway.script(Call("write_file", {"path": "a.md", "content": "Hi"}), "Here it is.")
    first = await chat.ask("Write a file")
    await chat.ask("Thanks")

    again = await chat.run(first.turn)

    assert len(gateway.requests) == 3
    assert again.ending == first.ending
    assert again.all(FileShared | TokensUsed) == first.all(FileShared | TokensUsed)
    assert [(each.name, each.data) for each in again.all(FileShared)] == [("a.md", b"Hi")]


async def test_a_retry_after_other_turns_asks_again_at_the_end(chat, gateway):
    gateway.script(Fail(400), "Second.", "First.")
    failed = await chat.ask("One?")
    await chat.ask("Two?")

    reply = await chat.run(failed.turn)

    assert isinstance(failed.ending, Failed)
    assert reply.ending == Answered("First.")
    assert gateway.requests[-1].questions[-2:] == ["Ana: Two?", "Ana: One?"]


async def test_a_worker_that_lost_the_conversation_changes_nothing(chat, gateway, tracker):
    chat.configure(tools={"policy": {"create_ticket": "allow"}})
    hold = Hold(then=Call("create_ticket", {"title": "Stale"}, text="Stale words"))
    gateway.script(hold)
    stale = asyncio.create_task(chat.ask("File it"))
    await hold.reached()
    lapsed = chat.ownership

    await chat.take_over()
    hold.release()

    with pytest.raises(OwnershipLost):
        await stale
    with pytest.raises(OwnershipLost):
        await chat.agent.delete_conversation(lapsed)
    assert tracker.tickets == []
    assert await chat.tables_holding("Stale") == []
    assert await chat.tables_holding("File it") == ["checkpoint_blobs"]


async def test_ownership_lost_during_a_tool_is_not_a_tool_error(chat, gateway, tracker):
    tracker.responding.clear()
    gateway.script(find("slow"))
    stale = asyncio.create_task(chat.ask("How is it?"))
    await eventually(lambda: tracker.lookups)

    await chat.take_over()
    tracker.responding.set()

    with pytest.raises(OwnershipLost):
        await stale
    assert await chat.tables_holding("slow is open") == []


async def test_a_database_outage_is_left_to_the_worker(chat, gateway, tracker):
    tracker.errors.append(psycopg.OperationalError("the server closed the connection"))
    gateway.script(find("T-1"), "It is open.")
    turn = chat.turn("How is T-1?")

    with pytest.raises(psycopg.OperationalError):
        await chat.run(turn)

    assert (await chat.run(turn)).ending == Answered("It is open.")


async def test_stop_closes_the_stream_and_keeps_the_partial_answer(chat, gateway):
    gateway.script(Call("find_ticket", {"key": "T-1"}, text="Looking."), Hold("Once"))
    turn = chat.turn("Tell me a story")

    partial = await chat.cut_off(turn, lambda event: event == TextAdded("\n\nOnce"))
    await eventually(lambda: gateway.requests[-1].closed_early)
    await chat.agent.stopped(turn, partial.text)
    reply = await chat.ask("Never mind")

    assert reply.ending == Answered("Noted.")
    text = gateway.requests[-1].text
    assert (text.count("Looking."), text.count("Once"), text.count("was stopped")) == (1, 1, 1)


async def test_cancelling_the_consumer_closes_the_stream(chat, gateway):
    gateway.script(hold := Hold())
    asking = asyncio.create_task(chat.ask("Tell me a story"))
    await hold.reached()

    asking.cancel()

    await eventually(lambda: gateway.requests[-1].closed_early)
    with pytest.raises(asyncio.CancelledError):
        await asking


async def test_a_turn_stopped_before_it_began_is_recorded(chat, gateway):
    await chat.agent.stopped(chat.turn("Tell me a story"), "")

    await chat.ask("Never mind")

    assert gateway.requests[-1].questions == ["Ana: Tell me a story", "Ana: Never mind"]


async def test_calls_that_were_cut_off_get_truthful_results(chat, gateway, tracker):
    chat.configure(tools={"policy": {"create_ticket": "allow"}})
    tracker.responding.clear()
    gateway.script(Calls(Call("create_ticket", {"title": "Bug"}), find("slow"), find("quick")))
    turn = chat.turn("Do three things")
    awaited = {(ToolStarted, "create_ticket"), (ToolFinished, "find_ticket")}

    def both_have_happened(event):
        awaited.discard((type(event), getattr(event, "name", "")))
        return not awaited

    await chat.cut_off(turn, both_have_happened)
    await chat.ask("What happened?")

    write, slow, quick = [
        m["content"] for m in gateway.requests[-1].messages if m["role"] == "tool"
    ]
    assert "may or may not have taken effect" in write
    assert slow.startswith("No result")
    assert quick == "quick is open"
