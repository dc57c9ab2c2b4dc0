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
