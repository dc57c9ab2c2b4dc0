"""What a front end gives the agent to run one turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Ownership:
    """The right to write to a conversation. It lapses when someone takes a higher number."""

    conversation: str
    number: int


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes = b""
    problem: str = ""
    """Why the front end could not fetch it, in plain words."""


@dataclass(frozen=True)
class Message:
    id: str
    """Unique everywhere. `Agent.erase` takes it to remove the message and what came of it."""
    text: str
    speaker: str = ""
    attachments: Sequence[Attachment] = ()
    role: Literal["person", "bot", "assistant"] = "person"
    """`bot` is another program, such as an alert; `assistant` is an earlier answer of Bobbin's."""
    author: str = ""
    """The speaker's id in the front end."""


@dataclass(frozen=True)
class Audience:
    """Who can see the reply. This, and never the prompt, decides what a tool may read."""

    memory: str
    """Names the facts that this audience shares: one person's DMs, a channel or a conversation."""
    channel: str | None = None
    """The Slack channel's id; None in DMs, the API and the terminal."""


@dataclass(frozen=True)
class Turn:
    ownership: Ownership
    question: Message
    """Its id names the turn: running a turn that was begun resumes it."""
    audience: Audience
    earlier: Sequence[Message] = ()
    """What was said before the question. Messages that the conversation already has are skipped."""
    time_zone: str = "UTC"
    specialist: str | None = None
    checklist: Sequence[str] = ()
    decisions: Mapping[str, bool] = field(default_factory=dict)
    """Every approval decided in this turn so far, by `ApprovalNeeded.id`."""
    can_approve: bool = True
    """False where nobody can be asked: a call that needs approval is refused, with the reason."""
    can_reset: bool = True
    """False where text can't be taken back: a stream that breaks fails the turn instead."""
