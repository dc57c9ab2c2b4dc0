"""Real processes that are killed, paused and told to stop."""

import asyncio

from bot.playground.gateway import Call, Hold
from bot.turns.runs import CRASH_LIMIT
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually


def parts(team, question):
    return [reply.tags["part"] for reply in team.slack.thread(question) if reply.tags]


async def skip_the_wait_for_dead_leases(team):
    await team.query("UPDATE conversations SET lease_until = now() WHERE lease_until > now()")


async def test_after_a_kill_another_process_finishes_the_same_placeholder(team):
    marks = team.folder / "marks"
    team.gateway.script(Call("tally", {"path": str(marks)}), Hold("Half an"), "A whole answer.")
    doomed = await team.spawn(config=TEAM_TOOLS)
    question = await team.ask("Count")
    placeholder = await team.shown(question, "Half an")
    await team.spawn("worker", config=TEAM_TOOLS)

    await doomed.kill()

    assert await team.answer_to(question) is placeholder
    assert placeholder.markdown == "A whole answer."
    await team.idle()
    assert marks.read_text() == "x"
    assert parts(team, question) == ["answer:0", "activity:0"]


async def test_a_kill_between_a_post_and_its_record_doubles_nothing(team):
    doomed = await team.spawn()
    unanswered = team.slack.faults.hold("chat.postMessage", after_effect=True)
    question = await team.ask("What is 15 * 7?")
    await unanswered.reached()

    await doomed.kill()
    await skip_the_wait_for_dead_leases(team)
    await team.start()
    await team.idle()

    assert parts(team, question) == ["answer:0", "activity:0"]
    assert "105" in (await team.answer_to(question)).markdown


async def test_a_kill_during_a_write_asks_before_repeating_it(team):
    sent = team.folder / "sent"
    team.gateway.script(Call("send", {"path": str(sent), "text": "slowly"}), "Left as it is.")
    doomed = await team.spawn(config=TEAM_TOOLS)
    question = await team.ask("Send it")
    await team.alice.click(await team.shown(question, "Approve", "approval"), "Approve")
    await eventually(sent.exists)

    await doomed.kill()
    await skip_the_wait_for_dead_leases(team)
    await team.start(TEAM_TOOLS)

    await team.alice.click(await team.shown(question, "outcome is unknown", "approval"), "Deny")
    await team.answer_to(question)
    assert sent.read_text() == "x"


async def test_a_paused_worker_that_wakes_up_changes_nothing(team):
    stale = Hold("Stale", then=Call("tally", {"path": str(team.folder / "marks")}))
    team.gateway.script(stale, "Fresh.")
    sleeper = await team.spawn(config=TEAM_TOOLS)
    question = await team.ask("Hello")
    await team.shown(question, "Stale")
    await eventually(lambda: team.query("SELECT FROM slack_posts WHERE ts IS NOT NULL"))

    sleeper.pause()
    stale.release()
    await team.spawn("worker", config=TEAM_TOOLS)
    answer = await team.answer_to(question)
    await eventually(lambda: team.query("SELECT FROM conversations WHERE wanted = served"))
    versions, checkpoints = len(answer.versions), await team.query("SELECT * FROM checkpoints")
    sleeper.resume()

    assert await sleeper.terminate() == 0
    assert (answer.markdown, len(answer.versions)) == ("Fresh.", versions)
    assert team.slack.thread(question) == [answer]
    assert await team.query("SELECT * FROM checkpoints") == checkpoints
    assert not (team.folder / "marks").exists()


async def test_a_turn_that_keeps_killing_workers_ends_with_an_error_and_the_thread_goes_on(team):
    team.gateway.respond = lambda request: Call("crash") if "Crash" in request.question else "Fine."
    victim = await team.spawn(config=TEAM_TOOLS)
    question = await team.ask("Crash", wait=False)
    for crash in range(1, CRASH_LIMIT + 1):
        assert await victim.process.wait() == -9
        await skip_the_wait_for_dead_leases(team)
        victim = await team.spawn(config=TEAM_TOOLS, wait=crash == CRASH_LIMIT)

    failure = await team.shown(question, "went down several times")

    assert failure.buttons == ["Retry"]
    assert (await team.answer_to(await team.ask("Hello?", thread=question))).markdown == "Fine."


async def test_a_deploy_finishes_quick_turns_hands_over_slow_ones_and_exits_cleanly(team):
    quick, slow = Hold("Quick", then=" answer."), Hold("Slow")
    team.gateway.script(quick, slow, "Slow answer.")
    old = await team.spawn()
    first = await team.ask("Quick?")
    await quick.reached()
    second = await team.ask("Slow?", team.bob)
    placeholder = await team.shown(second, "Slow")

    leaving = asyncio.create_task(old.terminate())
    await eventually(lambda: not team.slack.connections)
    assert not await old.is_ready()
    quick.release()
    assert (await team.answer_to(first)).markdown == "Quick answer."
    await team.start()

    assert await leaving == 0
    assert await team.answer_to(second) is placeholder
    assert placeholder.markdown == "Slow answer."
    assert await team.query("SELECT sum(crashes) FROM turns") == [(0,)]
