"""Makes a Bobbin tool from any server's tool."""

import hashlib
import mimetypes
import re
from collections.abc import Mapping

from agent.files.store import ConversationFiles
from agent.mcp.server import RECONNECT_WAIT, Server
from agent.mcp.types import Image, Listing, Reply
from agent.tool import Arguments, OutcomeUnknown, Tool, ToolContext, ToolError, ToolResult

LONGEST_NAME = 64
_PLAIN_SERVER = re.compile(r"[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*")
_ILLEGAL = re.compile(r"[^A-Za-z0-9_-]")


def server_tool(server: Server, listing: Listing) -> Tool:
    group = server.plan.name
    title = re.sub(r"[_-]+", " ", listing.title)

    async def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        reply = succeeded(await server.call(listing, arguments))
        names = await save_files({_image_name(each): each.data for each in reply.images}, context)
        notes = [f"[The image {name} is shared in the conversation.]" for name in names]
        return ToolResult("\n".join([reply.text, *notes]).strip() or "Done.", shared_files=names)

    return Tool(
        name=tool_name(group, listing.name),
        description=listing.description or title,
        parameters=listing.parameters,
        run=run,
        doing=lambda _: f"Using {title} in {group}",
        done=lambda _: f"Used {title} in {group}",
        needs_approval=lambda *_: not listing.read_only,
        group=group,
        reads_outside=True,
        # Longer than the server's own limits, whose errors say whether the request left.
        timeout=server.plan.timeout + RECONNECT_WAIT + 5,
    )


def tool_name(server: str, tool: str) -> str:
    """`server__tool`. Where gateways would refuse that, a digest keeps the legal form unique."""
    name = f"{server}__{tool}"
    if _PLAIN_SERVER.fullmatch(server) and len(name) <= LONGEST_NAME and not _ILLEGAL.search(tool):
        return name
    prefix = f"_{_digest(ascii((server, tool)).encode())}_"
    return prefix + _ILLEGAL.sub("_", name)[len(prefix) - LONGEST_NAME :]


def succeeded(reply: Reply) -> Reply:
    if reply.failed:
        raise (OutcomeUnknown if reply.may_have_run else ToolError)(
            reply.text or "The call failed."
        )
    return reply


async def save_files(files: Mapping[str, bytes], context: ToolContext) -> list[str]:
    """Keep files with the conversation, and give their names."""
    store = ConversationFiles(context.database, context.turn.ownership)
    for name, data in files.items():
        await store.write(name, data, source=context.turn.question.id)
    return list(files)


def _image_name(image: Image) -> str:
    return f"image-{_digest(image.data)}{mimetypes.guess_extension(image.media_type) or ''}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
