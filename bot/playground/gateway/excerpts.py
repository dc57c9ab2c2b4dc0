"""Tool results, which are written for a model, made fit for a person to read."""

import re
import textwrap

_LAYER = re.compile(r'^( *)\[([A-Z_-]+)\] (?:"(.*?)" #|.* text="(.*)")', re.MULTILINE)
_PASSAGE = re.compile(r"^- \[(\d+)\] (.+?): (.+)", re.MULTILINE)


def quote(text: str, limit: int = 600) -> str:
    excerpt = text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + " …"
    return textwrap.indent(excerpt.strip(), "> ", lambda _: True)


def layers(design: str) -> list[str]:
    """The lines of a nested list. Figma's server gives a text layer's words in place of a name."""
    return [
        f"{indent}- **{name or words}** ({kind.lower()})"
        for indent, kind, name, words in _LAYER.findall(design)
    ]


def passages(found: str) -> list[str]:
    return [
        f"**{title}** [{number}]\n{quote(_with_lines(text))}"
        for number, title, text in _PASSAGE.findall(found)
    ]


def _with_lines(passage: str) -> str:
    """A search gives each passage as one line, which runs its tables and lists together."""
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", passage)
    text = re.sub(r" ?```\w* (.+?) ``` ?", r"\n```\n\1\n```\n", text)
    text = re.sub(r"(?<=[.:;]) (?=(?:-|\d\.) )", "\n", text)
    if rule := re.search(r"\|(?: :?-+:? \|)+", text):
        row = r"\|" + r"[^|]*\|" * (rule[0].count("|") - 1)
        text = re.sub(f"(?:{row} ?)+", lambda table: _rows(row, table[0]), text)
    return text.strip()


def _rows(row: str, table: str) -> str:
    return "\n\n" + "\n".join(re.findall(row, table)) + "\n\n"
