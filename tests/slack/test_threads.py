import pytest

from bot.playground.gateway import Hold


@pytest.fixture
async def team(team):
    team.gateway.respond = lambda request: "Understood."
    await team.start()
    return team


async def test_bobbin_reads_the_thread_up_to_the_question_with_names_and_alerts(team):
    pager = team.slack.add_bot("Pager")
    root = await pager.say(
        team.general,
        "Disk alert",
        blocks=[{"type": "section", "text": {"type": "mrkdwn", "text": "Disk is 97% full"}}],
        attachments=[{"title": "db-7", "fields": [{"title": "Region", "value": "eu-west"}]}],
    )
    encoded = f"{team.alice.mention} a &lt; b &amp;&amp; see <https://example.com/a?b=1|the log>"
    await team.bob.say(team.general, encoded, thread=root)
    slow_read = team.slack.faults.hold("conversations.replies")

    question = await team.ask("What happened?", thread=root)
    await team.bob.say(team.general, "Said afterwards", thread=root)
    slow_read.release()
    await team.answer_to(question)

    read = team.gateway.requests[0].text
    for words in ("Pager (a bot)", "Disk is 97% full", "db-7", "eu-west", "Bob: @Alice a < b && "):
        assert read.count(words) == 1, words
    assert "https://example.com/a?b=1" in read
    assert "Said afterwards" not in read


async def test_each_message_is_read_once(team):
    root = await team.bob.say(team.general, "The root")
    await team.answer_to(await team.ask("First question", thread=root))
    await team.bob.say(team.general, "An aside", thread=root)
    await team.answer_to(await team.ask("Second question", thread=root))
    await team.answer_to(await team.ask("Third question", thread=root))

    read = team.gateway.requests[-1].text
    said = ["The root", "First question", "An aside", "Second question", "Third question"]
    assert [read.count(words) for words in said] == [1] * 5
    assert sorted(said, key=read.index) == said
    assert read.count("Understood.") == 2


async def test_a_message_whose_event_was_lost_is_read_at_the_next_mention(team):
    root = await team.ask("First question")
    await team.answer_to(root)
    team.slack.drop_events = True
    await team.bob.say(team.general, "Never delivered", thread=root)
    team.slack.drop_events = False

    await team.answer_to(await team.ask("Second question", thread=root))

    assert "Bob: Never delivered" in team.gateway.requests[-1].text


@pytest.mark.parametrize("place", ["thread", "new thread", "dm"])
async def test_a_question_that_slack_delivers_late_is_still_answered_first(team, place):
    team.gateway.respond = lambda request: f"Re {request.question}"
    channel = team.alice.dm if place == "dm" else team.general
    root = await team.ask("zero") if place == "thread" else None
    team.slack.drop_events = True
    late = await team.ask("one", channel=channel, thread=root)
    team.slack.drop_events = False

    await team.ask("two", channel=channel, thread=None if place == "dm" else late)
    await team.idle()

    answers = [reply.markdown for reply in team.slack.replies_to(late)]
    assert answers[-2:] == ["Re Alice: one", "Re Alice: two"]


async def test_a_thread_longer_than_a_page_is_read_to_its_end(team):
    team.slack.drop_events = True
    root = await team.bob.say(team.general, "The root")
    for number in range(1100):
        await team.bob.say(team.general, f"Reply {number}.", thread=root)
    team.slack.drop_events = False

    await team.answer_to(await team.ask("Sum up", thread=root))

    assert "The root" in team.gateway.requests[0].text
    assert "Reply 1099." in team.gateway.requests[0].text


async def test_a_reply_needs_no_mention_while_the_thread_is_one_to_one(team):
    root = await team.ask("Hello")
    await team.answer_to(root)

    await team.answer_to(await team.alice.say(team.general, "And then?", thread=root))
    await team.answer_to(await team.alice.say(team.general, "So?", thread=root, broadcast=True))

    assert len(team.gateway.requests[-1].questions) == 3


@pytest.mark.parametrize("case", ["bob spoke", "bob replies", "mentions bob", "mentions everyone"])
async def test_otherwise_a_reply_without_a_mention_is_left_alone(team, case):
    root = await team.ask("Hello")
    await team.answer_to(root)

    if case.startswith("bob"):
        await team.bob.say(team.general, "Hello from me too", thread=root)
    if case != "bob replies":
        mention = {"mentions bob": team.bob.mention, "mentions everyone": "<!here>"}.get(case, "")
        await team.alice.say(team.general, f"And then? {mention}", thread=root)
    await team.idle()

    assert len(team.gateway.requests) == 1


async def test_a_quick_reply_in_someone_elses_thread_is_not_answered_but_is_read_later(team):
    root = await team.bob.say(team.general, "Bob's thread")
    slow_read = team.slack.faults.hold("conversations.replies")
    await team.ask("Hello", thread=root)
    await team.alice.say(team.general, "Meant for Bob", thread=root)
    slow_read.release()
    await team.idle()
    assert len(team.gateway.requests) == 1

    await team.answer_to(await team.ask("Back to you", thread=root))

    assert team.gateway.requests[-1].text.count("Meant for Bob") == 1


async def test_bobbin_answers_neither_bots_nor_talk_that_is_not_for_it(team):
    other_bot = team.slack.add_bot("Pager")
    root = await team.ask("Hello")
    await team.answer_to(root)

    await team.ask("Hello from a bot", who=other_bot)
    await team.ask("Hello from a bot", who=other_bot, thread=root)
    chatter = await team.alice.say(team.general, "Lunch?")
    await team.alice.say(team.general, "Anyone?", thread=chatter)
    await team.idle()

    assert len(team.gateway.requests) == 1


async def test_an_edit_before_the_turn_starts_changes_the_question(team):
    first_reply = Hold(then="Done.")
    team.gateway.script(first_reply)
    root = await team.ask("First")
    question = await team.ask("What is teh time?", thread=root)

    await team.alice.edit(question, f"{team.slack.mention} What is the time?")
    first_reply.release()
    await team.answer_to(question)

    assert team.gateway.requests[-1].question == "Alice: What is the time?"
    assert len(team.gateway.requests) == 2
