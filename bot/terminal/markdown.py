"""Markdown for a terminal: safe to print, and cheap to draw while it is still arriving."""

import re
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

# Escape sequences start with one of the first two ranges; the next two reorder what is shown.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE = re.compile(r"(?<![^\r\n])[^\r\n]*(?:\r\n|\r|\n)")
_SHORT = 2000
# With these rules on, rich would drop `List<String>`, an image's address and `[1]: address`.
_PARSER = MarkdownIt("js-default").disable(["image", "reference"])


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r", ""))


class _WholeTable(TableElement):
    """Folds a long cell, where rich would cut it short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _BareCode(CodeBlock):
    """No margin, so that copied code keeps its indentation."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "table_open": _WholeTable,
        "fence": _BareCode,
        "code_block": _BareCode,
    }

    def __init__(self, source: str) -> None:
        # A link shows its address, so that its words can't disguise it.
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        # As in any chat, a new line is meant as one.
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"


def render(console: Console, source: str) -> list[Text]:
    """Rows without padding, or blank ones at either end."""
    rows = list(_rows(console, printable(source)))
    filled = [at for at, row in enumerate(rows) if row]
    return rows[filled[0] : filled[-1] + 1] if filled else []


def _rows(console: Console, source: str) -> Iterator[Text]:
    for segments in console.render_lines(_Markdown(source), pad=False):
        # Parsing decodes `%1b` and `&#8238;`, so the result is cleaned too.
        row = Text.assemble(*((printable(each.text), each.style or "") for each in segments))
        row.rstrip()
        yield row


class Blocks:
    """Splits a growing text into finished blocks, which are printed once, and an open one."""

    def __init__(self) -> None:
        self.taken = 0
        """How many characters have left as finished."""
        self._pieces: list[str] = []
        self._parsed_length = 0

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def reset(self, text: str) -> bool:
        """Go back to `text`. False if more than that has been taken already."""
        is_clean = self.taken <= len(text)
        self._pieces, self._parsed_length = [text[self.taken :]], 0
        self.taken = min(self.taken, len(text))
        return is_clean

    def take_finished(self) -> str:
        text = self._open()
        # A long block is parsed again only once it has grown by a tenth: the sum stays linear.
        if _SHORT < self._parsed_length > len(text) / 1.1:
            return ""
        lines = _LINE.findall(text)
        blocks = [
            each.map for each in _PARSER.parse("".join(lines)) if each.level == 0 and each.map
        ]
        length = sum(map(len, lines[: blocks[-1][0]])) if blocks else 0
        self._parsed_length = len(text) - length
        return self._take(length)

    def take_all(self) -> str:
        self._parsed_length = 0
        return self._take(len(self._open()))

    def tail(self, width: int, height: int) -> str:
        """About a screenful of the open block, under the lines that say what kind it is."""
        text = self._open()
        end = "\n".join(text[-width * height :].split("\n")[-2 * height :])
        start = text[: min(len(text) - len(end), 4 * width)]
        return "".join(start.splitlines(keepends=True)[:2]) + end

    def _open(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def _take(self, length: int) -> str:
        text = self._open()
        self._pieces = [text[length:]]
        self.taken += length
        return text[:length]
