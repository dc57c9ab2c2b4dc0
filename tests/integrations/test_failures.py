"""Servers that crash, hang or never start, and a Bobbin that is killed."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from agent.tool import OutcomeUnknown
from bot.integrations import IntegrationSettings, open_integrations
from tests.integrations.kit import call, config_file, connected, has_ended, notebook_server
from tests.integrations.tavily_stand_in import TavilyStandIn
from tests.waiting import eventually


@pytest.fixture
def notebook(tmp_path):
    path = tmp_path / "notebook"
    path.touch()
    return path


@pytest.fixture
def config(tmp_path, notebook):
    return config_file(tmp_path, notes=notebook_server(notebook))


async def whoami(bobbin):
    answer = json.loads((await call(bobbin, "notes__whoami")).text)
    return answer["pid"], Path(answer["folder"])


async def test_one_process_serves_every_call_and_ends_with_bobbin(config):
    async with connected(mcp_config=config) as bobbin:
        pid, folder = await whoami(bobbin)
        assert await whoami(bobbin) == (pid, folder)
        assert list(folder.iterdir()) == []

    await eventually(lambda: has_ended(pid))
    assert not folder.exists()


async def test_a_write_that_crashes_its_server_is_not_repeated(config, notebook):
    async with connected(mcp_config=config) as bobbin:
        with pytest.raises(OutcomeUnknown, match="was lost"):
            await call(bobbin, "notes__write", text="crash")
        await call(bobbin, "notes__write", text="next")

    assert notebook.read_text().split() == ["crash", "next"]


@pytest.mark.parametrize("tool", ["notes__write", "notes__whoami"])
async def test_a_server_that_died_while_idle_costs_no_call(config, tool):
    async with connected(mcp_config=config) as bobbin:
        before = bobbin.tools()
        pid, _ = await whoami(bobbin)
        os.kill(pid, 9)

        await call(bobbin, tool, text="hello")

        assert (await whoami(bobbin))[0] != pid
        assert all(old is new for old, new in zip(before, bobbin.tools(), strict=True))


async def test_a_hung_write_has_an_unknown_outcome_and_its_server_is_replaced(
    tmp_path, notebook, monkeypatch
):
    monkeypatch.setattr("agent.mcp.link.BUSY_CHECK", 0.1)
    monkeypatch.setattr("agent.mcp.server.GRACE", 1)
    config = config_file(tmp_path, notes=notebook_server(notebook) | {"timeout": 1})
    async with connected(mcp_config=config) as bobbin:
        pid, _ = await whoami(bobbin)
        with pytest.raises(OutcomeUnknown, match="within 1 s"):
            await call(bobbin, "notes__write", text="hang")

        await call(bobbin, "notes__write", text="next")

        assert has_ended(pid)
    assert notebook.read_text().split() == ["hang", "next"]


async def test_a_tool_that_a_server_adds_appears(tmp_path, notebook):
    config = config_file(tmp_path, notes=notebook_server(notebook, SPARE_TOOLS=98))
    async with connected(mcp_config=config) as bobbin:
        assert len(bobbin.tools()) == 100

        await call(bobbin, "notes__write", text="grow")

        await eventually(lambda: bobbin.tools()[-1].name == "notes__new")


async def test_a_server_that_never_answers_costs_only_its_own_tools(tmp_path, notebook):
    mute = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    config = config_file(tmp_path, mute=mute, notes=notebook_server(notebook))
    async with open_integrations(IntegrationSettings(mcp_config=config), tmp_path, {}) as bobbin:
        await eventually(bobbin.tools)

        assert (await call(bobbin, "notes__write", text="hello")).text == "written"
        assert not await bobbin.ready(0)
        assert "still starting" in bobbin.status()[0].problem


async def test_each_failure_to_start_is_explained_without_its_secrets(tmp_path, capfd, caplog):
    caplog.set_level("INFO")
    blurt = "import os, sys; print(os.environ['KEY']); sys.exit('Bad key ' + os.environ['KEY'])"
    async with TavilyStandIn().running() as refusing:
        config = config_file(
            tmp_path,
            absent={"command": "no-such-program"},
            leaky={"command": sys.executable, "args": ["-c", blurt], "env": {"KEY": "${KEY}"}},
            locked={"url": refusing.url + "/search?key=${KEY}"},
        )
        with capture_logs() as logs:
            async with connected({"KEY": "very-secret"}, mcp_config=config) as bobbin:
                absent, leaky, locked = (status.problem for status in bobbin.status())

    assert "no-such-program: No such file or directory" in absent
    assert leaky.endswith("Bad key [secret]")
    assert locked == "The server answered HTTP 401. Check the key in its headers."
    assert {entry["server"] for entry in logs} == {"absent", "leaky", "locked"}
    assert "very-secret" not in f"{logs} {capfd.readouterr()} {caplog.text}"


BOBBIN = """
import asyncio, sys
from tests.integrations.kit import call, connected

async def main():
    async with connected(mcp_config=sys.argv[1]) as bobbin:
        print("server", (await call(bobbin, "notes__whoami")).text, flush=True)
        await call(bobbin, "notes__write", text="hang")

asyncio.run(main())
"""


async def test_a_busy_server_does_not_outlive_a_killed_bobbin(config, notebook):
    bobbin = await asyncio.create_subprocess_exec(
        sys.executable, "-c", BOBBIN, config, stdout=asyncio.subprocess.PIPE
    )
    try:
        await bobbin.stdout.readuntil(b"server {")
        server = json.loads(b"{" + await bobbin.stdout.readline())
        await eventually(notebook.read_text)
    finally:
        bobbin.kill()
        await bobbin.wait()

    await eventually(lambda: has_ended(server["pid"]))
    await eventually(lambda: not Path(server["folder"]).exists())
