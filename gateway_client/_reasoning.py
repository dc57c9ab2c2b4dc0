"""Reasoning is never shown, but some backends need it back beside their tool calls."""

import re
from typing import Any

_TAGS = ("think", "thinking", "thought", "reasoning")
_OPENING = re.compile(rf"\s*<({'|'.join(_TAGS)})>")
_PROSE_FIELDS = ("text", "summary", "thinking")


class ReasoningFilter:
    """Drops a leading `<think>…</think>` from streamed text. Later tags are part of the answer."""

    def __init__(self, closing_tag_only: bool) -> None:
        self._closing_tag_only = closing_tag_only
        self._held = ""
        self._is_answering = False

    def feed(self, text: str) -> str:
        if self._is_answering:
            return text
        self._held += text
        while (end := self._end_of_reasoning()) is not None:
            self._held, self._closing_tag_only = self._held[end:], False
        if self._closing_tag_only or self._may_be_reasoning():
            return ""
        answer, self._held, self._is_answering = self._held.lstrip("\r\n"), "", True
        return answer

    def finish(self, was_cut: bool) -> str:
        """What was held back in case it was reasoning, and turned out not to be."""
        if _OPENING.match(self._held) or (self._closing_tag_only and was_cut):
            return ""
        return self._held.lstrip()

    def _end_of_reasoning(self) -> int | None:
        opening = _OPENING.match(self._held)
        if not opening and not self._closing_tag_only:
            return None
        closing = f"</{opening[1] if opening else 'think'}>"
        start = self._held.find(closing)
        return None if start < 0 else start + len(closing)

    def _may_be_reasoning(self) -> bool:
        start = self._held.lstrip()
        return bool(_OPENING.match(start)) or any(f"<{tag}>".startswith(start) for tag in _TAGS)


class KeptReasoning:
    """Collects reasoning that arrives in fields of its own, in the form it is sent back in."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._blocks: dict[str, list[dict[str, Any]]] = {}

    def add_text(self, field: str, piece: str) -> None:
        self._texts.setdefault(field, []).append(piece)

    def add_block(self, field: str, piece: dict[str, Any]) -> None:
        if field == "content_blocks":
            piece = piece.get("delta", piece)
            if not piece.keys() & {"thinking", "signature", "data"}:
                return  # Portkey repeats the answer and its calls here.
            piece = {"type": "redacted_thinking" if "data" in piece else "thinking", **piece}
        blocks = self._blocks.setdefault(field, [])
        if blocks and _continues(blocks[-1], piece):
            blocks[-1] = _joined(blocks[-1], piece)
        else:
            blocks.append(piece)

    def fields(self) -> dict[str, Any]:
        return {field: "".join(pieces) for field, pieces in self._texts.items()} | self._blocks


def _continues(block: dict[str, Any], piece: dict[str, Any]) -> bool:
    is_sealed = block.get("signature") or block.get("data")
    return not is_sealed and all(block.get(key) == piece.get(key) for key in ("type", "index"))


def _joined(block: dict[str, Any], piece: dict[str, Any]) -> dict[str, Any]:
    joined = block | {key: value for key, value in piece.items() if value}
    for key in _PROSE_FIELDS:
        # The piece that brings the signature may repeat the whole text.
        is_repeat = piece.get("signature") and piece.get(key) == block.get(key)
        if block.get(key) and piece.get(key) and not is_repeat:
            joined[key] = block[key] + piece[key]
    return joined
