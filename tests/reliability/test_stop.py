import pytest

from bot.playground.gateway import Call, Hold
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually


@pytest.mark.parametrize("how", ["button", "word"])
async def test_stop_reaches_the_replica_that_is_answering(team, how):
    team.gateway.script(Hold("The first half"), "Going on.")
    over_http = {"SLACK_APP_TOKEN": None, "SLACK_SIGNING_SECRET": team.slack.signing_secret}
    answering = await team.spawn(**over_http)
    team.slack.deliver_to(f"{answering.url}/slack/events")
    question = await team.ask("Tell me a story")
    reply = await team.shown(question, "The first half")
    await team.start(**over_http)

    if how == "button":
        await team.alice.click(reply, "Stop")
    else:
        await team.alice.say(team.general, "Stop!", thread=question)

    await team.shown(question, "Stopped.")
    assert (reply.markdown, reply.buttons) == ("The first half", [])
    await eventually(lambda: team.gateway.requests[0].closed_early)
    await team.answer_to(await team.alice.say(team.general, "Go on", thread=question))
    assert "The first half" in team.gateway.requests[1].text
    assert len(team.gateway.requests) == 2


async def test_stop_leaves_no_tool_running(team):
    await team.start(TEAM_TOOLS)
    team.gateway.script(Call("wait_for", {"path": str(team.folder / "never")}), "Here.")
    question = await team.ask("Wait")
    activity = await team.shown(question, "running", "activity")

    await team.alice.click(await team.shown(question, "Stop"), "Stop")
    await team.idle()

    assert activity.context_lines[0].startswith("■ Waiting for the flag · stopped")
    await team.answer_to(await team.ask("Still there?", thread=question))


async def test_only_the_asker_or_an_admin_can_press_stop(team):
    carol = team.slack.add_user("Carol")
    await team.start(f'[access]\nadmins = ["{carol.id}"]')
    team.gateway.script(Hold("Going"))
    question = await team.ask("Go")
    reply = await team.shown(question, "Going")

    await team.bob.click(reply, "Stop")
    assert "Only the person who asked" in await team.told(team.bob)
    assert await team.query("SELECT FROM turns WHERE stop_requested") == []

    await carol.click(reply, "Stop")
    await team.shown(question, "Stopped.")


async def test_a_late_retry_of_stop_does_not_stop_a_later_question(team):
    await team.start()
    ending = Hold("Going", then=" and gone.")
    team.gateway.script(ending)
    stop = await team.alice.say(team.alice.dm, "stop")
    question = await team.alice.say(team.alice.dm, "Go")
    await ending.reached()

    await team.slack.redeliver(stop)

    assert await team.query("SELECT FROM turns WHERE stop_requested") == []
    ending.release()
    await team.answer_to(question)


@pytest.mark.parametrize("place", ["channel", "fresh DM"])
async def test_stop_at_top_level_stops_the_persons_answers_in_that_place(team, place):
    await team.start()
    team.gateway.script(Hold("Going"), elsewhere := Hold("Elsewhere", then=" to the end."))
    channel = team.general if place == "channel" else team.alice.dm
    question = await team.ask("Go", channel=channel)
    await team.shown(question, "Going")
    other = await team.ask("Go", channel=team.slack.add_channel("other"))
    await team.shown(other, "Elsewhere")

    await team.alice.command(team.alice.dm, "new")
    await team.ask("stop", channel=channel)

    await team.shown(question, "Stopped.")
    elsewhere.release()
    await team.answer_to(other)


async def test_a_message_that_was_stopped_before_its_turn_is_read_later(team):
    await team.start()
    team.gateway.script(Hold("Going"), "Understood.")
    root = await team.ask("Go")
    await team.shown(root, "Going")

    await team.alice.say(team.general, "The code is 4711", thread=root)
    await team.alice.say(team.general, "stop", thread=root)
    await team.idle()
    await team.answer_to(await team.ask("Go on", thread=root))

    assert team.gateway.requests[-1].text.count("4711") == 1


async def test_stop_during_a_takeover_keeps_what_was_done(team, monkeypatch):
    monkeypatch.setattr("bot.turns.worker.DRAIN_SECONDS", 0)
    await team.start()
    team.gateway.script(Call("calculator", {"expression": "6 * 7"}, text="One moment."), Hold("It"))
    question = await team.ask("Work it out")
    reply = await team.shown(question, "It")
    await team.stop()
    slow_start = team.slack.faults.hold("users.info")
    await team.start()

    await team.alice.click(reply, "Stop")
    slow_start.release()
    await team.idle()

    assert reply.markdown.startswith("One moment.") and "Stopped." in reply.visible_text
    assert "Calculated 6 * 7" in team.parts(question, "activity")[0].visible_text
