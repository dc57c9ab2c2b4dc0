"""The real figma-developer-mcp, against the Figma stand-in."""

import asyncio
import uuid
from pathlib import Path

import pytest
import pytest_asyncio

from agent.database import open_database
from agent.files.store import ConversationFiles
from agent.mcp import figma as figma_tools
from agent.tool import ToolError
from bot.playground.services import CARD_DEMO_URL, FigmaStandIn
from tests.integrations.kit import (
    call,
    connected,
    context_for,
    own_server,
    owned_context,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def figma():
    async with FigmaStandIn().running() as figma:
        yield figma


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bobbin(figma):
    async with connected(**figma.settings) as integrations:
        yield integrations


@pytest.fixture
def key(figma):
    """A file that no other test has put in the cache."""
    key = uuid.uuid4().hex
    figma.files[key] = "Checkout"
    figma.requests.clear()
    figma.retry_after = None
    return key


async def test_a_pasted_link_gets_its_node(bobbin, key):
    result = await call(bobbin, "get_figma_data", fileKey=CARD_DEMO_URL)

    assert result.label == "Looked up Card Demo in Figma"
    assert "$12 per person a month" in result.text
    assert "CANVAS" not in result.text


async def test_neither_tool_needs_approval_or_a_path(bobbin):
    assert [tool.name for tool in bobbin.tools()] == ["get_figma_data", "download_figma_images"]
    for tool in bobbin.tools():
        assert (tool.group, tool.reads_outside) == ("figma", True)
        assert not tool.needs_approval({}, context_for())
        assert "localPath" not in str(tool.parameters)


@pytest.mark.parametrize("nothing", [None, "", "null"])
async def test_an_empty_node_means_the_whole_file(bobbin, figma, key, nothing):
    await call(bobbin, "get_figma_data", fileKey=key, nodeId=nothing, depth=nothing)

    assert figma.requests == [f"/v1/files/{key}"]


async def test_people_who_ask_about_one_node_share_one_request(bobbin, figma, key):
    asks = [call(bobbin, "get_figma_data", fileKey=key, nodeId=n) for n in ("1:2", "1-2", "1%3A2")]
    await asyncio.gather(*asks)
    await call(bobbin, "get_figma_data", fileKey=key, nodeId="1:2")
    button = await call(bobbin, "get_figma_data", fileKey=key, nodeId="1:5")

    assert "Team plan" not in button.text
    assert figma.requests == [f"/v1/files/{key}/nodes?ids={node}" for node in ("1:2", "1:5")]


async def test_a_changed_file_is_seen_once_the_cache_expires(bobbin, figma, key, monkeypatch):
    monkeypatch.setattr(figma_tools, "CACHE_SECONDS", 0)
    await call(bobbin, "get_figma_data", fileKey=key)
    figma.files[key] = 'Checkout: "new" ünï'

    result = await call(bobbin, "get_figma_data", fileKey=key)

    assert result.label == 'Looked up Checkout: "new" ünï in Figma'


async def test_a_rate_limit_is_explained_and_not_cached(bobbin, figma, key):
    figma.retry_after = 90
    with pytest.raises(ToolError, match=r"rate limit is used up.*Retry after 90 seconds"):
        await call(bobbin, "get_figma_data", fileKey=key)

    figma.retry_after = None
    assert "Team plan" in (await call(bobbin, "get_figma_data", fileKey=key)).text


async def test_refusals_are_explained(bobbin, figma, key, monkeypatch):
    with pytest.raises(ToolError, match="no such file"):
        await call(bobbin, "get_figma_data", fileKey="Missing")
    with pytest.raises(ToolError, match=r"9:9.*not found"):
        await call(bobbin, "get_figma_data", fileKey=key, nodeId="9-9")
    monkeypatch.setattr(figma, "token", "another")
    with pytest.raises(ToolError, match=r"not shared.*FIGMA_API_KEY has expired"):
        await call(bobbin, "get_figma_data", fileKey=key)


async def test_images_reach_their_own_conversation_and_leave_the_disk(bobbin, key, database_url):
    async def export(database, node):
        context = await owned_context(database, f"about {node}")
        nodes = [{"nodeId": node, "fileName": "../My card.PNG", "imageRef": None}]
        result = await call(
            bobbin, "download_figma_images", context, fileKey=key, nodes=nodes, localPath="/etc"
        )
        assert result.shared_files == ["My-card.png"]
        png = await ConversationFiles(database, context.turn.ownership).read("My-card.png")
        return int.from_bytes(png[16:20])

    async with open_database(database_url) as database:
        widths = await asyncio.gather(export(database, "1-2"), export(database, "1-5"))

    assert widths == [320, 272]
    assert await asyncio.to_thread(files_of_server) == []


async def test_a_link_alone_exports_its_node(bobbin, key, database_url):
    async with open_database(database_url) as database:
        context = await owned_context(database, "one")
        linked = await call(bobbin, "download_figma_images", context, fileKey=CARD_DEMO_URL)
        two = ["1:3", {"nodeId": "1:5", "fileName": "button.svg"}]
        listed = await call(bobbin, "download_figma_images", context, fileKey=key, nodes=two)

    assert linked.label == "Exported 1-2.png from Figma"
    assert listed.shared_files == ["1-3.png", "button.svg"]
    with pytest.raises(ToolError, match="no image for those nodes"):
        await call(bobbin, "download_figma_images", fileKey=key, nodes=["9:9"])


async def test_the_server_has_its_key_in_private_and_telemetry_off(bobbin, figma):
    server = own_server("figma-developer-mcp")

    assert server.environ()["FRAMELINK_TELEMETRY"] == "off"
    assert figma.token not in " ".join(server.cmdline() + server.parent().cmdline())


def files_of_server():
    return list(Path(own_server("figma-developer-mcp").cwd()).iterdir())
