"""Read Markdown as lines that know their surroundings, so that a message can start at any one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.token import Token

_DEEPEST_LEVEL = 16


@dataclass(frozen=True, eq=False)
class Container:
    """A quote or a list item."""

    marker: str
    list_start: int | None = None
    """The source line on which an item's list began. A quote has none."""

    @property
    def is_quote(self) -> bool:
        return self.list_start is None

    @property
    def is_numbered(self) -> bool:
        return self.marker[0].isdigit()


@dataclass(frozen=True, eq=False)
class Block:
    kind: Literal["prose", "heading", "rule", "code", "table"]
    containers: tuple[Container, ...]
    shared: int
    """How many of the containers were open before this block."""
    follows_blank: bool
    head: tuple[str, ...] = ()
    """The opening fence or the table's header, which every message with a part of it needs."""
    fence: str = ""
    columns: int = 0


@dataclass(frozen=True)
class Line:
    block: Block
    text: str | None
    """Without the containers' markers. None stands for a block that has only its head."""
    opens_block: bool
    is_remainder: bool = False
    """Whether this continues a line that was too long for one message."""


def read_blocks(markdown: str) -> Iterator[tuple[Block, list[str]]]:
    """Each paragraph, heading, rule, code block and table, with the lines of its body."""
    return _Reader(markdown).blocks()


class _Reader:
    def __init__(self, markdown: str) -> None:
        self._source = re.split(r"\r\n?|\n", markdown)
        self._tokens = _parser.parse(markdown + "\n")
        self._containers: list[Container] = []
        self._lists: list[tuple[int, Iterator[int]]] = []
        self._shared = 0
        self._last_end = 0

    def blocks(self) -> Iterator[tuple[Block, list[str]]]:
        for index, token in enumerate(self._tokens):
            if token.type in _LEAVES:
                yield self._leaf(token, index)
            elif token.type in ("list_item_close", "blockquote_close"):
                if self._shared < len(self._containers):
                    yield self._leaf(self._tokens[index - 1], index - 1)
                self._containers.pop()
                self._shared = len(self._containers)
            else:
                self._track(token)

    def _track(self, token: Token) -> None:
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                self._lists.append((_span(token)[0], count(int(token.attrs.get("start", 1)))))
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
            case "blockquote_open":
                self._containers.append(Container("> "))
            case "list_item_open":
                # The number that readers see, since `1. 1. 1.` would start over after a cut.
                start, numbers = self._lists[-1]
                number = min(next(numbers), 999_999_999) if token.info else ""
                self._containers.append(Container(f"{number}{token.markup} ", start))

    def _leaf(self, token: Token, index: int) -> tuple[Block, list[str]]:
        start, end = _span(token)
        block = Block("prose", tuple(self._containers), self._shared, start > self._last_end)
        found = self._fill(block, token, index)
        self._shared, self._last_end = len(self._containers), end
        return found

    def _fill(self, block: Block, token: Token, index: int) -> tuple[Block, list[str]]:
        start, end = _span(token)
        match token.type:
            case "paragraph_open":
                return block, self._tokens[index + 1].content.split("\n")
            case "heading_open":
                return replace(block, kind="heading"), [self._opening_line(start)]
            case "hr":
                return replace(block, kind="rule"), [self._opening_line(start)]
            case "fence" | "code_block":
                fence = token.markup or "```"
                code = replace(block, kind="code", head=(fence + token.info,), fence=fence)
                return code, token.content.split("\n")[:-1]
            case "table_open":
                rule, *rows = (row.lstrip("> \t") for row in self._source[start + 1 : end])
                head, columns = (self._opening_line(start), rule), len(re.findall("-+", rule))
                return replace(block, kind="table", head=head, columns=columns), rows
        return block, [""]

    def _opening_line(self, number: int) -> str:
        line = self._source[number]
        for depth, container in enumerate(self._containers):
            if container.is_quote or depth >= self._shared:
                line = re.sub(r"^[ \t]*(?:>|(?:[-+*]|\d+[.)])[ \t])", "", line)
        return line.lstrip(" \t")


def _span(token: Token) -> list[int]:
    assert token.map, "every opening block token has its source lines"
    return token.map


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read very deep nesting as prose. At its own limit, the parser would drop the text."""
    return state.level >= _DEEPEST_LEVEL and paragraph(state, start, end, silent)


_LEAVES = {"paragraph_open", "heading_open", "hr", "fence", "code_block", "table_open"}

# Definitions and underlined headings pass through as the lines they are.
_parser = MarkdownIt("commonmark", {"html": False}).enable("table")
_parser.disable(["inline", "text_join", "reference", "lheading"])
_parser.block.ruler.before("blockquote", "too_deep", _too_deep)
