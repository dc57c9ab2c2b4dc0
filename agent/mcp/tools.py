"""Makes a Bobbin tool from any server's tool."""

import hashlib
import mimetypes
import re
from collections.abc import Mapping

from agent.files.store import ConversationFiles
from agent.mcp.server import RECONNECT_WAIT, Server
from agent.mcp.types import Image, Listing, Reply
from agent.tool import Arguments, OutcomeUnknown, Tool, ToolContext, ToolError, ToolResult


def server_tool(server: Server, listing: Listing) -> Tool:
    group = server.plan.name
    title = re.sub(r"[_-]+", " ", listing.title)

    async def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        reply = succeeded(await server.call(listing, arguments))
        names = await save_files({_image_name(each): each.data for each in reply.images}, context)
        notes = [f"[The image {name} is shared in the conversation.]" for name in names]
        return ToolResult("\n".join([reply.text, *notes]).strip() or "Done.", shared_files=names)

    return Tool(
        name=f"{group}__{listing.name}",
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
    digest = hashlib.sha256(image.data).hexdigest()[:8]
    return f"image-{digest}{mimetypes.guess_extension(image.media_type) or ''}"
