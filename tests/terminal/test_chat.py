"""Starting a process is the slow part, so each test is one longer visit."""

import os
import re

from bot.playground.gateway import Break, Call, Calls, Fail, Hold, Say
from tests.terminal.window import CTRL_C, CTRL_D, UP
from tests.waiting import eventually

APPROVE = "Approve? [y/N]"


def write(path, content="text"):
    return Call("write_file", {"path": path, "content": content})


async def test_a_conversation_streams_stops_starts_anew_and_resumes(team, shell):
    gateway = team.gateway
    gateway.script(
        Call("calculator", {"expression": "15*7"}),
        held := Hold("It is **105**,", then=" I think."),
        Hold("Once upon a time"),
        *("Still here.", "Hello, stranger.", "Welcome back."),
    )
    window = shell("exec bobbin chat")
    await window.enter("15*7?")
    await window.shows("It is 105,")
    assert "✓ Calculated 15*7" in window.text
    held.release()
    await window.shows("It is 105, I think.")

    await window.enter("a story")
    await window.shows("Once upon a time")
    window.press(CTRL_C)
    await window.shows("■ Stopped.")
    await window.enter("hello?")
    await window.shows("Still here.")
    assert gateway.requests[-1].questions == ["15*7?", "a story", "hello?"]
    assert "Once upon a time" in gateway.requests[-1].text

    await window.enter("/new")
    await window.shows("New chat.\n")
    await window.enter("/etc/hosts\x1b\rwhat is it?")
    await window.shows("Hello, stranger.")
    assert gateway.requests[-1].questions == ["/etc/hosts\nwhat is it?"]
    await window.enter("quit")
    assert await window.exit_code() == 0

    resumed = shell("exec " + re.search("To resume: (.*)", window.text)[1])
    await resumed.shows("Resuming after 3 questions")
    await resumed.prompt()
    resumed.press(UP)
    await resumed.prompt("> quit")
    resumed.press(CTRL_C)
    await resumed.enter("again")
    await resumed.shows("Welcome back.")
    assert gateway.requests[-1].questions == ["15*7?", "a story", "hello?", "again"]
    await resumed.prompt()
    resumed.press(CTRL_D)
    assert await resumed.exit_code() == 0


async def test_a_write_waits_for_a_yes_that_was_typed_after_it_was_shown(team, shell, tmp_path):
    calls = Calls(
        Call("calculator", {"expression": "1+1"}),
        *(write(f"workspace/{name}.md") for name in ("yes", "no")),
    )
    team.gateway.script(held := Hold("Let me write.", then=calls), "One is written.")
    window = shell("exec bobbin chat")
    await window.enter("write two files")
    await window.shows("Let me write.")
    window.press("n\r")
    held.release()

    await window.shows('"path": "workspace/yes.md"')
    assert not list((tmp_path / "workspace").iterdir())
    await window.enter("y", APPROVE)
    await window.shows('"path": "workspace/no.md"')
    await window.prompt(APPROVE)
    window.press("\r")
    await window.shows("One is written.")
    for once in ("Let me write.", "Calculated 1+1", "✓ Wrote workspace/yes.md", "· denied"):
        assert window.text.count(once) == 1, window.text

    team.gateway.script(write("workspace/never.md"))
    await window.enter("one more")
    await window.shows("never.md")
    await window.prompt(APPROVE)
    window.press(CTRL_C)
    await window.enter("quit")
    assert await window.exit_code() == 0

    assert [path.name for path in (tmp_path / "workspace").iterdir()] == ["yes.md"]
    me = f"terminal, uid {os.getuid()}"
    assert await team.query("SELECT decision, decided_by FROM approvals ORDER BY asked_at") == [
        *(("approved", me), ("denied", me), ("withdrawn", None))
    ]
    assert await team.query("SELECT kind, state FROM turns ORDER BY asked_at") == [
        *(("terminal", "done"), ("terminal", "stopped"))
    ]
    assert await team.query("SELECT wanted FROM conversations") == [(0,)]


