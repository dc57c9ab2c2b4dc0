import asyncio
from dataclasses import replace

import pytest

from agent.events import Answered, ApprovalNeeded, ToolStarted
from agent.tool import OutcomeUnknown, ToolError
from bot.playground.gateway import Call, Calls, Fail
from tests.waiting import eventually

FILE_BUG = Call("create_ticket", {"title": "Bug"})
ALLOW = {"policy": {"create_ticket": "allow"}}


async def test_a_write_waits_for_a_yes_and_happens_once(chat, gateway, tracker):
    gateway.script(FILE_BUG, "Filed as T-1.")

    waiting = await chat.ask("File a bug")
    await chat.tidy()
    still_waiting = await chat.run(waiting.turn)
    assert (tracker.tickets, waiting.all(ToolStarted)) == ([], [])
    reply = await chat.decide(waiting, True)
    await chat.run(reply.turn)

    expected = ApprovalNeeded(waiting.ending.id, "create_ticket", {"title": "Bug"}, "Filing Bug")
    assert waiting.ending == still_waiting.ending == expected
    assert reply.ending == Answered("Filed as T-1.")
    assert tracker.tickets == ["Bug"]


async def test_writes_are_asked_about_one_at_a_time_while_reads_go_ahead(chat, gateway, tracker):
    second = Call("create_ticket", {"title": "Chore"})
    gateway.script(Calls(FILE_BUG, second, Call("find_ticket", {"key": "T-0"})))

    first = await chat.ask("File both")
    other = await chat.decide(first, False)
    reply = await chat.decide(other, True)

    assert first.outcomes == [("find_ticket", "done")]
    assert [each.ending.arguments["title"] for each in (first, other)] == ["Bug", "Chore"]
    assert (tracker.tickets, tracker.lookups) == (["Chore"], ["T-0"])
    assert ("create_ticket", "denied") in reply.outcomes
    assert "denied" in gateway.requests[-1].tool_results[0]


async def test_a_yes_does_not_carry_over_to_a_later_call_or_attempt(chat, gateway, tracker):
    gateway.script(FILE_BUG, FILE_BUG, Fail(400), "Hello.", FILE_BUG)

    second = await chat.decide(await chat.ask("File a bug"), True)
    failed = await chat.decide(second, True)
    await chat.ask("Hello")
    retried = await chat.run(failed.turn)

    assert isinstance(retried.ending, ApprovalNeeded)
    assert len(tracker.tickets) == 2


async def test_a_write_is_refused_where_nobody_can_be_asked(chat, gateway, tracker):
    gateway.script(FILE_BUG)

    reply = await chat.ask("File a bug", can_approve=False)

    assert (reply.outcomes, tracker.tickets) == ([("create_ticket", "denied")], [])
    assert "nobody can be asked" in gateway.requests[-1].tool_results[0]


async def test_a_withdrawn_request_never_runs(chat, gateway, tracker):
    gateway.script(FILE_BUG)
    waiting = await chat.ask("File a bug")

    await chat.agent.stopped(waiting.turn, waiting.text)
    await chat.ask("Forget it")
    await chat.decide(waiting, True)

    assert tracker.tickets == []
    assert "before this call was approved" in gateway.requests[1].text


@pytest.mark.parametrize("repeat", [True, False])
async def test_after_a_crash_during_a_write_a_person_decides(chat, gateway, tracker, repeat):
    gateway.script(FILE_BUG)
    waiting = await chat.ask("File a bug")
    tracker.responding.clear()
    crashing = asyncio.create_task(chat.decide(waiting, True))
    await eventually(lambda: tracker.tickets)
    crashing.cancel()
    await asyncio.wait([crashing])
    tracker.responding.set()

    unsure = await (await chat.take_over()).decide(waiting, True)
    assert unsure.ending.outcome_unknown and tracker.tickets == ["Bug"]
    reply = await chat.decide(unsure, repeat)

    assert len(tracker.tickets) == 1 + repeat
    assert [outcome for _, outcome in reply.outcomes] == ["failed", "done" if repeat else "denied"]
    assert ("may or may not" in gateway.requests[-1].tool_results[0]) is not repeat
    assert (await chat.run(reply.turn)).outcomes == reply.outcomes


@pytest.mark.parametrize("error", [OutcomeUnknown("lost"), ConnectionResetError(), None])
async def test_an_allowed_write_with_an_unknown_outcome_asks_too(chat, gateway, tracker, error):
    chat.configure(tools=ALLOW)
    if error:
        tracker.errors.append(error)
    else:
        chat.tools = [replace(each, timeout=0.01) for each in chat.tools]
        tracker.responding.clear()
    gateway.script(FILE_BUG)

    reply = await chat.ask("File a bug")

    assert reply.ending.outcome_unknown
    assert tracker.tickets == ["Bug"]


async def test_later_writes_wait_behind_one_with_an_unknown_outcome(chat, gateway, tracker):
    chat.configure(tools=ALLOW)
    tracker.errors.append(OutcomeUnknown("lost"))
    gateway.script(Calls(FILE_BUG, Call("create_ticket", {"title": "Chore"})))

    await chat.decide(await chat.ask("File both"), True)

    assert tracker.tickets == ["Bug", "Bug", "Chore"]


async def test_the_model_cannot_repeat_an_uncertain_write_on_its_own(chat, gateway, tracker):
    chat.configure(tools=ALLOW)
    tracker.errors.append(OutcomeUnknown("lost"))
    gateway.script(FILE_BUG, FILE_BUG, "I can't tell.", FILE_BUG)

    await chat.ask("File a bug", can_approve=False)
    later = await chat.ask("Did it work?")

    assert later.ending.outcome_unknown
    assert tracker.tickets == ["Bug"]


async def test_a_write_that_was_refused_outright_is_just_an_error(chat, gateway, tracker):
    chat.configure(tools=ALLOW)
    tracker.errors.append(ToolError("The project is archived."))
    gateway.script(FILE_BUG)

    reply = await chat.ask("File a bug")

    assert reply.ending == Answered("Noted.")
    assert gateway.requests[-1].tool_results == ["Error: The project is archived."]


async def test_a_tool_blocked_while_waiting_does_not_run(chat, gateway, tracker):
    gateway.script(FILE_BUG)
    waiting = await chat.ask("File a bug")

    chat.configure(tools={"policy": {"tracker": "block"}})
    reply = await chat.decide(waiting, True)

    assert (reply.outcomes, tracker.tickets) == ([("create_ticket", "failed")], [])
