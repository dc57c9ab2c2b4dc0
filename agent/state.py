"""What the graph remembers of a conversation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from agent.config import GENERAL
from agent.events import ChecklistItem, TokensUsed

Checklist = tuple[ChecklistItem, ...]


@dataclass(frozen=True)
class Citation:
    number: int
    title: str
    url: str | None = None


@dataclass(frozen=True)
class Result:
    text: str
    outcome: Literal["done", "failed", "denied"] = "done"
    label: str = ""
    """Empty for a call that nobody was shown."""
    seconds: float = 0
    lost_attempts: int = 0
    """How often the call was begun before, without reporting back."""
    is_uncertain: bool = False
    """Nobody knows whether it took effect."""
    is_outside_text: bool = False
    citations: tuple[Citation, ...] = ()
    shared_files: tuple[str, ...] = ()
    checklist: Checklist | None = None
    specialist: str | None = None
    usage: TokensUsed | None = None


@dataclass(frozen=True)
class Call:
    id: str
    """Bobbin's own, because models reuse theirs."""
    model_id: str
    name: str
    arguments: dict[str, Any]
    is_broken: bool = False
    result: Result | None = None

    def attempt_id(self, lost_attempts: int) -> str:
        """Names one attempt in events and approvals, so that a yes never counts for the next."""
        return f"{self.id}-{lost_attempts}"


@dataclass(frozen=True)
class Step:
    """One reply of the model, and what came of it."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: TokensUsed | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    """What the backend wants back with its calls, such as reasoning."""
    reminder: str = ""
    """What the checklist gate said to it."""

    @property
    def is_settled(self) -> bool:
        return all(call.result for call in self.calls)


@dataclass(frozen=True)
class Image:
    name: str
    type: str


@dataclass(frozen=True)
class Exchange:
    """A message and, if it was a question, Bobbin's work on it."""

    number: int
    message_id: str
    text: str
    speaker: str = ""
    author: str = ""
    role: Literal["person", "bot", "assistant"] = "person"
    attachment_notes: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Each attachment that could not be read, with the reason."""
    images: tuple[Image, ...] = ()
    status: Literal["heard", "open", "answered", "stopped"] = "heard"
    came_with_outside_text: bool = False
    first_specialist: str = GENERAL
    given_checklist: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    footer: str = ""
    """What Bobbin added to the model's words: sources, and anything left undone."""
    room: int | None = None
    """The tokens that the prompt must fit in, once the gateway has refused a longer one."""
    must_compact: bool = False

    @property
    def answer(self) -> str:
        return "\n\n".join(step.text for step in self.steps if step.text) + self.footer

    @property
    def calls(self) -> Iterator[Call]:
        return (call for step in self.steps for call in step.calls)

    @property
    def results(self) -> list[Result]:
        return [call.result for call in self.calls if call.result]

    @property
    def citations(self) -> list[Citation]:
        return [citation for result in self.results for citation in result.citations]

    @property
    def specialist(self) -> str:
        chosen = (result.specialist for result in reversed(self.results) if result.specialist)
        return next(chosen, self.first_specialist)

    @property
    def checklist(self) -> Checklist:
        changed = (result.checklist for result in reversed(self.results) if result.checklist)
        return next(changed, tuple(map(ChecklistItem, self.given_checklist)))

    @property
    def has_read_outside(self) -> bool:
        return self.came_with_outside_text or any(each.is_outside_text for each in self.results)


@dataclass(frozen=True)
class Summary:
    text: str = ""
    through: int = 0
    """The number of the last exchange that it covers."""
    urls: tuple[str, ...] = ()


@dataclass(frozen=True)
class History:
    """Everything before the current turn."""

    recent: tuple[Exchange, ...] = ()
    summary: Summary = Summary()
    folded_through: int = 0
    """Exchanges up to this number have left `recent` for the archive."""


class State(TypedDict):
    """Two channels, so that a step saves the current turn and not the history."""

    history: History
    current: Exchange | None


class Working(TypedDict):
    """The state as a node sees it, when there is always a turn."""

    history: History
    current: Exchange


class Update(TypedDict, total=False):
    history: History
    current: Exchange | None


def exchanges(state: State | Working) -> tuple[Exchange, ...]:
    current = state["current"]
    return (*state["history"].recent, *([current] if current else []))
