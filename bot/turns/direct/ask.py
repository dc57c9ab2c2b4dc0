"""What a front end asks of a direct turn."""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from agent.events import ApprovalNeeded, Failed
from agent.turn import Message
from bot.config import Config
from bot.errors import BobbinError
from bot.wording import runbook_question

Kind = Literal["api", "terminal"]


@dataclass(frozen=True)
class Declined(Failed):
    """The ending of a turn that a token cap kept from starting."""


@dataclass(frozen=True)
class Assignment:
    """Who answers, and the steps that they must work through."""

    specialist: str | None = None
    checklist: Sequence[str] = ()
    runbook_question: str = ""

    def question(self, words: str) -> str:
        return f"{self.runbook_question} {words}".strip() if self.runbook_question else words


@dataclass(frozen=True)
class Ask:
    kind: Kind
    conversation: str
    messages: Callable[[Sequence[str]], Sequence[Message]]
    """What to add to the conversation, ending with the question.

    It is called once the conversation is owned, with the ids of the messages there whose
    `author` is `kind`, oldest first.
    """
    assignment: Assignment = Assignment()
    time_zone: str = "UTC"
    can_reset: bool = True
    approve: Callable[[ApprovalNeeded], Awaitable[bool]] | None = None
    """Without it, a call that needs approval is refused."""
    approver: str | None = None
    """For the audit trail."""


def conversation_id(kind: Kind, name: str) -> str:
    """Whatever a caller names a conversation, it is in that front end's own namespace."""
    return f"{kind}:{digest(name)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def assign(
    config: Config, specialist: str | None, runbook: str | None, checklist: Sequence[str] = ()
) -> Assignment:
    """Raises `BobbinError` for a name that `bobbin.toml` does not have."""
    if specialist:
        specialist = _named("specialist", specialist, config.specialist_names)
    if not runbook:
        return Assignment(specialist, checklist)
    name = _named("runbook", runbook, config.runbooks)
    found = config.runbooks[name]
    question = runbook_question(name, found.prompt, "")
    return Assignment(specialist or found.specialist, [*found.steps, *checklist], question)


def _named(what: str, wanted: str, names: Collection[str]) -> str:
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    hint = f"Choose from {', '.join(names)}." if names else "None is declared in bobbin.toml."
    raise BobbinError(f"There is no {what} called {wanted[:80]!r}. {hint}")
