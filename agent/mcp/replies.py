"""Turns the MCP library's messages into plain values."""

import base64
import json

from mcp import types

from agent.mcp.types import Image, Listing, Reply


def listing_from(tool: types.Tool) -> Listing:
    hints = tool.annotations or types.ToolAnnotations()
    # Some gateways refuse a schema that has `$schema`, or lacks `properties`.
    schema = {key: value for key, value in tool.inputSchema.items() if key != "$schema"}
    return Listing(
        name=tool.name,
        title=tool.title or hints.title or tool.name,
        description=tool.description or "",
        parameters={"type": "object", "properties": {}} | schema,
        read_only=hints.readOnlyHint is True,
    )


def reply_from(result: types.CallToolResult) -> Reply:
    pictures = [block for block in result.content if isinstance(block, types.ImageContent)]
    text = "\n".join(filter(None, map(_text_of, result.content)))
    if not text and result.structuredContent is not None:
        text = json.dumps(result.structuredContent, ensure_ascii=False)
    images = [Image(picture.mimeType, base64.b64decode(picture.data)) for picture in pictures]
    return Reply(text, images, failed=result.isError)


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.ImageContent():
            return ""
        case _:
            return f"[{block.type} left out: it is not text]"
