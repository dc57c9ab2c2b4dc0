import asyncio
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from agent.config import AgentConfig
from agent.events import ApprovalNeeded, ToolFinished
from agent.tool import RESULT_CAP, tool
from agent.toolbox import ToolFileError
from agent.turn import Audience
from bot.playground.gateway import Call, Calls

DOCS = Path(__file__).parents[2] / "docs"
FIND = Call("find_ticket", {"key": "T-1"})


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


async def test_independent_calls_run_in_parallel(chat, gateway):
    together = asyncio.Barrier(3)

    @tool(doing="Meeting", done="Met")
    async def meet() -> str:
        """Return once all have arrived."""
        await together.wait()
        return "met"

    chat.tools.append(meet)
    gateway.script(Calls(*[Call("meet")] * 3))

    assert (await chat.ask("Meet")).outcomes == [("meet", "done")] * 3


async def test_calls_on_files_keep_their_order(chat, gateway):
    write = Call("write_file", {"path": "a.md", "content": "one"})
    edit = Call("edit_file", {"path": "a.md", "old": "one", "new": "two"})
    gateway.script(Calls(write, edit, Call("read_file", {"path": "a.md"})))

    await chat.ask("Write and check")

    assert gateway.requests[-1].tool_results[-1] == "two"


async def test_every_kind_of_trouble_goes_back_to_the_model(chat, gateway, tracker):
    chat.tools[-1] = replace(chat.tools[-1], timeout=0.01, doing=lambda given: given["absent"])
    tracker.responding.clear()
    tracker.errors += [asyncio.CancelledError(), RuntimeError("https://api?key=secret")]
    slow = Call("find_ticket", {"key": "slow"})
    gateway.script(slow, FIND, FIND, Call("find_ticket", {}), Call("invented"))

    reply = await chat.ask("Try things")

    expected = ["timed out", "(RuntimeError)", "cut off", "key: Field required", "no tool invented"]
    for words, result in zip(expected, gateway.requests[-1].tool_results, strict=True):
        assert words in result
    assert {outcome for _, outcome in reply.outcomes} == {"failed"}
    assert await chat.tables_holding("secret") == []


async def test_a_large_result_is_capped_and_can_be_paged_through(chat, gateway):
    whole = "".join(f"line {number}\n" for number in range(2000))

    @tool(doing="Fetching", done="Fetched")
    async def fetch_log() -> str:
        """Fetch the log."""
        return whole

    def read_on(request):
        [(path, offset)] = re.findall(r'path="(.+)", offset=(\d+)', request.tool_results[0])
        is_first = len(request.tool_results) == 1
        return Call("read_file", {"path": path, "offset": int(offset)}) if is_first else "Read."

    chat.tools.append(fetch_log)
    gateway.script(Call("fetch_log"))
    gateway.respond = read_on

    start, rest = [each.result for each in (await chat.ask("Read the log")).all(ToolFinished)]

    assert len(start) <= RESULT_CAP
    assert start.partition("…")[0] + rest.removesuffix("\n[End of file.]") == whole


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, "done"),
        ({"find_ticket": "ask"}, "asked"),
        ({"Tracker": "block"}, "failed"),
        ({"find_*": "block"}, "failed"),
        ({"tracker": "block", "find_ticket": "allow"}, "done"),
        ({"tracker": "ask", "find_*": "allow"}, "asked"),
        ({"*": "block", "tracker": "allow"}, "done"),
        ({"*": "ask"}, "asked"),
    ],
)
async def test_policy_names_a_tool_a_group_or_a_glob(chat, gateway, tracker, policy, expected):
    chat.configure(tools={"policy": policy})
    gateway.script(FIND)

    reply = await chat.ask("How is T-1?")

    asked = isinstance(reply.ending, ApprovalNeeded)
    assert ("asked" if asked else reply.outcomes[0][1]) == expected
    assert bool(tracker.lookups) == (expected == "done")
    assert ("find_ticket" in gateway.requests[0].tool_names) == (expected != "failed")


@pytest.mark.parametrize(("channel", "works"), [("C1", True), ("C2", False), (None, False)])
async def test_a_tool_can_be_limited_to_channels(chat, gateway, tracker, channel, works):
    chat.configure(tools={"channels": {"tracker": ["C1"]}})
    chat.audience = Audience("anyone", channel)
    gateway.script(FIND)

    await chat.ask("How is T-1?")

    assert bool(tracker.lookups) == ("find_ticket" in gateway.requests[0].tool_names) == works


async def test_no_more_than_128_tools_are_offered(chat, gateway):
    chat.tools += [replace(chat.tools[0], name=f"tool_{number}") for number in range(200)]

    await chat.ask("Hello")

    assert len(gateway.requests[0].tool_names) == 128
    assert {"calculator", "remember"} <= set(gateway.requests[0].tool_names)


async def test_the_tool_in_the_docs_works(chat, gateway, tmp_path):
    (tmp_path / "on_call.py").write_text(examples("tools.md", "python")[0])
    chat.configure(tools={"files": [tmp_path / "on_call.py"]})
    gateway.script(Call("on_call", {"team": "payments"}))

    [finished] = (await chat.ask("Who is on call?")).all(ToolFinished)

    assert (finished.label, finished.result) == ("Checked who is on call for payments", "Ana")


async def test_a_team_tool_replaces_a_built_in_and_stays_in_its_group(chat, gateway, tmp_path):
    source = examples("tools.md", "python")[0].replace("def on_call", "def read_file")
    (tmp_path / "own.py").write_text(source)
    chat.configure(tools={"files": [tmp_path / "own.py"], "policy": {"files": "ask"}})
    gateway.script(Call("read_file", {"team": "search"}))

    await chat.decide(await chat.ask("Who is on call?"), True)

    assert gateway.requests[-1].tool_results == ["Ben"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [(None, "not a Python file"), ("x = 1", "defines no tool"), ("import absent", "absent")],
)
async def test_a_bad_tool_file_is_named_at_start(chat, tmp_path, source, problem):
    if source:
        (tmp_path / "own.py").write_text(source)
    chat.configure(tools={"files": [tmp_path / "own.py"]})

    with pytest.raises(ToolFileError, match=f"own.py.*{problem}"):
        await chat.ask("Hello")


def test_the_settings_in_the_docs_are_valid():
    policy, files = (AgentConfig(**tomllib.loads(each)) for each in examples("tools.md", "toml"))
    [agent] = (AgentConfig(**tomllib.loads(each)) for each in examples("agent.md", "toml"))

    assert policy.tools.workspace_channels == ["C0PLATFORM"]
    assert files.tools.files == [Path("on_call.py")]
    assert "support" in agent.specialist_names


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"channels": {"#support": {}}}, "not a channel id"),
        ({"channels": {"C1": {"specialist": "poet"}}}, "choose from general"),
        ({"specialists": {"poet": {}}}, "needs a prompt"),
        ({"tools": {"policy": {"jira": "deny"}}}, "'allow', 'ask' or 'block'"),
        ({"tool": {}}, "Extra inputs"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, problem):
    with pytest.raises(ValidationError, match=problem):
        AgentConfig(**settings)
