"""Finds tool calls written as JSON in streamed text, and keeps them out of what is shown."""

import json
import re
from collections.abc import Collection
from typing import Any

from gateway_client._calls import Call

_MARKERS = ("```json", "```tool_call", "```", "<tool_call>", "[TOOL_CALLS]", "<|python_tag|>")
_MARKER = "|".join(map(re.escape, _MARKERS))
_PART_MARKER = "|".join(sorted({re.escape(m[:n]) for m in _MARKERS for n in range(1, len(m))}))
_LEAD = rf"(?:(?P<marker>{_MARKER})\s*+|^[ \t]*+)"
# A call starts on a line of its own or after a marker. JSON inside a sentence is prose.
_START = re.compile(rf"""{_LEAD}(?=(?:\[\s*+)?\{{\s*+["'])""", re.I | re.M)
_MAY_START = re.compile(rf"(?:{_LEAD}(?:\[\s*+)?(?:\{{\s*+)?|{_PART_MARKER})\Z", re.I | re.M)
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.S)
_FENCE_END = re.compile(r"\s*+`{0,3}")
_NAMED = re.compile(r"""["'](tool_name|name)["']\s*:\s*["']([^"']+)""")
_ARGUMENT_KEYS = ("tool_input", "arguments", "parameters")
_CALL_KEYS = {"tool_name", "name", "id", "type", *_ARGUMENT_KEYS}


class TextCallFilter:
    """Holds back text while it may still be a call. Text after a call is a guess, and dropped."""

    def __init__(self, names: Collection[str]) -> None:
        self.calls: list[Call] = []
        self._names = names
        self._text = ""
        self._read_to = 0

    def feed(self, text: str, final: bool) -> str:
        self._text += text
        shown = []
        while start := _START.search(self._text, self._read_to):
            if start["marker"] == "```" and self._text.count("```", 0, start.start()) % 2:
                shown.append(self._pass(start.end("marker")))  # It closes a block of the answer.
                continue
            shown.append(self._pass(start.start()))
            end = self._end_of(start)
            if end is None and not final:
                return "".join(shown)
            self.calls += self._calls_at(start)
            shown.append(self._pass(end or len(self._text)))
        unsure = None if final else _MAY_START.search(self._text, self._read_to)
        shown.append(self._pass(unsure.start() if unsure else len(self._text)))
        return "".join(shown)

    def _pass(self, end: int) -> str:
        start, self._read_to = self._read_to, end
        return "" if self.calls else self._text[start:end]

    def _end_of(self, start: re.Match[str]) -> int | None:
        """Where the JSON and its closing fence end, once that is known."""
        end = _end_of_json(self._text, start.end())
        if end is None or not (start["marker"] or "").startswith("`"):
            return end
        fence = _FENCE_END.match(self._text, end)
        if fence and fence[0].endswith("```"):
            return fence.end()
        return None if fence and fence.end() == len(self._text) else end

    def _calls_at(self, start: re.Match[str]) -> list[Call]:
        source = self._text[start.end() : _end_of_json(self._text, start.end())]
        # JSON that opens the reply, or has a tag of its own, is no example within an answer.
        is_meant = not self._text[: start.start()].strip() or "_" in (start["marker"] or "")
        try:
            value = json.loads(source, strict=False)
        except (ValueError, RecursionError):
            return self._broken_call(source, is_meant)
        calls = [self._call(item, is_meant) for item in (value if type(value) is list else [value])]
        return [call for call in calls if call] if all(calls) else []

    def _call(self, item: Any, is_meant: bool) -> Call | None:
        if not isinstance(item, dict):
            return None
        name = item.get("tool_name", item.get("name"))
        arguments = [item[key] for key in _ARGUMENT_KEYS if key in item]
        is_ours = {"tool_name", "tool_input"} <= item.keys()
        is_shaped = is_ours or (item.keys() <= _CALL_KEYS and (arguments or "tool_name" in item))
        if isinstance(name, str) and is_shaped and (name in self._names or (is_meant and is_ours)):
            return Call(name, pieces=[json.dumps(arguments[0] if arguments else {})])
        return None

    def _broken_call(self, source: str, is_meant: bool) -> list[Call]:
        named = _NAMED.search(source)
        is_ours = source.lstrip("[{\"' \t\r\n").startswith(("tool_n", "tool_i"))
        has_arguments = any(key in source for key in _ARGUMENT_KEYS)
        if named and named[2] in self._names and (named[1] == "tool_name" or has_arguments):
            return [Call(named[2], is_broken=True)]
        return [Call(named[2] if named else "", is_broken=True)] if is_ours and is_meant else []


def _end_of_json(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return None
