import pytest

from bot.playground.gateway import Call, Fail, Hold
from tests.slack.tools import TEAM_TOOLS
from tests.waiting import eventually

SECRET = "hunter2"


async def tables_with(team, text):
    """Every table with a row that holds the text, as text or inside bytes."""
    found = []
    for (table,) in await team.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        rows = await team.query(f"SELECT * FROM {table}")
        if text in repr(rows):
            found.append(table)
    return found


@pytest.fixture
def team(team):
    team.gateway.respond = lambda request: "Understood."
    return team


async def test_deleting_a_question_erases_every_copy_and_the_rest_survives(team):
    await team.start()
    root = await team.ask("We ship on Friday")
    await team.answer_to(root)
    team.gateway.script(
        Call("remember", {"fact": f"The password is {SECRET}"}), f"I have noted {SECRET}."
    )
    question = await team.ask(f"Remember that the password is {SECRET}", thread=root)
    attached = await team.ask("And this", thread=root, files={"a.txt": f"Again, {SECRET}"})
    await team.idle()
    assert {"checkpoint_blobs", "store"} <= set(await tables_with(team, SECRET))

    await team.alice.delete(question)
    await team.alice.delete(attached)
    await team.idle()

    assert await tables_with(team, SECRET) == []
    await team.answer_to(await team.ask("When do we ship?", thread=root))
    assert "We ship on Friday" in team.gateway.requests[-1].text
    assert SECRET not in team.gateway.requests[-1].text


async def test_deleting_a_message_that_bobbin_only_read_erases_it_too(team):
    await team.start()
    root = await team.bob.say(team.general, f"Oops: {SECRET}")
    await team.answer_to(await team.ask("What do you think?", thread=root))

    await team.bob.delete(root)
    await team.idle()

    assert await tables_with(team, SECRET) == []
    assert await tables_with(team, "What do you think?") != []


async def test_a_summary_is_rebuilt_without_the_deleted_message(team):
    await team.start("history_tokens = 100")
    team.gateway.respond = lambda request: (
        "Understood." if request.tool_names else " ".join(sorted(set(request.text.split())))
    )
    alice = team.alice
    question = await alice.say(alice.dm, f"The password is {SECRET}")
    for text in ("We ship on Friday", "Filler " * 80, "More filler " * 40):
        await alice.say(alice.dm, text)
        await team.idle()
    await team.answer_to(await alice.say(alice.dm, "Anything else?"))
    assert SECRET in [request for request in team.gateway.requests if request.tool_names][-1].system

    await alice.delete(question)
    await team.idle()
    await team.answer_to(await alice.say(alice.dm, "When do we ship?"))

    assert await tables_with(team, SECRET) == []
    assert "Friday" in [request for request in team.gateway.requests if request.tool_names][-1].text


async def test_deleting_a_question_cancels_its_turn_and_takes_the_reply_back(team):
    await team.start()
    team.gateway.script(Hold(f"You said {SECRET}"))
    question = await team.ask(f"The password is {SECRET}")
    await team.shown(question, "You said")

    await team.alice.delete(question)
    await team.idle()

    await eventually(lambda: team.gateway.requests[0].closed_early)
    assert team.general.messages == []
    assert await tables_with(team, SECRET) == []


async def test_deleting_a_question_that_waits_for_approval_removes_the_request(team):
    await team.start(TEAM_TOOLS)
    team.gateway.script(Call("send", {"path": str(team.folder / "sent"), "text": SECRET}))
    question = await team.ask("Send it")
    await team.shown(question, "Approve", "approval")

    await team.alice.delete(question)
    await team.idle()

    assert team.general.messages == []
    assert await tables_with(team, SECRET) == []


@pytest.mark.parametrize("first_delivery", ["arrived", "was lost"])
async def test_a_late_retry_of_a_deleted_message_is_not_answered(team, first_delivery):
    await team.start()
    if first_delivery == "was lost":
        await team.stop()
        team.slack.courier.retry_delays = ()
    question = await team.ask(f"The password is {SECRET}")
    if first_delivery == "was lost":
        await team.start()
    await team.alice.delete(question)
    await team.idle()
    asked = len(team.gateway.requests)

    await team.slack.redeliver(question)
    await team.idle()

    assert len(team.gateway.requests) == asked
    assert await tables_with(team, SECRET) == []


async def test_deleting_an_answer_erases_it(team):
    await team.start()
    team.gateway.script(f"The key is {SECRET}")
    answer = await team.answer_to(await team.ask("What is the key?"))
    await team.idle()
    assert await tables_with(team, SECRET)

    await team.alice.delete(answer)
    await team.idle()

    assert await tables_with(team, SECRET) == []


async def test_deleting_a_failed_question_takes_the_reply_back(team):
    await team.start()
    team.gateway.script(Fail(400, "No"))
    question = await team.ask("Hello")
    await team.shown(question, "Retry")
    await team.idle()

    await team.alice.delete(question)
    await team.idle()

    assert question.replies == []


async def test_a_file_made_for_a_deleted_question_is_not_uploaded(team):
    await team.start()
    team.gateway.script(Call("write_file", {"path": "key.txt", "content": SECRET}), Hold("Here"))
    question = await team.ask(f"Save {SECRET}")
    await team.shown(question, "Here")

    await team.alice.delete(question)
    await team.idle()

    assert team.slack.calls_to("files.getUploadURLExternal") == []
