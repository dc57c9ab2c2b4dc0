"""What a turn yields. Every front end is a renderer of these events.

A resumed turn first repeats the events of the steps it had saved, so a renderer always builds its
picture from nothing. The last event is an `Ending`, and there is exactly one.
"""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class TextAdded:
    """The next piece of the answer, in Markdown."""

    text: str


@dataclass(frozen=True)
class TextReset:
    """A model call broke off and starts again: the answer so far is now `text`."""

    text: str


@dataclass(frozen=True)
class ToolStarted:
    call_id: str
    name: str
    arguments: dict[str, Any]
    label: str
    """Plain, untrusted text, such as "Calculating 15 * 7"."""


@dataclass(frozen=True)
class ToolFinished:
    """Always follows a `ToolStarted` with the same `call_id`."""

    call_id: str
    name: str
    label: str
    outcome: Literal["done", "failed", "denied"]
    seconds: float
    result: str
    """What the model was given."""
    is_replay: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class FileShared:
    """A file that the agent made for the people in the conversation."""

    call_id: str
    name: str
    data: bytes


@dataclass(frozen=True)
class HandedOff:
    specialist: str


@dataclass(frozen=True)
class ChecklistItem:
    text: str
    state: Literal["open", "done", "blocked"] = "open"
    reason: str = ""


@dataclass(frozen=True)
class ChecklistChanged:
    items: tuple[ChecklistItem, ...]


@dataclass(frozen=True)
class TokensUsed:
    """The usage of one model call, or of all that went into a summary."""

    input: int
    output: int
    is_replay: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Answered:
    text: str
    """The whole answer: what the text events add up to."""


@dataclass(frozen=True)
class ApprovalNeeded:
    """The turn waits. Run it again with this `id` in `Turn.decisions`."""

    id: str
    tool: str
    arguments: dict[str, Any]
    label: str
    outcome_unknown: bool = False
    """The call was begun once and may have taken effect; approving repeats it."""


@dataclass(frozen=True)
class Failed:
    """The turn can't go on now. Running it again resumes it."""

    reason: str
    """The cause in plain words, safe to show."""


Ending = Answered | ApprovalNeeded | Failed
Event = (
    TextAdded
    | TextReset
    | ToolStarted
    | ToolFinished
    | FileShared
    | HandedOff
    | ChecklistChanged
    | TokensUsed
    | Ending
)
