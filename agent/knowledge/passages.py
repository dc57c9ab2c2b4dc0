"""Cuts a document into passages that follow its headings."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from agent.files.conversion import kind_of

PASSAGE_LENGTH = 1000
"""Characters. Ten fit in a tool result, and the embedding model was trained on about as many."""

_LONGEST_SECTION_NAME = 150
_WITH_HEADINGS = {".md", ".markdown", ".mdx", ".rst"}
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n([\w-]+:.*?\n)---[ \t]*\n", re.DOTALL)
_CELL = re.compile(r"[^,;|\s][^,;|\t]*")
_blocks = MarkdownIt().disable(["inline", "html_block", "reference"])
_inline = MarkdownIt()


@dataclass(frozen=True)
class Passage:
    section: str
    """The headings above it, outermost first."""
    text: str

    def in_context(self, name: str) -> str:
        """What is searched: a passage often leaves its subject to the file name and headings."""
        return f"{PurePosixPath(name).stem}\n{self.section}\n{self.text}"


def passages(name: str, text: str) -> list[Passage]:
    suffix = PurePosixPath(name).suffix.lower()
    has_headings = suffix in _WITH_HEADINGS or kind_of(name) != "text"
    is_table = suffix in (".csv", ".tsv") or kind_of(name) == "spreadsheet"
    return [
        Passage(section[-_LONGEST_SECTION_NAME:], piece)
        for section, body in (_sections(text) if has_headings else [("", text)])
        for piece in (_rows(body) if is_table else pieces(body, PASSAGE_LENGTH))
    ]


def pieces(text: str, limit: int) -> Iterator[str]:
    """Parts of about equal length, none over `limit`, cut at the strongest break nearby."""
    text, start = text.strip(), 0
    while (left := len(text) - start) > 0:
        even = left // math.ceil(left / limit)
        latest = start + min(limit, even * 4 // 3)
        end = len(text) if left <= limit else _break(text, start + even * 2 // 3, latest)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _break(text: str, earliest: int, latest: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + len(mark)
    return latest


def _rows(table: str) -> Iterator[str]:
    """Each part repeats the header, without which its cells would mean little."""
    header = _header(table.strip().split("\n", 10)[:10])
    if len(header) > PASSAGE_LENGTH // 3:
        return pieces(table, PASSAGE_LENGTH)
    parts = pieces(table, PASSAGE_LENGTH - len(header) - 1)
    return (f"{header}\n{part}" if number else part for number, part in enumerate(parts))


def _header(rows: list[str]) -> str:
    """The first row with several cells: a title or a note may stand above it."""
    return next((row for row in rows if len(_CELL.findall(row)) > 1), rows[0])


def _sections(markdown: str) -> Iterator[tuple[str, str]]:
    # Left as it is, the last line of front matter would read as an underlined heading.
    markdown = _FRONT_MATTER.sub(r"\1\n", markdown)
    lines = re.split(r"\r\n?|\n", markdown)
    trail: dict[int, str] = {}
    start = 0
    for level, title, first, after in [*_headings(markdown), (0, "", len(lines), 0)]:
        body = "\n".join(lines[start:first])
        if not body.strip() and trail and level <= max(trail):
            body = trail[max(trail)]  # a heading with nothing under it is still findable
        yield " › ".join(filter(None, trail.values())), body
        trail = {depth: above for depth, above in trail.items() if depth < level} | {level: title}
        start = after


def _headings(markdown: str) -> Iterator[tuple[int, str, int, int]]:
    """Each heading's level and title, its first line and the line after it."""
    tokens = _blocks.parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            title = _plain(tokens[index + 1].content[:PASSAGE_LENGTH])
            # A longer one is a paragraph that happens to stand above a rule.
            if len(title) <= _LONGEST_SECTION_NAME:
                yield int(token.tag[1]), title, token.map[0], token.map[1]


def _plain(heading: str) -> str:
    words = _inline.parseInline(heading.replace("\n", " "))[0].children or []
    text = "".join(word.content for word in words if word.type in ("text", "code_inline"))
    return text.strip(" ¶")
