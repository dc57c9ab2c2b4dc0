"""Finds the file and the node in whatever a model passes on from a Figma link."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from agent.tool import ToolError

_KINDS = "(?:design|file|proto|board|slides|deck|make|site|buzz)"
_KEYS = r"(?P<key>[a-z0-9]+)(?:/branch/(?P<branch>[a-z0-9]+))?"
_LINK = re.compile(rf"figma\.com/{_KINDS}/{_KEYS}", re.IGNORECASE)
_PART_OF_LINK = re.compile(rf"/?(?:{_KINDS}/)?{_KEYS}(?:$|[/?])", re.IGNORECASE)
_NODE = re.compile(r"(?:^|[?&;])node-id=(I?\d+[:-]\d+(?:;I?\d+[:-]\d+)*)")
_NOTHING = {"", "null", "none", "undefined"}


@dataclass(frozen=True)
class Place:
    file_key: str
    node_id: str | None = None


def find_place(file: object, node: object = None) -> Place:
    """`file` is a key or a link. A `node` that is given wins over the link's."""
    link = _decoded(file)
    found = _LINK.search(link) or _PART_OF_LINK.match(link)
    if not found or link.lower() in _NOTHING:
        raise ToolError("fileKey must be a link to a Figma file, or the key from such a link.")
    return Place(found["branch"] or found["key"], node_id(node) or _linked_node(link))


def node_id(given: object) -> str | None:
    """The API's spelling, `1:2`, from `1-2`, `1%3A2`, `#1:2` or a link."""
    text = _decoded(given)
    if "node-id=" in text or "figma.com" in text:
        return _linked_node(text)
    return None if text.lower() in _NOTHING else text.lstrip("#").replace("-", ":")


def _linked_node(link: str) -> str | None:
    found = _NODE.search(link)
    return found[1].replace("-", ":") if found else None


def _decoded(given: object) -> str:
    # Twice, because an embed link carries the file's link as an encoded parameter.
    return unquote(unquote(str(given))).strip()
