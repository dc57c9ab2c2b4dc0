"""What a turn has produced so far, built from its events. It knows nothing of pace or limits."""

import time
from dataclasses import dataclass, field

from agent import events
from agent.events import ChecklistItem, FileShared, TokensUsed
from bot.turns.approvals import Approval
from bot.wording import SHOWN_OTHERWISE

SLOW_TOOL_SECONDS = 1.5
"""A call is shown as running only after this long, so a quick one costs no edit."""


@dataclass(frozen=True)
class Stopped:
    """The ending of a turn that a person cut short."""

    note: str = "Stopped."


@dataclass
class Activity:
    label: str
    started: float
    outcome: str = "running"
    seconds: float = 0


@dataclass
class Picture:
    text: str = ""
    activity: dict[str, Activity] = field(default_factory=dict)
    checklist: tuple[ChecklistItem, ...] = ()
    files: dict[str, FileShared] = field(default_factory=dict)
    approvals: list[Approval] = field(default_factory=list)
    tokens: TokensUsed = field(default_factory=lambda: TokensUsed(0, 0))
    ending: events.Ending | Stopped | None = None

    @property
    def has_words(self) -> bool:
        """Markup alone, such as the `##` that opens a heading, would show as a blank message."""
        return any(map(str.isalnum, self.text))

    def add(self, event: events.Event) -> None:
        match event:
            case events.TextAdded():
                self.text += event.text
            case events.TextReset():
                self.text = event.text
            case events.ToolStarted():
                self.activity[event.call_id] = Activity(event.label, time.monotonic())
            case events.ToolFinished(outcome="done") if event.name in SHOWN_OTHERWISE:
                del self.activity[event.call_id]
            case events.ToolFinished():
                self.activity[event.call_id] = Activity(
                    event.label, 0, event.outcome, event.seconds
                )
            case events.HandedOff():
                line = Activity(event.specialist, 0, "handed off")
                self.activity[f"specialist {event.specialist}"] = line
            case events.FileShared():
                self.files[event.name] = event
            case events.ChecklistChanged():
                self.checklist = event.items
            case events.TokensUsed():
                self.tokens = TokensUsed(
                    self.tokens.input + event.input, self.tokens.output + event.output
                )

    def end(self, ending: events.Ending | Stopped) -> None:
        self.ending = ending
        if isinstance(ending, events.Answered):
            self.text = ending.text
        for line in self.activity.values():
            if line.outcome == "running":
                line.outcome, line.seconds = "stopped", time.monotonic() - line.started

    def lines(self, *, running: bool) -> list[Activity]:
        """The activity to show: calls that have finished and, if asked for, slow ones."""
        slow_since = time.monotonic() - SLOW_TOOL_SECONDS
        return [
            line
            for line in self.activity.values()
            if line.outcome != "running" or (running and line.started < slow_since)
        ]
