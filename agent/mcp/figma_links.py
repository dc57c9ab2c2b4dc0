"""Finds the file and the node in whatever a model passes on from a Figma link."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from agent.tool import ToolError

_KINDS = "design|file|proto|board|slides|deck|make|site|buzz"
_LINK = re.compile(
    rf"(?:figma\.com/(?:{_KINDS})/|^)(?P<key>[a-z0-9]+)(?:/branch/(?P<branch>[a-z0-9]+))?"
    r"(?=$|[/?#|>)\s&.,])(?!\.com)",
    re.IGNORECASE,
)
_NODE = re.compile(r"(?:^|[?&;])node-id=([^&|>)#\s]*)")
_NOTHING = {"", "null", "none", "undefined"}


@dataclass(frozen=True)
class Place:
    file_key: str
    node_id: str | None = None


def find_place(file: object, node: object = None) -> Place:
    """`file` is a key or a link. A `node` that is given wins over the link's."""
    link = _decoded(file)
    # A link's own key wins over any word before it.
    found = [*_LINK.finditer(link)]
    if (
        not found
        or link.lower() in _NOTHING
        or ("figma.com" in link and "figma.com" not in found[-1][0])
    ):
        raise ToolError("fileKey must be a link to a Figma file, or the key from such a link.")
    key = found[-1]["branch"] or found[-1]["key"]
    return Place(key, node_id(node) or _linked_node(link))


def node_id(given: object) -> str | None:
    """The API's spelling, `1:2`, from `1-2`, `1%3A2`, `#1:2` or a link."""
    text = _decoded(given)
    if "node-id=" in text or "figma.com" in text:
        return _linked_node(text)
    return None if text.lower() in _NOTHING else text.strip("#.,").replace("-", ":")


def _linked_node(link: str) -> str | None:
    found = _NODE.search(link)
    return found[1].rstrip(".,").replace("-", ":") or None if found else None


def _decoded(given: object) -> str:
    # Twice, because an embed link carries the file's link as an encoded parameter.
    return unquote(unquote(str(given))).strip()
