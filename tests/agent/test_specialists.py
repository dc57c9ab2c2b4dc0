from dataclasses import replace

from agent.events import HandedOff
from agent.tools.files import file_tools
from agent.turn import Attachment
from bot.playground.gateway import Call, Fail
from tests.agent.chat import message

FIND = Call("find_ticket", {"key": "T-1"})
TRIAGE = {"triage": {"prompt": "You sort tickets.", "tools": ["tracker"], "model": "small"}}


def hand_off(name):
    return Call("hand_off", {"specialist": name})


async def test_a_plain_question_costs_one_model_call(chat, gateway):
    reply = await chat.ask("Hello")

    assert (len(gateway.requests), reply.all(HandedOff)) == (1, [])


async def test_a_hand_off_changes_the_prompt_tools_and_model_for_one_turn(chat, gateway):
    chat.configure(specialists=TRIAGE)
    gateway.script(hand_off("Triage"), Fail(400))

    reply = await chat.run((await chat.ask("Sort these")).turn)
    await chat.ask("Thanks")

    *_, handed, after = gateway.requests
    assert reply.all(HandedOff) == [HandedOff("triage")]
    assert (handed.model, handed.tool_names) == ("small", ["create_ticket", "find_ticket"])
    assert "You sort tickets." in handed.system
    assert after.model == gateway.model


async def test_a_specialist_cannot_call_a_tool_outside_its_list(chat, gateway, tracker):
    gateway.script(FIND, hand_off("general"), FIND)

    reply = await chat.ask("Look it up", specialist="analyst")

    assert reply.events[0] == HandedOff("analyst")
    assert {outcome for _, outcome in reply.outcomes} == {"failed"}
    assert tracker.lookups == []


async def test_a_channel_has_its_own_specialist_and_instructions(chat, gateway):
    channel = {"specialist": "analyst", "instructions": "Use euros."}
    changed = {"analyst": {"model": "exact"}}
    chat.configure(instructions="Be kind.", channels={"C1": channel}, specialists=changed)

    await chat.ask("How much?")
    await chat.ask("Review this", specialist="reviewer")

    default, named = gateway.requests
    assert default.model == "exact" and "calculator" in default.tool_names
    assert all(words in default.system for words in ["the analyst", "Be kind.", "Use euros."])
    assert "the reviewer" in named.system


async def test_a_hand_off_cannot_escape_the_channels_limits(chat, gateway, tracker):
    chat.configure(specialists=TRIAGE, channels={"C1": {"tools": ["hand_off", "calculator"]}})
    gateway.script(hand_off("triage"), FIND)

    reply = await chat.ask("Sort these")

    assert reply.outcomes == [("hand_off", "done"), ("find_ticket", "failed")]
    assert tracker.lookups == []


async def test_an_unknown_specialist_is_answered_with_the_choices(chat, gateway):
    gateway.script(hand_off("poet"))

    await chat.ask("A poem")
    named = await chat.ask("A poem", specialist="poet")

    assert "researcher" in gateway.requests[-1].tool_results[0]
    assert "researcher" in named.ending.reason


async def test_the_coder_edits_the_workspace_only_after_a_yes(chat, gateway, tmp_path):
    (tmp_path / "requirements.md").write_text("Retry three times.")
    (tmp_path / "job.py").write_text("RETRIES = 1")
    chat.tools = file_tools(tmp_path)
    gateway.script(
        Call("read_file", {"path": "workspace/requirements.md"}),
        Call("edit_file", {"path": "workspace/job.py", "old": "1", "new": "3"}),
    )

    waiting = await chat.ask("Carry out requirements.md", specialist="coder")
    assert (tmp_path / "job.py").read_text() == "RETRIES = 1"
    await chat.decide(waiting, True)

    assert gateway.requests[-1].tool_results[0] == "Retry three times."
    assert (tmp_path / "job.py").read_text() == "RETRIES = 3"


async def test_the_reviewer_reads_a_diff_and_its_issue_but_edits_no_file(chat, gateway):
    chat.tools[-1] = replace(chat.tools[-1], group="GitHub")
    diff = Attachment("fix.diff", b"+RETRIES = 3")
    gateway.script(FIND)

    await chat.ask(message("Review this for T-1", attachments=[diff]), specialist="reviewer")

    request = gateway.requests[-1]
    assert "+RETRIES = 3" in request.question and request.tool_results == ["T-1 is open"]
    assert not {"write_file", "edit_file"} & set(request.tool_names)
