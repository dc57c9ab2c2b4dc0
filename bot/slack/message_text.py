"""Gather what a Slack message says from its text, blocks and attachments.

Any app can write these payloads, so a field that is missing or of the wrong type counts as empty.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from bot.slack.inert import escape

Node = Mapping[str, Any]

_TOKENS = {
    "user": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
    "broadcast": ("!", "range"),
}
_PARTS = ("title", "text", "description", "fields", "elements", "details", "output", "tasks")


def message_text(message: Node) -> str:
    """Everything that the message says, each thing once, still in Slack's encoding."""
    return _lines([_body(message), *map(_attachment, _nodes(message, "attachments"))])


def _body(message: Node) -> str:
    text, blocks = _string(message, "text"), _nodes(message, "blocks")
    if text and not (message.get("bot_id") or message.get("subtype") == "bot_message"):
        # Slack derives a person's `text` from their rich text.
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    return _once(text, _lines(map(_node, blocks)))


def _once(summary: str, full: str) -> str:
    """Join two texts, leaving out one that only repeats the other, perhaps cut short."""
    if _repeats(summary, full):
        return full
    return summary if _repeats(full, summary) else _lines([summary, full])


def _repeats(part: str, whole: str) -> bool:
    words = _words(part).rstrip() if part.endswith(("…", "...")) else _words(part)
    return words in _words(whole) if words.strip() else part.strip() in whole


def _words(text: str) -> str:
    """The words alone, since a fallback and its blocks differ in markup and link targets."""
    labels = re.sub(r"<[^<>|]*+\||(?<=\])\([^()\s]*+\)|&(?:amp|lt|gt);", " ", text)
    return " " + " ".join(re.findall(r"[^\W_]+", labels.casefold())) + " "


def _attachment(attachment: Node) -> str:
    forwarded = attachment.get("is_share") or attachment.get("is_msg_unfurl")
    previews = ("from_url", "original_url", "is_app_unfurl")
    if not forwarded and any(attachment.get(key) for key in previews):
        return ""
    author = _string(attachment, "author_name") or _string(attachment, "author_subname")
    if forwarded:
        author = f"Forwarded from {author}:" if author else "Forwarded:"
    content = _content(attachment) or _string(attachment, "fallback")
    return _lines([_string(attachment, "pretext"), author, content, _string(attachment, "footer")])


def _content(attachment: Node) -> str:
    title = _link(_string(attachment, "title_link"), _string(attachment, "title"))
    originals = (
        it for each in _nodes(attachment, "message_blocks") for it in _nodes(each, "message")
    )
    blocks = _lines(_children(each, "blocks", "\n") for each in [attachment, *originals])
    body = _once(_string(attachment, "text"), blocks)
    fields = (
        ": ".join(filter(None, [_string(field, "title"), _string(field, "value")]))
        for field in _nodes(attachment, "fields")
    )
    return _lines([title, body, *fields])


def _node(node: Node) -> str:
    """A block, or anything inside one."""
    match kind := _string(node, "type"):
        case "mrkdwn":
            return _string(node, "text")
        case "text" | "plain_text" | "raw_text" | "raw_number" | "markdown":
            text = escape(_string(node, "text") or _string(node, "value"))
            return f"`{text}`" if any(it.get("code") for it in _nodes(node, "style")) else text
        case "link" | "button":
            label = escape(_string(node, "text")) or _children(node, "text", "")
            url = escape(_string(node, "url"))
            return _link(url, label) if url else ""
        case "emoji":
            return f":{_string(node, 'name')}:"
        case "date":
            return _link(f"!date^{_string(node, 'timestamp')}^", escape(_string(node, "fallback")))
        case "image":
            alt = escape(_string(node, "alt_text"))
            return _lines([_children(node, "title", ""), alt and f"[image: {alt}]"])
        case _ if kind in _TOKENS:
            sigil, key = _TOKENS[kind]
            return f"<{sigil}{_string(node, key)}>"
    return _group(node, kind)


def _group(node: Node, kind: str) -> str:
    match kind:
        case "rich_text_section":
            return _children(node, "elements", "")
        case "rich_text_preformatted":
            return f"```\n{_children(node, 'elements', '')}\n```"
        case "rich_text_quote":
            return "&gt; " + _children(node, "elements", "").replace("\n", "\n&gt; ")
        case "rich_text_list":
            return _list(node)
        case "context" | "actions":
            return _children(node, "elements", " ")
        case "table" | "data_table":
            return _table(node.get("rows"))
    # Sections, headers and cards, and kinds of block that Slack has yet to invent.
    parts = (escape(_string(node, key)) or _children(node, key, "\n") for key in _PARTS)
    return _lines([*parts, _children(node, "accessory", "")])


def _list(node: Node) -> str:
    indent, offset = (_count(node, key) for key in ("indent", "offset"))
    ordered = node.get("style") == "ordered"
    return _lines(
        f"{'  ' * min(indent, 8)}{f'{number}.' if ordered else '-'} {_node(item)}"
        for number, item in enumerate(_nodes(node, "elements"), offset + 1)
    )


def _table(rows: object) -> str:
    lists = [row for row in rows if isinstance(row, list)] if isinstance(rows, list) else []
    return _lines(
        " | ".join(_node(cell) if isinstance(cell, Mapping) else "" for cell in row)
        for row in lists
    )


def _link(url: str, label: str) -> str:
    if not url:
        return label
    return f"<{url}|{label}>" if label else f"<{url}>"


def _children(node: Node, key: str, separator: str) -> str:
    return separator.join(filter(None, map(_node, _nodes(node, key))))


def _nodes(node: Node, key: str) -> list[Node]:
    value = node.get(key)
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, Mapping)]


def _string(node: Node, key: str) -> str:
    value = node.get(key)
    return str(value) if isinstance(value, str | int | float) else ""


def _count(node: Node, key: str) -> int:
    value = node.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(part.strip("\n") for part in parts if part.strip())
