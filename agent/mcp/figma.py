"""The two tools of figma-developer-mcp, made to take links and to spare Figma's rate limit."""

import asyncio
import copy
import json
import re
import shutil
import time
import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from agent.mcp.figma_links import Place, find_place, node_id
from agent.mcp.server import Server
from agent.mcp.tools import save_files, server_tool
from agent.mcp.types import Listing
from agent.tool import Arguments, Tool, ToolContext, ToolError, ToolResult

READ, DOWNLOAD = "get_figma_data", "download_figma_images"
CACHE_SECONDS = 60
CACHED_READS = 32

_FILE = {"type": "string", "description": "The whole Figma link, exactly as given, or a file key."}
_NODE = {"type": "string", "description": "A node such as 1:2. Leave out to use the link's node."}
_FORBIDDEN = (
    "Figma refused access (403). Either the file is not shared with the account that Bobbin uses, "
    "or FIGMA_API_KEY has expired or lacks the scope file_content:read. The file's owner can share "
    "it; whoever runs Bobbin can replace the key."
)
_LIMITED = (
    "Figma's rate limit is used up (429). Everyone who uses Bobbin shares it, and it is very low "
    "for View seats and for files on a Starter plan. Do not try again now."
)


def figma_tool(server: Server, listing: Listing) -> Tool:
    tool = replace(server_tool(server, listing), name=listing.name, needs_approval=lambda *_: False)
    # A download changes nothing in Figma, so it is as safe to repeat as a read.
    listing = replace(listing, read_only=True)
    if listing.name == READ:
        return replace(
            tool,
            description="Read a design's layout, text and styles. Use it for any figma.com link.",
            parameters=_parameters(listing, fileKey=_FILE, nodeId=_NODE),
            run=_Reader(server, listing).run,
            doing=lambda _: "Looking in Figma",
            done=lambda _: "Looked in Figma",
        )
    return replace(
        tool,
        description="Export Figma nodes as PNG or SVG images and share them in the conversation.",
        parameters=_parameters(listing, fileKey=_FILE),
        run=_Downloader(server, listing).run,
        doing=lambda _: "Exporting images from Figma",
        done=lambda _: "Exported images from Figma",
    )


@dataclass
class _Reader:
    """Conversations share what it caches: they all see Figma through the same account."""

    server: Server
    listing: Listing
    _reads: dict[tuple[Place, int | None], tuple[float, asyncio.Task[str]]] = field(
        default_factory=dict
    )

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolResult:
        place = find_place(arguments.get("fileKey"), arguments.get("nodeId"))
        depth = str(arguments.get("depth"))
        # Shielded, so that one person's Stop does not end a read that others wait for.
        text = await asyncio.shield(self._read(place, int(depth) if depth.isdecimal() else None))
        name = re.search(r'^NAME: (".+")$', text, re.MULTILINE)
        return ToolResult(text, label=f"Looked up {json.loads(name[1])} in Figma" if name else None)

    def _read(self, place: Place, depth: int | None) -> asyncio.Task[str]:
        self._forget_old_and_failed()
        if (place, depth) not in self._reads:
            arguments = {"fileKey": place.file_key, "nodeId": place.node_id, "depth": depth or None}
            task = asyncio.create_task(_call(self.server, self.listing, arguments))
            self._reads[place, depth] = (time.monotonic() + CACHE_SECONDS, task)
        return self._reads[place, depth][1]

    def _forget_old_and_failed(self) -> None:
        self._reads = {
            key: (expiry, task)
            for key, (expiry, task) in list(self._reads.items())[-CACHED_READS:]
            if not task.done() or (not task.exception() and time.monotonic() < expiry)
        }


@dataclass
class _Downloader:
    server: Server
    listing: Listing

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolResult:
        place = find_place(arguments.get("fileKey"))
        nodes = _nodes(arguments.get("nodes"), place)
        request = {"fileKey": place.file_key, "nodes": nodes, "pngScale": arguments.get("pngScale")}
        # Shielded, because the server goes on writing after a Stop and someone must clear up.
        names = await save_files(await asyncio.shield(self._download(request)), context)
        if not names:
            raise ToolError("Figma has no image for those nodes. Check their ids.")
        return ToolResult(
            f"Exported and shared in the conversation: {', '.join(names)}",
            shared_files=names,
            label=f"Exported {names[0] if len(names) == 1 else f'{len(names)} images'} from Figma",
        )

    async def _download(self, request: Arguments) -> dict[str, bytes]:
        """Each call has a folder of its own, so conversations never meet each other's images."""
        folder = self.server.folder / uuid.uuid4().hex
        try:
            await _call(self.server, self.listing, request | {"localPath": folder.name})
            return await asyncio.to_thread(
                lambda: {path.name: path.read_bytes() for path in sorted(folder.glob("*"))}
            )
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


async def _call(server: Server, listing: Listing, arguments: Arguments) -> str:
    reply = await server.call(listing, _given(arguments))
    if reply.failed:
        raise ToolError(_explain(reply.text))
    return reply.text


def _explain(failure: str) -> str:
    """The server's own advice is for a developer at a desktop."""
    if "403 Forbidden" in failure:
        return _FORBIDDEN
    if "(429)" in failure:
        wait = re.search(r"Retry after \d+ seconds\.", failure)
        return f"{_LIMITED} {wait[0]}" if wait else _LIMITED
    if "status 404" in failure:
        return "Figma has no such file (404), or hides it from the account that Bobbin uses."
    return failure


def _nodes(given: object, place: Place) -> list[Arguments]:
    """With no nodes, the one in the link is meant."""
    nodes = []
    for each in given if isinstance(given, list) and given else [given]:
        node = _given(each) if isinstance(each, dict) else {"nodeId": each}
        if not (identifier := node_id(node.get("nodeId")) or place.node_id):
            raise ToolError(f"Say which nodes to export. {READ} lists their ids.")
        name = _file_name(str(node.get("fileName", identifier)))
        nodes.append(node | {"nodeId": identifier, "fileName": name})
    if len({node["fileName"] for node in nodes}) < len(nodes):
        raise ToolError("Give each node a different fileName, in ASCII letters and digits.")
    return nodes


def _file_name(wanted: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", wanted).lstrip(".-")
    stem, _, kind = name.rpartition(".")
    if kind.lower() not in ("png", "svg", "gif"):
        stem, kind = name, "png"
    return f"{stem or 'image'}.{kind.lower()}"


def _given(arguments: Arguments) -> Arguments:
    """The server refuses null and empty values, which models send for "not given"."""
    return {name: value for name, value in arguments.items() if value not in (None, "")}


def _parameters(listing: Listing, **replaced: dict[str, str]) -> dict[str, Any]:
    schema = copy.deepcopy(listing.parameters)
    schema["properties"] |= replaced
    schema["properties"].pop("localPath", None)
    schema["required"] = [name for name in schema["required"] if name != "localPath"]
    return schema
