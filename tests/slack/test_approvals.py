import json

import pytest

from bot.playground.gateway import Call, Fail
from tests.slack.tools import TEAM_TOOLS


@pytest.fixture
def sent(team):
    """One mark for each time that the tool really ran."""
    path = team.folder / "sent"
    path.touch()
    arguments = {"path": str(path), "text": "a ``` b <!channel>"}
    team.gateway.script(Call("send", arguments, text="I'll send it."))
    team.gateway.respond = lambda request: f"Outcome: {request.tool_results}"
    return path


async def ask_to_send(team):
    question = await team.ask("Send it")
    return question, await team.shown(question, "Approve", "approval")


async def test_a_write_shows_its_exact_arguments_and_a_double_click_runs_it_once(team, sent):
    await team.start(TEAM_TOOLS)
    question, request = await ask_to_send(team)
    shown = request.markdown.replace("\u200b", "")
    assert json.loads(shown[shown.index("{") : shown.rindex("}") + 1]) == {
        "path": str(sent),
        "text": "a ``` b <!channel>",
    }
    assert (request.buttons, sent.read_text()) == (["Approve", "Deny"], "")

    seen = request.versions[-1]
    await team.alice.click(request, "Approve")
    await team.alice.click(request, "Approve", seen=seen)
    await team.alice.click(request, "Deny", seen=seen)
    await team.idle()

    assert (await team.answer_to(question)).markdown == "I'll send it.\n\nOutcome: ['Sent.']"
    assert (request.buttons, request.context_lines) == ([], ["Approved by Alice."])
    assert sent.read_text() == "x"
    assert await team.query("SELECT tool, decision, decided_by FROM approvals") == [
        ("send", "approved", team.alice.id)
    ]
    assert team.slack.pings == []


async def test_only_the_asker_or_an_approver_decides_even_after_a_restart(team, sent):
    carol = team.slack.add_user("Carol")
    config = f'{TEAM_TOOLS}[access]\napprovers = ["{carol.id}"]'
    await team.start(config)
    question, request = await ask_to_send(team)
    await team.stop()
    await team.start(config)

    await team.bob.click(request, "Approve")
    assert "Only the person who asked, or an approver" in await team.told(team.bob)
    await carol.click(request, "Deny")
    await team.idle()

    assert "denied" in (await team.answer_to(question)).markdown
    assert request.context_lines == ["Denied by Carol."]
    assert sent.read_text() == ""


@pytest.mark.parametrize("message", ["question", "aside", "stop"])
async def test_a_new_message_in_the_thread_withdraws_the_request(team, sent, message):
    await team.start(TEAM_TOOLS)
    question, request = await ask_to_send(team)
    seen = request.versions[-1]

    who = team.bob if message == "aside" else team.alice
    await who.say(team.general, message, thread=question)
    await team.idle()
    await team.alice.click(request, "Approve", seen=seen)
    await team.idle()

    assert (request.buttons, request.context_lines) == ([], ["Withdrawn."])
    assert (await team.shown(question, "withdrawn")).markdown == "I'll send it."
    assert sent.read_text() == ""
    await team.answer_to(await team.ask("Still there?", thread=question))


@pytest.mark.parametrize("noticed_by", ["a click", "the clock"])
async def test_a_request_expires(team, sent, noticed_by):
    await team.start(TEAM_TOOLS)
    question, request = await ask_to_send(team)
    await team.query("UPDATE approvals SET asked_at = asked_at - interval '25 hours'")

    if noticed_by == "a click":
        await team.alice.click(request, "Approve")
    else:
        await team.stop()
        await team.start(TEAM_TOOLS)

    await team.shown(question, "Expired", "approval")
    await team.idle()
    assert sent.read_text() == ""


async def test_long_arguments_are_shown_whole_with_the_buttons_last(team):
    await team.start(WORKSPACE_DIR=team.folder)
    content = "".join(f"line {number}\n" for number in range(3000))
    team.gateway.script(
        Call("write_file", {"path": "workspace/a.txt", "content": content}), "Done."
    )

    question, last = await ask_to_send(team)

    pieces = team.parts(question, "approval")
    assert pieces[-1] is last
    assert sum(piece.markdown.count("\\n") for piece in pieces) >= 2995
    await team.alice.click(last, "Approve")
    await team.answer_to(question)
    assert (team.folder / "a.txt").read_text() == content


async def test_a_retry_of_an_earlier_question_withdraws_the_request(team):
    await team.start(TEAM_TOOLS)
    team.gateway.script(Fail(400, "No"), Call("send", {"path": "sent", "text": "mail"}), "Hi.")
    first = await team.ask("Hello")
    failed = await team.shown(first, "Retry")
    second = await team.ask("Send it", thread=first)
    await team.shown(second, "Approve", "approval")

    await team.alice.click(failed, "Retry")

    await team.answer_to(first)
    await team.shown(second, "Withdrawn", "approval")


async def test_deleting_the_reply_takes_the_buttons_off_its_request(team, sent):
    await team.start(TEAM_TOOLS)
    question, request = await ask_to_send(team)
    await team.idle()

    await team.alice.delete(*team.parts(question, "answer"))
    await team.idle()

    assert request.buttons == []
