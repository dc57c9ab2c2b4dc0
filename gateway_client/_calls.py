"""Puts streamed pieces of tool calls together, however a gateway labels them."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from gateway_client._text import clean_json

# Some translators send `{}` as a placeholder before or after the real arguments.
_PLACEHOLDER = re.compile(r"\A\s*\{\s*\}\s*(?=\{)")


@dataclass
class Call:
    """A tool call as the model wrote it."""

    name: str = ""
    id: str = ""
    pieces: list[str] = field(default_factory=list)
    extra_content: Any = None
    """Gemini's signature, which has to be sent back on the same call."""
    is_broken: bool = False
    is_announced: bool = False
    """Whether its name has been given since the last piece of its arguments."""

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def arguments(self) -> dict[str, Any] | None:
        """The arguments, or None unless they are one whole JSON object. Nothing is repaired."""
        text = _PLACEHOLDER.sub("", self.text)
        if text.endswith("}{}"):
            text = text.removesuffix("{}")
        try:
            value = _parse(text or "{}")
            if isinstance(value, str):  # Encoded twice.
                value = _parse(value)
            value = clean_json({} if value is None else value)
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) and not self.is_broken else None


class CallAssembler:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._by_index: dict[object, Call] = {}
        self._by_id: dict[str, Call] = {}

    def add(self, delta: dict[str, Any]) -> None:
        """Take in one entry of OpenAI's `tool_calls`."""
        function = delta.get("function") or {}
        name, piece = function.get("name") or "", _as_text(function.get("arguments"))
        call_id, index = str(delta.get("id") or ""), delta.get("index")
        call = self._continued(call_id, index, name, piece)
        if call is None or _is_another(call, name, piece):
            call = Call(name or (call.name if call else ""))
            self.calls.append(call)
        call.name, call.id = call.name or name, call.id or call_id
        call.extra_content = delta.get("extra_content") or call.extra_content
        call.is_announced = not piece and (call.is_announced or bool(name))
        call.pieces.append(piece)
        self._by_index[index] = self._by_id[call_id] = call

    def _continued(self, call_id: str, index: object, name: str, piece: str) -> Call | None:
        at_index = self._by_index.get(index) if index is not None else None
        if call_id and call_id in self._by_id:
            # Parallel calls can share an id, and then only the index tells them apart.
            return at_index if at_index and at_index.id == call_id else self._by_id[call_id]
        if call_id and (name or not piece):
            return None
        if at_index or (name and index is not None):
            return at_index
        return self.calls[-1] if self.calls else None


def _is_another(call: Call, name: str, piece: str) -> bool:
    """Whether a piece that is labelled like `call` really begins the next call."""
    if name and call.name and name != call.name:
        return True
    begins = (bool(name) or call.is_announced) and piece.lstrip().startswith("{")
    return begins and piece.strip() != "{}" and call.text.endswith("}") and bool(call.arguments())


def _as_text(arguments: object) -> str:
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _parse(text: str) -> Any:
    return json.loads(text, strict=False, parse_constant=_refuse)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
