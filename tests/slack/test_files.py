import io

import pytest
from PIL import Image

from agent.files.attachments import SIZE_LIMIT
from bot.playground.gateway import Call
from tests.waiting import eventually


@pytest.fixture
async def team(team):
    team.gateway.respond = lambda request: "Read."
    await team.start()
    return team


def uploads(team, root):
    return [file for message in team.slack.thread(root) for file in message.files]


async def test_attachments_on_the_question_and_earlier_in_the_thread_are_read(team):
    root = await team.bob.say(team.general, "Numbers", files={"sales.csv": "city,total\nOslo,7\n"})
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    files = {"page.html": "<html><p>A real page</p></html>", "chart.png": picture.getvalue()}

    await team.answer_to(await team.ask("Compare", thread=root, files=files))

    (request,) = team.gateway.requests
    assert "Oslo" in request.text
    assert "A real page" in request.text
    assert "data:image/png;base64," in str(request.body)


async def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_answered(team):
    files = {"huge.txt": b"x" * (SIZE_LIMIT + 1), "broken.pdf": b"%PDF-1.7", "fine.txt": "Words"}

    answer = await team.answer_to(await team.ask("Read these", files=files))

    read = team.gateway.requests[0].text
    assert "huge.txt" in read
    assert "larger than" in read
    assert "broken.pdf" in read
    assert "Words" in read
    assert "huge.txt" in answer.visible_text
    assert "broken.pdf" in answer.visible_text


async def test_slacks_sign_in_page_is_not_taken_for_the_file(team):
    team.slack.scopes.remove("files:read")

    await team.answer_to(await team.ask("Read this", files={"notes.txt": "Words"}))

    assert "sign-in page" in team.gateway.requests[0].question
    assert "<html" not in team.gateway.requests[0].text.lower()


async def test_what_the_agent_writes_is_uploaded_to_the_thread_in_its_last_version(team):
    team.gateway.script(
        Call("write_file", {"path": "plan.md", "content": "Step one"}),
        Call("edit_file", {"path": "plan.md", "old": "one", "new": "two"}),
    )

    question = await team.ask("Write a plan")
    await team.idle()

    (file,) = await eventually(lambda: uploads(team, question))
    assert (file.name, file.content) == ("plan.md", b"Step two")


async def test_a_refused_upload_is_reported(team):
    team.slack.faults.error("files.getUploadURLExternal", "file_uploads_disabled")
    team.gateway.script(Call("write_file", {"path": "plan.md", "content": "Step one"}))

    question = await team.ask("Write a plan")

    await team.shown(question, "refused the file plan.md (file_uploads_disabled)", "file")


async def test_a_blocked_file_server_is_reported_and_the_thread_goes_on(team, monkeypatch):
    monkeypatch.setattr("bot.slack.uploads._TRIES", 1)
    team.slack.faults.drop("upload", times=None)
    team.gateway.script(Call("write_file", {"path": "plan.md", "content": "Go"}), "Done.")

    question = await team.ask("Write a plan")

    await team.shown(question, "couldn't reach Slack's file server", "file")
    await team.idle()


async def test_an_upload_with_an_unclear_outcome_arrives_once_and_is_not_called_refused(team):
    team.slack.faults.drop("files.completeUploadExternal", after_effect=True)
    team.gateway.script(Call("write_file", {"path": "plan.md", "content": "Go"}), "Done.")

    question = await team.ask("Write a plan")
    await team.idle()

    assert [file.name for file in uploads(team, question)] == ["plan.md"]
    assert team.parts(question, "file") == []


async def test_bobbin_does_not_answer_its_own_upload_that_comes_back_with_no_bot_id(team):
    event = {"type": "message", "subtype": "file_share", "channel_type": "im", "text": ""}
    me = team.slack.mention.strip("<@>")

    team.slack.raise_event(event | {"channel": team.alice.dm.id, "user": me, "ts": "1.000001"})
    await team.idle()

    assert await team.query("SELECT FROM turns") == []
