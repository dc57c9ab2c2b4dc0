"""Replaces one piece of a text file and leaves every other byte as it was."""

import re

from agent.tool import ToolError

_LINE_END = r"\r\n|\r(?!\n)|\n"


def replace_once(data: bytes, old: str, new: str) -> bytes:
    """A line end in `old` matches any kind, and those in `new` become the file's own."""
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise ToolError("Only UTF-8 text can be edited. Write a new file instead.") from error
    start, end = _only_match(text, old)
    nearby = re.compile(_LINE_END).search(text, start) or re.search(_LINE_END, text)
    line_end = nearby.group() if nearby else "\n"
    return (text[:start] + line_end.join(re.split(_LINE_END, new)) + text[end:]).encode()


def _only_match(text: str, old: str) -> tuple[int, int]:
    if not old:
        raise ToolError("`old` is empty. Give the exact text to replace.")
    pattern = re.compile(
        r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, re.split(_LINE_END, old)))
    )
    match = pattern.search(text)
    if not match:
        raise ToolError("`old` is not in the file. Read the file and copy the text exactly.")
    if pattern.search(text, match.start() + 1):
        raise ToolError("`old` is in the file more than once. Include more of the text around it.")
    return match.span()
