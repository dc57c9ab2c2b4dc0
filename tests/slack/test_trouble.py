"""Slack fails, stalls and refuses; the answer still lands, once."""

import aiohttp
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


async def test_blocks_that_slack_always_fails_on_arrive_as_text(team, monkeypatch):
    monkeypatch.setattr("bot.slack.messages._TRIES_WITH_BLOCKS", (1, 1))
    team.slack.faults.error(
        "*", "internal_error", times=None, when=lambda call: "Odd" in str(call.get("blocks"))
    )
    team.gateway.script("Odd words")

    question = await team.ask("Hello")
    await team.idle()

    assert [reply.visible_text for reply in question.replies] == ["Odd words"]


@pytest.mark.parametrize(
    ("error", "at"), [("invalid_blocks", "First"), ("internal_error", "last.")]
)
async def test_passing_trouble_does_not_leave_the_answer_as_plain_text(
    team, monkeypatch, error, at
):
    monkeypatch.setattr("bot.slack.messages._TRIES_WITH_BLOCKS", (1, 1))
    team.slack.faults.error("*", error, when=lambda call: at in str(call))
    team.gateway.script(rest := Hold("First", then=" and last."))
    question = await team.ask("Hello")

    await team.shown(question, "First")
    rest.release()

    assert (await team.answer_to(question)).markdown == "First and last."


async def test_text_that_a_proxy_blocks_ends_the_placeholder_with_the_cause(team):
    team.slack.faults.http("*", 403, times=None, when=lambda call: "Forbidden" in str(call))
    team.gateway.script(words := Hold(then="Forbidden words"))
    question = await team.ask("Hello")
    placeholder = await team.shown(question, "Thinking")

    words.release()
    await team.idle()

    assert "blocked by a proxy" in placeholder.visible_text
    assert placeholder.buttons == []


async def test_the_answer_is_finished_in_a_thread_that_takes_no_more_posts(team):
    team.gateway.script(call := Hold(then=Call("calculator", {"expression": "1 + 1"})), "Two.")
    question = await team.ask("Hello")
    await team.shown(question, "Thinking")

    team.slack.faults.error("chat.postMessage", "restricted_action_thread_locked", times=None)
    call.release()
    await team.idle()

    assert (await team.answer_to(question)).markdown == "Two."


async def test_where_bobbin_may_not_post_the_asker_is_told_in_private(team):
    team.slack.faults.error("chat.postMessage", "restricted_action_read_only_channel", times=None)

    await team.ask("Hello")

    assert "restricted_action_read_only_channel" in await team.told(team.alice)


async def test_a_post_that_lands_after_it_was_repeated_is_removed(team, monkeypatch):
    await team.stop()
    monkeypatch.setattr("bot.slack.api._CALL", aiohttp.ClientTimeout(total=1))
    await team.start()
    late = team.slack.faults.hold("chat.postMessage")
    team.gateway.script(rest := Hold("First", then=" and last."))
    question = await team.ask("Hello")
    await team.shown(question, "First")

    late.release()
    await eventually(lambda: len(question.replies) == 2)
    rest.release()
    await team.idle()

    assert [reply.markdown for reply in question.replies] == ["First and last."]
