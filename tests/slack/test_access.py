import pytest

from bot.playground.gateway import Fail, Hold
from bot.slack.intake import LONGEST_MESSAGE
from bot.turns.inbox import BACKLOG_LIMIT


def outsider(team, case):
    """The person and the channel of a case that is declined by default."""
    if case == "guests":
        return team.slack.add_user("Gus", guest=True), team.general
    if case == "other_organisations":
        return team.slack.add_user("Olga", team="T0ELSEWHERE"), team.general
    return team.alice, team.slack.add_channel("partners", shared=True)


CASES = ["guests", "other_organisations", "shared_channels"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("by", ["mention", "command", "memory"])
async def test_guests_outsiders_and_shared_channels_are_declined_in_private(team, case, by):
    await team.start()
    who, channel = outsider(team, case)

    if by == "mention":
        await team.ask("Hello", who, channel)
    else:
        await who.command(channel, "memory" if by == "memory" else "Hello")

    assert (await team.told(who)).startswith("Sorry")
    await team.idle()
    assert team.slack.calls_to("chat.postMessage") == team.gateway.requests == []


@pytest.mark.parametrize("case", CASES)
async def test_the_operator_can_let_each_in(team, case):
    await team.start(f"[access]\n{case} = true")

    await team.answer_to(await team.ask("What is 1 + 1?", *outsider(team, case)))


async def test_lists_limit_who_can_ask_and_where(team):
    elsewhere = team.slack.add_channel("elsewhere")
    await team.start(f'[access]\npeople = ["{team.alice.id}"]\nchannels = ["{team.general.id}"]')

    await team.ask("Hello", team.bob)
    await team.ask("Hello", team.alice, elsewhere)

    assert "only open to some people" in await team.told(team.bob)
    assert "not turned on in this channel" in await team.told(team.alice)
    await team.answer_to(await team.ask("What is 1 + 1?"))
    await team.answer_to(await team.alice.say(team.alice.dm, "What is 1 + 1?"))


@pytest.mark.parametrize(
    ("cap", "whose", "still_answered"),
    [("person", "you have", "bob"), ("channel", "this channel", "dm"), ("overall", "everyone", "")],
)
async def test_a_daily_cap_gives_a_polite_refusal(team, cap, whose, still_answered):
    await team.start(f"[caps]\n{cap} = 10")
    await team.ask("What is 1 + 1?")
    await team.idle()

    refused = await team.ask("What is 2 + 2?")

    assert whose in await team.told(team.alice)
    assert team.slack.thread(refused) == []
    if still_answered == "bob":
        await team.answer_to(await team.ask("What is 3 + 3?", team.bob))
    if still_answered == "dm":
        await team.answer_to(await team.alice.say(team.alice.dm, "What is 3 + 3?"))


async def test_a_flood_is_refused_past_the_backlog_and_starves_nobody(team):
    await team.start()
    flood = Hold(then="At last.")
    team.gateway.respond = lambda request: flood if "Alice" in request.question else "At once."
    questions = [await team.ask(f"Question {number}") for number in range(BACKLOG_LIMIT + 1)]

    assert f"{BACKLOG_LIMIT} of your messages" in await team.told(team.alice)
    await team.answer_to(await team.ask("And me?", team.bob))
    flood.release()
    await team.slack.redeliver(questions[-1])
    await team.idle()

    assert [len(team.slack.thread(question)) for question in questions] == [1] * BACKLOG_LIMIT + [0]
    assert len(team.slack.ephemerals(team.alice)) == 1


async def test_a_message_past_the_size_limit_is_refused_with_the_way_out(team):
    await team.start()

    await team.ask("x" * LONGEST_MESSAGE)

    assert "Attach the text as a file" in await team.told(team.alice)
    assert team.gateway.requests == []


async def test_a_declined_message_is_read_later_and_starts_no_one_to_one_thread(team):
    await team.start()
    team.gateway.respond = lambda request: "Understood."
    gus = team.slack.add_user("Gus", guest=True)
    root = await team.ask("Is the total 4711?", gus)
    await team.idle()

    await gus.say(team.general, "Never mind", thread=root)
    await team.answer_to(await team.ask("Please answer Gus", thread=root))

    assert "4711" in team.gateway.requests[-1].text
    assert len(team.slack.ephemerals(gus)) == 1


async def test_a_later_retry_is_declined_if_the_channel_has_been_shared_since(team):
    await team.start()
    team.gateway.script(Fail(400, "No"))
    failed = await team.shown(await team.ask("Hello"), "Retry")
    await team.query("UPDATE turns SET asked_at = asked_at - interval '1 hour'")
    team.general.shared = True

    await team.alice.click(failed, "Retry")

    assert "shared with another organisation" in await team.told(team.alice)
    assert len(team.gateway.requests) == 1
