"""The words that every front end uses for the same things. All of it is plain, untrusted text."""

from agent.events import ChecklistItem

OUTCOME_UNKNOWN = (
    "I lost track of this call, so its outcome is unknown: it may already have happened. "
    "Check, and approve only if it should run again."
)
UNEXPECTED = "Something went wrong inside Bobbin. Its log has the details."
SHOWN_OTHERWISE = {"hand_off", "set_checklist", "complete_checklist_item"}
"""Tools whose success needs no activity line, since its effect is on show."""

_LINE_LENGTH = 200
_MARKS = {"running": "⏳", "done": "✓", "failed": "✗", "denied": "⊘", "stopped": "■"}
_BOXES = {"open": "☐", "done": "☑", "blocked": "⊘"}


def activity_line(label: str, outcome: str, seconds: float = 0) -> str:
    state = [] if outcome == "done" else [outcome]
    duration = [] if outcome in ("running", "denied") else [_duration(seconds)]
    return " · ".join([f"{_MARKS[outcome]} {clipped(label)}", *state, *duration])


def hand_off_line(specialist: str) -> str:
    return f"→ The {clipped(specialist)} specialist took over"


def checklist_line(item: ChecklistItem) -> str:
    reason = f" · blocked: {clipped(item.reason)}" if item.state == "blocked" else ""
    return f"{_BOXES[item.state]} {clipped(item.text)}{reason}"


def runbook_question(name: str, prompt: str, details: str) -> str:
    return " ".join(filter(None, [f"Run the {name} runbook.", prompt, details]))


def clipped(text: str) -> str:
    line = " ".join(text[: 4 * _LINE_LENGTH].split())
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"


def _duration(seconds: float) -> str:
    return "<0.1 s" if seconds < 0.1 else f"{seconds:.1f} s"
