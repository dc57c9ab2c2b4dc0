"""How a reply looks: a picture of the turn in, Slack messages out.

Each function takes `plain`, for when Slack has refused the blocks and only text will do.
"""

import json
from collections.abc import Sequence

from agent.events import Answered, ApprovalNeeded, ChecklistItem, Failed
from bot import wording
from bot.slack.api import Payload
from bot.slack.inert import escape, fenced, inert_markdown, literal, notification_text
from bot.slack.picture import Activity, Picture, Stopped
from bot.slack.posts import Content
from bot.slack.splitting import split_markdown, split_plain
from bot.turns.approvals import Approval
from bot.turns.runs import Run

_LINES_PER_MESSAGE = 25


def answer(picture: Picture, run: Run, plain: bool) -> list[Content]:
    note, controls = _footer(picture, run)
    if plain:
        return _plain("\n\n".join(filter(None, [picture.text.strip(), note])))
    text = picture.text if picture.ending or picture.has_words else ""
    pieces = _markdown(text) or [Content(escape(note or "…"))]
    footer = [_context(note)] if note else []
    return _with_blocks(pieces, footer + controls)


def activity(lines: Sequence[Activity], plain: bool) -> list[Content]:
    return _lines([_activity_line(line) for line in lines], plain)


def checklist(items: Sequence[ChecklistItem], plain: bool) -> list[Content]:
    return _lines([wording.checklist_line(item) for item in items], plain)


def approval(asked: Approval, turn: str, plain: bool) -> list[Content]:
    """The call's exact arguments, however long, with the buttons or the decision under them."""
    request = asked.request
    heading = wording.OUTCOME_UNKNOWN if request.outcome_unknown else "May I go ahead?"
    arguments = fenced(json.dumps(request.arguments, indent=2, ensure_ascii=False), "json")
    subject = f"{literal(wording.clipped(request.label))} ({literal(request.tool)})"
    text = f"**{heading}**\n\n{subject}\n\n{arguments}"
    if plain:
        return [*_plain(text), Content("Approval", [_decision(asked, turn)])]
    return _with_blocks(_markdown(text), [_decision(asked, turn)])


def question(text: str, asker: str) -> Content:
    """The root of a thread that a slash command opens. A very long question is shown in part."""
    first, *rest = split_plain(f"{asker} asked: {text}", 3800)
    return Content(first + (" …" if rest else ""))


def _footer(picture: Picture, run: Run) -> tuple[str, list[Payload]]:
    match picture.ending:
        case Answered():
            return "" if picture.text.strip() else "I have nothing to add.", [_feedback(run.id)]
        case Failed(reason):
            return f"⚠️ {reason}", [_actions(_button("Retry", f"{run.number} {run.id}"))]
        case ApprovalNeeded():
            return "Waiting for approval below.", []
        case Stopped(note):
            return note, []
    return "" if picture.has_words else "Thinking…", [_actions(_button("Stop", run.id))]


def _decision(asked: Approval, turn: str) -> Payload:
    if asked.decision is None:
        value = f"{turn} {asked.request.id}"
        return _actions(_button("Approve", value, "primary"), _button("Deny", value, "danger"))
    if asked.decided_by:
        return _context(f"{asked.decision.capitalize()} by {asked.decided_by}.")
    if asked.decision == "expired":
        return _context("Expired: nobody decided in time.")
    return _context("Withdrawn.")


def _activity_line(line: Activity) -> str:
    if line.outcome == "handed off":
        return wording.hand_off_line(line.label)
    return wording.activity_line(line.label, line.outcome, line.seconds)


def _lines(lines: list[str], plain: bool) -> list[Content]:
    if plain:
        return _plain("\n".join(lines))
    batches = (
        lines[at : at + _LINES_PER_MESSAGE] for at in range(0, len(lines), _LINES_PER_MESSAGE)
    )
    return [Content(escape(batch[-1]), [_context(line) for line in batch]) for batch in batches]


def _markdown(text: str) -> list[Content]:
    pieces = split_markdown(inert_markdown(text))
    if len(pieces) > 1:
        # A cut inside inline code can turn what was code into a link or an image.
        pieces = [inert_markdown(piece) for piece in pieces]
    return [
        Content(notification_text(piece), [{"type": "markdown", "text": piece}]) for piece in pieces
    ]


def _plain(text: str) -> list[Content]:
    return [Content(piece) for piece in split_plain(text)]


def _with_blocks(pieces: list[Content], blocks: list[Payload]) -> list[Content]:
    *earlier, last = pieces
    return [*earlier, Content(last.text, last.blocks + blocks)]


def _context(text: str) -> Payload:
    return {"type": "context", "elements": [_label(text[:2900])]}


def _label(text: str) -> Payload:
    """Plain text can neither ping nor link."""
    return {"type": "plain_text", "text": text, "emoji": False}


def _actions(*buttons: Payload) -> Payload:
    return {"type": "actions", "elements": list(buttons)}


def _button(label: str, value: str, style: str | None = None) -> Payload:
    button = {"type": "button", "action_id": label.lower(), "text": _label(label), "value": value}
    return button | ({"style": style} if style else {})


def _feedback(turn: str) -> Payload:
    buttons = {
        "type": "feedback_buttons",
        "action_id": "feedback",
        "positive_button": {"text": _label("Helpful"), "value": f"helpful {turn}"},
        "negative_button": {"text": _label("Not helpful"), "value": f"unhelpful {turn}"},
    }
    return {"type": "context_actions", "elements": [buttons]}