async def test_runbooks_specialists_files_and_failures(team, shell, tmp_path):
    team.gateway.script(
        Calls(write("../a.md"), write(".x/a b.md", "first")),
        Call("complete_checklist_item", {"item": "Write notes"}),
        "All done.",
        Fail(401),
        write(".x/a b.md", "second"),
        "Rewritten.",
    )
    window = shell("exec bobbin chat", '[runbooks.notes]\nsteps = ["Write notes"]')
    await window.enter("/help")
    await window.shows("work through a runbook: notes")
    await window.enter("/run notes for May")
    await window.shows("Saved ")
    assert window.text.index("☐ Write notes") < window.text.index("☑ Write notes")
    assert "Ticked off" not in window.text

    await window.enter("/as chef")
    await window.shows("There is no specialist called 'chef'")
    await window.enter("/as Analyst")
    await window.enter("again", "analyst>")
    await window.shows("→ The analyst specialist took over\n✗ ")
    await window.enter("once more", "analyst>")
    await window.shows("Rewritten.\nSaved ")

    folder = tmp_path / "home" / "chat"
    saved = {path.name: path.read_text() for path in (folder / "files").iterdir()}
    assert saved == {"x_a_b.md": "first", "x_a_b-2.md": "second"}
    assert folder.stat().st_mode & 0o077 == 0


async def test_a_tall_answer_is_printed_once_and_carries_no_escape_sequence(team, shell):
    code = [f"line_{number} = {number}" for number in range(2000)]
    prose = [f"Paragraph {number}." for number in range(40)]
    tricks = "\x1b]0;title\x07 \x9b2J <http://a.example/%1b]0;title%07>"
    answer = "\n".join(["```python", *code, "```\n", "\n\n".join([*prose, tricks])])
    team.gateway.script(
        held := Hold("A false start", then=Break()),
        Call("calculator", {"expression": tricks}),
        Say(answer, tokens_per_second=6000),
    )
    window = shell("exec bobbin chat")
    await window.enter("tell me everything")
    await window.shows("A false start")
    held.release()
    await window.prompt()

    shown = [line for line in window.lines if line.startswith(("line_", "Paragraph", "A false"))]
    assert shown == code + prose
    assert window.lines[-1] == ">"
    assert b"\x1b]" not in window.raw and "\x9b".encode() not in window.raw


async def test_a_closed_pipe_stops_the_answer_quietly(team, shell):
    team.gateway.script(Say("word\n" * 5000, tokens_per_second=100))
    window = shell("bobbin chat hi | head -n 1")
    await window.exit_code()
    assert window.text == "word"
    assert await team.query("SELECT state FROM turns") == [("stopped",)]


async def test_in_a_pipeline_with_only_a_gateway(team, shell, tmp_path, bobbin_home):
    team.gateway.script(write("workspace/a.md"), "**Looks** fine.\x1b[2J")
    command = "echo '+ new line' | bobbin chat --as coder 'review this' > answer"
    window = shell(command, DATABASE_URL=None, BOBBIN_HOME=bobbin_home)

    assert await window.exit_code() == 0
    assert (tmp_path / "answer").read_text() == "**Looks** fine.\ufffd[2J\n"
    assert "⊘ Writing workspace/a.md · denied" in window.text
    assert re.match(r"review this\n.*\+ new line", team.gateway.requests[0].question, re.DOTALL)


async def test_a_piped_question_can_still_be_approved_at_the_keyboard(team, shell, tmp_path):
    team.gateway.script(write("workspace/a.md"), Hold("Written, and"))
    window = shell("echo 'write it' > question; exec bobbin chat < question")
    await window.enter("yes", APPROVE)
    await window.shows("Written, and")
    window.press(CTRL_C)

    assert await window.exit_code() == 130
    assert team.gateway.requests[0].question == "write it"
    assert (tmp_path / "workspace" / "a.md").exists()
    await eventually(lambda: team.gateway.requests[-1].closed_early)


async def test_a_failure_exits_with_1_and_its_cause(team, shell, tmp_path):
    team.gateway.script(Break("Half"))
    broken = shell("bobbin chat hi > answer")
    unasked = shell("bobbin chat < /dev/null")

    assert (await broken.exit_code(), await unasked.exit_code()) == (1, 1)
    assert "✗ " in broken.text and "Traceback" not in broken.text
    assert "bobbin doctor" in broken.text
    assert "give a question" in unasked.text
