"""Slack fails, stalls and refuses; the answer still lands, once."""

import pytest

from bot.playground.gateway import Call, Hold
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually

TROUBLE = {
    "5xx": lambda faults, method, **how: faults.http(method, 503, **how),
    "internal error": lambda faults, method, **how: faults.error(method, "internal_error", **how),
    "dropped connection": lambda faults, method, **how: faults.drop(method, **how),
}


@pytest.fixture
async def team(team):
    await team.start(TEAM_TOOLS)
    return team


@pytest.mark.parametrize("after_effect", [False, True])
@pytest.mark.parametrize("trouble", TROUBLE)
async def test_a_post_with_an_unclear_outcome_is_looked_up_before_it_is_repeated(
    team, trouble, after_effect
):
    TROUBLE[trouble](team.slack.faults, "chat.postMessage", times=2, after_effect=after_effect)

    question = await team.ask("What is 15 * 7?")
    await team.idle()

    assert [reply.tags["part"] for reply in team.slack.thread(question)] == [
        "answer:0",
        "activity:0",
    ]
    assert "105" in (await team.answer_to(question)).markdown


async def test_an_unclear_post_is_found_in_a_dm_and_as_a_commands_root(team):
    team.slack.faults.drop("chat.postMessage", after_effect=True, times=None)
    team.gateway.respond = lambda request: "Once."

    await team.alice.say(team.alice.dm, "Hello")
    await team.alice.command(team.general, "Hello")
    await team.idle()

    (root,) = team.general.messages
    assert [reply.markdown for reply in team.slack.thread(root)] == ["Once."]
    assert [message.markdown for message in team.alice.dm.messages[1:]] == ["Once."]


@pytest.mark.parametrize("trouble", TROUBLE)
async def test_the_final_text_is_retried_until_it_lands(team, trouble):
    ending = Hold("Almost", then=" there.")
    team.gateway.script(ending)
    question = await team.ask("Hello")
    await team.shown(question, "Almost")
    TROUBLE[trouble](team.slack.faults, "chat.update", times=2)

    ending.release()

    assert (await team.answer_to(question)).markdown == "Almost there."


async def test_a_429_pauses_the_method_for_as_long_as_slack_asks(team):
    throttled = team.slack.faults.throttle("chat.postMessage", retry_after=2)
    team.gateway.respond = lambda request: "Patience."
    first = await team.ask("Hello")
    refused_at = (await throttled.reached()).at
    await eventually(lambda: team.query("SELECT FROM slack_pauses"))

    second = await team.ask("Hello", team.bob, team.slack.add_channel("elsewhere"))

    for question in (first, second):
        assert (await team.answer_to(question)).versions[0].at >= refused_at + 2


async def test_a_message_that_can_no_longer_be_edited_is_replaced(team):
    ending = Hold("Almost", then=" there.")
    team.gateway.script(ending)
    question = await team.ask("Hello")
    await team.shown(question, "Almost")
    team.slack.faults.error("chat.update", "edit_window_closed")

    ending.release()
    await team.idle()

    assert [reply.markdown for reply in team.slack.thread(question)] == ["Almost there."]


@pytest.mark.parametrize("event", ["arrives", "is lost"])
async def test_a_deleted_placeholder_ends_the_turn_and_leaves_the_thread_usable(team, event):
    flag = team.folder / "go"
    team.gateway.script(Call("wait_for", {"path": str(flag)}))
    team.gateway.respond = lambda request: "Here."
    question = await team.ask("Hello")
    activity = await team.shown(question, "running", "activity")

    team.slack.drop_events = event == "is lost"
    await team.alice.delete(*team.parts(question, "answer"))
    team.slack.drop_events = False
    if event == "is lost":
        flag.touch()
    await team.idle()

    assert team.slack.thread(question) == [activity]
    assert "running" not in activity.visible_text
    await team.answer_to(await team.ask("Still there?", thread=question))


@pytest.mark.parametrize("loss", ["archived channel", "revoked token"])
async def test_losing_the_channel_or_the_token_ends_the_turn_cleanly(team, loss):
    silence = Hold(then=Hold("Words"))
    team.gateway.script(silence)
    await team.shown(await team.ask("Hello"), "Thinking")

    if loss == "revoked token":
        team.slack.revoke_token()
    else:
        team.general.archived = True
    silence.release()
    await team.idle()

    await eventually(lambda: team.gateway.requests[0].closed_early)
    assert await team.query("SELECT state FROM turns") == [("stopped",)]
    assert await team.query("SELECT FROM slack_reservations") == []


@pytest.mark.parametrize("outcome", ["clear", "unclear"])
async def test_a_reply_to_a_deleted_root_never_stays_at_channel_level(team, outcome):
    slow_lookup = team.slack.faults.hold("users.info")
    if outcome == "unclear":
        team.slack.faults.drop("chat.postMessage", after_effect=True)
    question = await team.ask("What is 15 * 7?")
    team.slack.drop_events = True
    await team.alice.delete(question)

    slow_lookup.release()
    await team.idle()

    assert team.slack.calls_to("chat.postMessage") != []
    assert team.general.messages == []
