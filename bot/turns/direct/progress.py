"""Joins the runs of one turn, between its approvals, into one stream of events."""

from collections import Counter
from collections.abc import Hashable

from agent.events import (
    Event,
    FileShared,
    TextAdded,
    TextReset,
    TokensUsed,
    ToolFinished,
    ToolStarted,
)


class Progress:
    def __init__(self) -> None:
        self.tokens = TokensUsed(0, 0)
        self._pieces: list[str] = []
        self._seen: Counter[Hashable] = Counter()
        self._events_to_skip: Counter[Hashable] = Counter()
        self._characters_to_skip = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def expect_replay(self) -> None:
        """The next run starts by repeating all that came before, not always in the same order."""
        self._events_to_skip = self._seen.copy()
        self._characters_to_skip = len(self.text)

    def add(self, event: Event) -> Event | None:
        """Whatever is new in the event."""
        if isinstance(event, TextAdded):
            return self._add_text(event.text)
        if isinstance(event, TextReset):
            self._pieces = [event.text]
            return event
        if self._events_to_skip[key := _identity(event)]:
            self._events_to_skip[key] -= 1
            return None
        self._seen[key] += 1
        if isinstance(event, TokensUsed):
            self.tokens = TokensUsed(
                self.tokens.input + event.input, self.tokens.output + event.output
            )
        return event

    def _add_text(self, text: str) -> TextAdded | None:
        new = text[self._characters_to_skip :]
        self._characters_to_skip -= len(text) - len(new)
        self._pieces.append(new)
        return TextAdded(new) if new else None


def _identity(event: Event) -> Hashable:
    if isinstance(event, ToolStarted | ToolFinished | FileShared):
        return type(event).__name__, event.call_id, event.name
    return event
