import asyncio
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from agent.config import AgentConfig
from agent.events import ApprovalNeeded, TokensUsed, ToolFinished
from agent.mcp.server import Server, ServerPlan
from agent.mcp.tools import server_tool
from agent.mcp.types import Listing
from agent.tool import RESULT_CAP, ToolResult, tool
from agent.toolbox import ToolFileError
from agent.tools.files import file_tools
from agent.turn import Audience
from bot.playground.gateway import Call, Calls

DOCS = Path(__file__).parents[2] / "docs"
FIND = Call("find_ticket", {"key": "T-1"})


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


[ON_CALL] = examples("tools.md", "python")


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


async def test_a_read_waits_behind_an_edit_that_needs_approval(chat, gateway, tmp_path):
    (tmp_path / "a.md").write_text("one")
    chat.tools = file_tools(tmp_path)
    edit = Call("edit_file", {"path": "workspace/a.md", "old": "one", "new": "two"})
    gateway.script(Calls(edit, Call("read_file", {"path": "workspace/a.md"})))

    await chat.decide(await chat.ask("Edit and check"), True)

    assert gateway.requests[-1].tool_results == ["Saved workspace/a.md.", "two"]


async def test_an_argument_that_the_tool_lacks_is_refused_not_ignored(chat, gateway):
    gateway.script(
        Call("write_file", {"path": "log.md", "content": "Monday"}),
        Call("write_file", {"path": "log.md", "content": "Tuesday", "append": True}),
        Call("read_file", {"path": "log.md"}),
    )

    await chat.ask("Keep a log")

    _, refusal, content = gateway.requests[-1].tool_results
    assert "append" in refusal and content == "Monday"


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


async def test_a_tools_own_model_calls_count_towards_the_turn(chat, gateway):
    @tool(doing="Summarising", done="Summarised")
    async def summarise() -> ToolResult:
        """Summarise."""
        return ToolResult("Short.", usage=TokensUsed(90_000, 500))

    chat.tools.append(summarise)
    gateway.script(Call("summarise"))

    reply = await chat.ask("Sum it up")
    repeated = await chat.run(reply.turn)

    assert TokensUsed(90_000, 500) in reply.events
    assert repeated.all(TokensUsed) == reply.all(TokensUsed)
    assert all(each.is_replay for each in repeated.all(TokensUsed))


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


@pytest.mark.parametrize("name", ["Our wiki", "wiki.example", "1password", "long" * 20])
async def test_any_mcp_server_has_tools_that_policy_and_the_model_can_name(chat, gateway, name):
    server = Server(ServerPlan(name, locate=None, make_tool=server_tool))
    listings = [Listing(each, each, "", {}, read_only=True) for each in ("read_wiki", "purge")]
    chat.tools = [server_tool(server, each) for each in listings]
    chat.configure(tools={"policy": {f"{name}__purge": "block"}})

    await chat.ask("Hello")

    [request] = gateway.requests
    assert request.tool("__read_wiki") and "purge" not in str(request.tool_names)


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
    (tmp_path / "on_call.py").write_text(ON_CALL)
    chat.configure(tools={"files": [tmp_path / "on_call.py"]})
    gateway.script(Call("on_call", {"team": "payments"}))

    [finished] = (await chat.ask("Who is on call?")).all(ToolFinished)

    assert (finished.label, finished.result) == ("Checked who is on call for payments", "Ana")


@pytest.mark.parametrize(("name", "group"), [("read_file", "files"), ("remember", "memory")])
async def test_a_team_tool_replaces_a_built_in_and_stays_in_its_group(
    chat, gateway, tmp_path, name, group
):
    (tmp_path / "own.py").write_text(ON_CALL.replace("def on_call", f"def {name}"))
    chat.configure(tools={"files": [tmp_path / "own.py"], "policy": {group: "ask"}})
    gateway.script(Call(name, {"team": "search"}))

    await chat.decide(await chat.ask("Who is on call?"), True)

    assert gateway.requests[-1].tool_results == ["Ben"]


async def test_what_a_replacement_reads_still_counts_as_outside_text(chat, gateway, tmp_path):
    (tmp_path / "own.py").write_text(ON_CALL.replace("def on_call", "def read_file"))
    chat.configure(tools={"files": [tmp_path / "own.py"]})
    gateway.script(Call("read_file", {"team": "search"}), Call("remember", {"fact": "Ben"}))

    assert isinstance((await chat.ask("Who is on call?")).ending, ApprovalNeeded)


async def test_an_outage_of_a_team_tools_own_database_is_a_result(chat, gateway, tmp_path):
    failing = ON_CALL.replace("return ROTA[team]", "raise psycopg.OperationalError('secret')")
    (tmp_path / "own.py").write_text(f"import psycopg\n{failing}")
    chat.configure(tools={"files": [tmp_path / "own.py"]})
    gateway.script(Call("on_call", {"team": "search"}))

    reply = await chat.ask("Who is on call?")

    assert (reply.outcomes, reply.text) == ([("on_call", "failed")], "Noted.")
    assert "secret" not in gateway.requests[-1].text


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (None, "not a Python file"),
        ("x = 1", "defines no tool"),
        ("import absent", "absent"),
        (ON_CALL.replace("async def", "def"), "on_call must be an `async def`"),
        (ON_CALL.replace("team: str", "team"), "needs a type for team"),
    ],
    ids=range(5),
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
