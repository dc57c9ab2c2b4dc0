"""Split a long answer into pieces that each fit one Slack message and read well alone.

A piece depends only on the text up to the line that overflowed it. So while an answer streams in,
all but its last two pieces are final.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.slack.inert import INVISIBLE, escape
from bot.slack.line_breaking import BLOCK_MARKER, Measure, break_line
from bot.slack.markdown_lines import Block, Container, Line, read_blocks

TABLE_ROWS = 100
TABLE_COLUMNS = 20
TABLE_CHARACTERS = 10_000
SMALLEST_PIECE = 48

_GUARD_BYTES = 4
"""The most that `_guarded` adds to a line."""
_OPENS_A_BLOCK = re.compile(BLOCK_MARKER)


def split_markdown(text: str, max_bytes: int = 10_000, max_blocks: int = 40) -> list[str]:
    """Pieces for `markdown` blocks, one to a message."""
    return _split(text, _Limits(max_bytes, max_blocks, _utf8_size))


def split_plain(text: str, max_bytes: int = 3_900) -> list[str]:
    """Escaped pieces for the top-level `text` field, for when Slack refuses blocks."""
    limits = _Limits(max_bytes, max_bytes, lambda part: _utf8_size(escape(part)))
    return [escape(piece) for piece in _split(text, limits)]


def _utf8_size(text: str) -> int:
    # A model's stream can stop between the halves of a surrogate pair.
    return len(text.encode(errors="surrogatepass"))


@dataclass(frozen=True)
class _Limits:
    size: int
    blocks: int
    measure: Measure

    def size_with(self, block: Block) -> int:
        return min(self.size, TABLE_CHARACTERS) if block.kind == "table" else self.size

    def room_in(self, block: Block) -> int:
        """What is left for one line in a message that holds only this block."""
        indent = self.measure("".join(each.marker for each in block.containers))
        frame = [*block.head, block.fence] if block.fence else block.head
        taken = sum(indent + self.measure(part) + 1 for part in frame) + indent
        return self.size_with(block) - taken - 2 * block.columns - _GUARD_BYTES

    def suit(self, block: Block) -> bool:
        return block.columns <= TABLE_COLUMNS and self.room_in(block) >= self.size_with(block) // 4


def _split(text: str, limits: _Limits) -> list[str]:
    if limits.size < SMALLEST_PIECE:
        raise ValueError(f"max_bytes must be at least {SMALLEST_PIECE}, not {limits.size}")
    if _plainly_fits(text, limits):
        return [text] if text.strip() else []
    lines = [line for found in read_blocks(text) for line in _lines_of(*found, limits)]
    return [piece for piece in _pack(lines, limits) if piece.strip()]


def _plainly_fits(text: str, limits: _Limits) -> bool:
    """Spares most answers the parser: a block takes at least a line, and no fence is open."""
    if limits.measure(text) > min(limits.size, TABLE_CHARACTERS) or "```" in text or "~~~" in text:
        return False
    lines = [line for line in text.splitlines() if line]
    narrow = all(line.count("|") < TABLE_COLUMNS for line in lines)
    return narrow and len(lines) <= min(limits.blocks, TABLE_ROWS)


def _lines_of(block: Block, body: list[str], limits: _Limits) -> Iterator[Line]:
    block, body = _simplified(block, body, limits)
    room = limits.room_in(block)
    if not body:
        yield Line(block, None, opens_block=True)
    for number, text in enumerate(body):
        parts = break_line(text, room, limits.measure)
        for index, part in enumerate(_in_columns(parts, block) if block.columns else parts):
            yield Line(block, part, opens_block=number == index == 0, is_remainder=index > 0)


def _simplified(block: Block, body: list[str], limits: _Limits) -> tuple[Block, list[str]]:
    """Give up the nesting, then the form, of a block that no message could hold as it is."""
    if limits.suit(block):
        return block, body
    block = replace(block, containers=(), shared=0, follows_blank=True)
    if limits.suit(block):
        return block, body
    head = [words for line in block.head if (words := line.removeprefix(block.fence))]
    return replace(block, kind="code", head=("```",), fence="```", columns=0), head + body


def _in_columns(parts: Iterator[str], table: Block) -> Iterator[str]:
    """Start each later part of a broken row in the column where the one before it stopped."""
    pipes = 0
    for index, part in enumerate(parts):
        yield "| " * min(pipes, table.columns) + part
        if index == 0 and not part.startswith("|"):
            pipes = 1
        pipes += part.count("|") - part.count("\\|")


def _pack(lines: list[Line], limits: _Limits) -> Iterator[str]:
    start = 0
    while start < len(lines):
        piece, end = _Piece(lines[start], limits), start
        while end < len(lines) and piece.add(lines[end]):
            end += 1
        if end < len(lines):
            end = _best_cut(lines, start, piece.sizes, limits)
        yield piece.text(end - start)
        start = end


def _best_cut(lines: list[Line], start: int, sizes: list[int], limits: _Limits) -> int:
    """The best place that leaves the piece half full, and the latest among equals."""
    end = start + len(sizes)
    if lines[end].is_remainder:
        return end
    places = [start + n for n, size in enumerate(sizes, 1) if size >= limits.size // 2]
    cut = max([*places, end], key=lambda place: (_merit(lines[place]), place))
    return cut - 1 if cut - 1 > start and lines[cut - 1].block.kind == "heading" else cut


def _merit(line: Line) -> tuple[bool, int]:
    """How good a start for a message this line is."""
    return line.opens_block, -line.block.shared if line.opens_block else 0


class _Piece:
    """One message being filled. A list item that began in an earlier one loses its indent."""

    def __init__(self, first: Line, limits: _Limits) -> None:
        block = first.block
        earlier = block.containers[: block.shared] if first.opens_block else block.containers
        self._dropped = {each for each in earlier if not each.is_quote}
        self._limits = limits
        self._max_size = limits.size
        self._parts: list[tuple[Block, str]] = []
        self._size = self._blocks = self._rows = 0
        self.sizes: list[int] = []

    def add(self, line: Line) -> bool:
        """Take the line if it fits. A piece that has refused one is finished."""
        block, last = line.block, self._parts[-1][0] if self._parts else None
        part = self._render(line, last)
        self._size += self._limits.measure(part)
        self._max_size = min(self._max_size, self._limits.size_with(block))
        self._rows = self._rows + 1 if block is last else 2
        self._blocks += block is not last and not self._share_a_list(last, block)
        if last and (line.is_remainder or self._overflows(block) or self._renumbers(last, block)):
            return False
        self._parts.append((block, part))
        self.sizes.append(self._size)
        return True

    def text(self, line_count: int) -> str:
        parts = self._parts[:line_count]
        return "".join(part for _, part in parts) + self._closing(parts[-1][0])

    def _overflows(self, block: Block) -> bool:
        return (
            self._size + self._limits.measure(self._closing(block)) > self._max_size
            or self._blocks > self._limits.blocks
            or (block.kind == "table" and self._rows > TABLE_ROWS)
        )

    def _share_a_list(self, last: Block | None, block: Block) -> bool:
        """Slack makes one block of a list, until something other than prose interrupts it."""
        if not last or not last.kind == block.kind == "prose":
            return False
        before, now = self._shown(last), self._shown(block)
        if not before or not now or any(each.is_quote for each in before + now):
            return False
        return before[0].list_start == now[0].list_start

    def _renumbers(self, last: Block, block: Block) -> bool:
        """Whether an outer list would run on from an inner one that has lost its indent."""
        numbered = (any(each.is_numbered for each in self._shown(it)) for it in (last, block))
        return self._leaves_dropped_item(last, block) and all(numbered)

    def _leaves_dropped_item(self, last: Block, block: Block) -> bool:
        return block is not last and not self._dropped.isdisjoint(last.containers[block.shared :])

    def _render(self, line: Line, last: Block | None) -> str:
        block = line.block
        body = [] if line.text is None else [_guarded(line, line.text, opens_piece=not last)]
        if block is last:
            nested = self._nested(block, body, len(block.containers))
            return "\n" + (nested if line.text else nested.rstrip())
        opening = self._nested(block, [*block.head, *body], block.shared)
        return self._separator(last, block) + opening if last else opening

    def _separator(self, last: Block, block: Block) -> str:
        if not block.follows_blank and not self._leaves_dropped_item(last, block):
            return self._closing(last) + "\n"
        blank = self._prefix(block.containers[: block.shared], block.shared).rstrip()
        return f"{self._closing(last)}\n{blank}\n"

    def _closing(self, block: Block) -> str:
        if not block.fence:
            return ""
        return "\n" + self._nested(block, [block.fence], len(block.containers))

    def _nested(self, block: Block, lines: list[str], already_open: int) -> str:
        indent = self._prefix(block.containers, len(block.containers))
        return self._prefix(block.containers, already_open) + f"\n{indent}".join(lines)

    def _prefix(self, containers: tuple[Container, ...], already_open: int) -> str:
        return "".join(
            each.marker if each.is_quote or depth >= already_open else " " * len(each.marker)
            for depth, each in enumerate(containers)
            if each not in self._dropped
        )

    def _shown(self, block: Block) -> list[Container]:
        return [each for each in block.containers if each not in self._dropped]


def _guarded(line: Line, text: str, *, opens_piece: bool) -> str:
    """Keep a line from being read as markup in its new place."""
    fence = line.block.fence
    if fence:
        bare = text.strip(" \t")
        closes = bare.startswith(fence) and not bare.strip(fence[0])
        return "    " + text if closes and not text.startswith("    ") else text
    if not opens_piece or line.opens_block:
        return text
    text = text.lstrip(" \t")
    return INVISIBLE + text if _OPENS_A_BLOCK.match(text) else text
