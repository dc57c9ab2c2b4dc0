"""The real server-everything, over each transport."""

import asyncio
import json

import pytest
import pytest_asyncio

from agent.database import open_database
from agent.files.store import ConversationFiles
from agent.tool import ToolError
from tests.integrations.kit import (
    call,
    config_file,
    connected,
    context_for,
    everything_listening,
    everything_over_stdio,
    owned_context,
    tool_named,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")

VARIABLES = {"DEMO_TOKEN": "token-of-${HOME}-demo", "SLACK_BOT_TOKEN": "xoxb-not-for-children"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bobbin(tmp_path_factory):
    env = {"ACCESS": "${DEMO_TOKEN}", "REGION": "${DEMO_REGION:-north}"}
    async with everything_listening("streamableHttp") as http, everything_listening("sse") as sse:
        config = config_file(
            tmp_path_factory.mktemp("config"),
            stdio=await everything_over_stdio() | {"env": env},
            http={"url": f"http://127.0.0.1:{http}/mcp"},
            sse={"url": f"http://127.0.0.1:{sse}/sse"},
            few={"url": f"http://127.0.0.1:{http}/mcp", "tools": ["echo", "ekko"]},
        )
        async with connected(VARIABLES, mcp_config=config) as integrations:
            yield integrations


@pytest.mark.parametrize("server", ["stdio", "http", "sse"])
async def test_calls_at_once_each_get_their_own_answer(bobbin, server):
    calls = [call(bobbin, f"{server}__echo", message=f"hé {number}") for number in range(10)]

    results = await asyncio.gather(*calls)

    assert [result.text for result in results] == [f"Echo: hé {number}" for number in range(10)]


async def test_only_tools_marked_read_only_run_without_approval(bobbin):
    read, write = (
        tool_named(bobbin, f"http__{n}") for n in ("get-sum", "toggle-simulated-logging")
    )

    assert not read.needs_approval({}, context_for())
    assert write.needs_approval({}, context_for())
    assert (read.group, read.done({})) == ("http", "Used Get Sum Tool in http")
    assert "$schema" not in read.parameters


async def test_an_allowlist_hides_the_rest_and_its_typo_is_named(bobbin):
    assert [tool.name for tool in bobbin.tools() if tool.group == "few"] == ["few__echo"]
    assert "no tool ekko. Choose from: echo," in bobbin.status()[-1].problem


async def test_wrong_arguments_are_a_plain_error(bobbin):
    with pytest.raises(ToolError, match=r"(?i)expected number") as raised:
        await call(bobbin, "stdio__get-sum", a="one", b=2)

    assert type(raised.value) is ToolError


async def test_a_child_has_only_its_own_secrets_and_cannot_repeat_them(bobbin):
    variables = json.loads((await call(bobbin, "stdio__get-env")).text)

    assert (variables["ACCESS"], variables["REGION"]) == ("[secret]", "north")
    assert not variables.keys() & {*VARIABLES, "BOBBIN_MCP_SERVER"}


async def test_an_image_becomes_a_shared_file(bobbin, database_url):
    async with open_database(database_url) as database:
        context = await owned_context(database, "one")
        result = await call(bobbin, "stdio__get-tiny-image", context)
        [name] = result.shared_files
        image = await ConversationFiles(database, context.turn.ownership).read(name)

    assert image.startswith(b"\x89PNG")
    assert f"The image {name} is shared" in result.text


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
async def test_a_remote_server_that_dies_is_used_again_once_it_is_back(tmp_path, transport, path):
    first = everything_listening(transport)
    port = await first.__aenter__()
    config = config_file(tmp_path, far={"url": f"http://127.0.0.1:{port}/{path}"})
    async with connected(mcp_config=config) as bobbin:
        tools = bobbin.tools()
        await first.__aexit__(None, None, None)

        with pytest.raises(ToolError, match="nothing was sent"):
            await call(bobbin, "far__toggle-subscriber-updates")
        assert "Check that it is running" in bobbin.status()[0].problem

        async with everything_listening(transport, port):
            assert "Started" in (await call(bobbin, "far__toggle-subscriber-updates")).text
        async with everything_listening(transport, port):
            assert "Started" in (await call(bobbin, "far__toggle-subscriber-updates")).text
            assert bobbin.tools() == tools
