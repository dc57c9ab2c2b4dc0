"""Turns a response's bytes into events, whether it is an event stream or one JSON document.

The SSE libraries drop too much of what gateways send: a first event after a BOM, a last one
without its blank line, `data:` lines with no blank line between them, and the `error:` field.
"""

import json
from codecs import BOM_UTF8
from typing import Any

Event = dict[str, Any] | str
"""A JSON object, or the text of anything else, such as `[DONE]`."""

_decode = json.JSONDecoder(strict=False).decode


class EventParser:
    def __init__(self) -> None:
        self.is_document = False
        self._has_begun = False
        self._unread = bytearray()
        self._ended_with_cr = False
        self._data: list[str] = []
        self._is_error = False

    def feed(self, data: bytes) -> list[Event]:
        if not self._has_begun:
            data = self._begin(data)
        if self._ended_with_cr:
            data = data.removeprefix(b"\n")
        self._ended_with_cr = data.endswith(b"\r")
        if self.is_document or (b"\n" not in data and b"\r" not in data):
            self._unread += data
            return []
        # Split as bytes: str.splitlines would also break at U+2028, which JSON may contain.
        lines = (bytes(self._unread) + data).splitlines()
        self._unread[:] = b"" if data.endswith((b"\n", b"\r")) else lines.pop()
        return self._read(lines)

    def finish(self) -> list[Event]:
        if self.is_document:
            return [parse(self._unread.decode(errors="replace"))]
        return self._read([bytes(self._unread), b""])

    def _begin(self, data: bytes) -> bytes:
        """Look at the content rather than its type, which gateways get wrong both ways."""
        self._unread += data
        start = bytes(self._unread).removeprefix(BOM_UTF8).lstrip()
        if not start or BOM_UTF8.startswith(self._unread):
            return b""
        self._has_begun, self.is_document = True, start.startswith((b"{", b"["))
        self._unread.clear()
        return start

    def _read(self, lines: list[bytes]) -> list[Event]:
        events: list[Event] = []
        for line in lines:
            name, _, value = line.partition(b":")
            if name == b"data":
                self._read_data(value.decode(errors="replace").strip(), events)
            elif not line:
                self._end_event(events)
            elif name == b"event":
                self._is_error = value.strip() == b"error"
            elif name == b"error":
                events.append({"error": parse(value.decode(errors="replace").strip())})
        return events

    def _read_data(self, text: str, events: list[Event]) -> None:
        event = parse(text)
        if event == "[DONE]":
            self._end_event(events)
        elif self._is_error or isinstance(event, str) or self._is_inside_object():
            self._data.append(text)
            return
        events.append(event)

    def _is_inside_object(self) -> bool:
        return bool(self._data) and self._data[0].startswith("{")

    def _end_event(self, events: list[Event]) -> None:
        if self._is_error:
            events.append({"error": parse("\n".join(self._data)) or "error"})
        elif self._data:
            whole = parse("\n".join(self._data))
            events.extend(map(parse, self._data) if isinstance(whole, str) else [whole])
        self._data.clear()
        self._is_error = False


def parse(text: str) -> Event:
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, list) and len(value) == 1:  # Gemini wraps its errors in a list.
        value = value[0]
    return value if isinstance(value, dict) else text
