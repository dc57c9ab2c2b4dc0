"""The design in the Figma stand-in, and pictures of its nodes."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]
Box = tuple[int, int, int, int]

FILE_KEY = "CardDemo123"


def _node(node_id: str, name: str, kind: str, box: Box, colour: str, **more: Any) -> Node:
    channels = dict(zip("rgb", (byte / 255 for byte in bytes.fromhex(colour)), strict=True))
    return {
        "id": node_id,
        "name": name,
        "type": kind,
        "absoluteBoundingBox": dict(zip(("x", "y", "width", "height"), box, strict=True)),
        "fills": [{"type": "SOLID", "blendMode": "NORMAL", "color": channels | {"a": 1}}],
        **more,
    }


def _text(node_id: str, words: str, box: Box, colour: str, size: int) -> Node:
    style = {"fontFamily": "Inter", "fontWeight": 500, "fontSize": size}
    return _node(node_id, words, "TEXT", box, colour, characters=words, style=style)


_LABEL = _text("1:6", "Start free trial", (104, 153, 112, 14), "ffffff", 14)
_CONTENT = [
    _text("1:3", "Team plan", (24, 24, 130, 24), "111827", 24),
    _text("1:4", "$12 per person a month", (24, 68, 190, 16), "9ca3af", 16),
    _node("1:5", "Button", "FRAME", (24, 140, 272, 40), "4f46e5", children=[_LABEL]),
]
_CARD = _node("1:2", "Pricing card", "FRAME", (0, 0, 320, 204), "f9fafb", children=_CONTENT)
_PAGE = {"id": "0:1", "name": "Cards", "type": "CANVAS", "children": [_CARD]}
DOCUMENT: Node = {"id": "0:0", "name": "Document", "type": "DOCUMENT", "children": [_PAGE]}


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("children", []):
        yield from walk(child)


def png(node: Node) -> bytes:
    """Each node is drawn as a box of its colour."""
    boxes = _boxes(node)
    (_, _, width, height), _ = boxes[0]
    rows = [bytearray(3 * width) for _ in range(height)]
    for (x, y, across, down), colour in boxes:
        for row in rows[y : y + down]:
            row[3 * x : 3 * (x + across)] = colour * across
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def svg(node: Node) -> bytes:
    boxes = _boxes(node)
    (_, _, width, height), _ = boxes[0]
    shapes = "".join(
        f'<rect x="{x}" y="{y}" width="{across}" height="{down}" fill="#{colour.hex()}"/>'
        for (x, y, across, down), colour in boxes
    )
    size = f'width="{width}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{shapes}</svg>'.encode()


def _boxes(node: Node) -> list[tuple[Box, bytes]]:
    """From back to front, measured from the corner of the first."""
    drawn = [each for each in walk(node) if "fills" in each]
    left, top, _, _ = drawn[0]["absoluteBoundingBox"].values()
    boxes = []
    for each in drawn:
        x, y, width, height = each["absoluteBoundingBox"].values()
        colour = bytes(round(each["fills"][0]["color"][channel] * 255) for channel in "rgb")
        boxes.append(((x - left, y - top, width, height), colour))
    return boxes
