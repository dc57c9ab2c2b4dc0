"""A list of what a job needs, which the graph holds the model to."""

from typing import Annotated

from pydantic import Field, StringConstraints

from agent.events import ChecklistItem
from agent.state import Checklist
from agent.tool import ToolContext, ToolError, ToolResult, tool

ItemText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


@tool(doing="Planning the steps", done="Planned the steps", group="checklist")
async def set_checklist(
    items: Annotated[list[ItemText], Field(min_length=1, max_length=30)], context: ToolContext
) -> ToolResult:
    """Set the checklist for a job of several steps. People see it tick as you go."""
    known = {item.text: item for item in context.checklist}
    # A runbook is a person's order: the model may add to it, but not drop from it.
    texts = dict.fromkeys([*context.turn.checklist, *items])
    return _changed(tuple(known.get(text, ChecklistItem(text)) for text in texts))


@tool(doing="Ticking off {item}", done="Ticked off {item}", group="checklist")
async def complete_checklist_item(
    item: str | int, context: ToolContext, blocked_reason: str | None = None
) -> ToolResult:
    """Tick a finished item, by its text or number. If it can't be done, give `blocked_reason`."""
    items = list(context.checklist)
    index = _find(context.checklist, str(item))
    text, reason = items[index].text, (blocked_reason or "").strip()
    items[index] = ChecklistItem(text, "blocked" if reason else "done", reason)
    return _changed(tuple(items), f"Blocked on {text}" if reason else f"Ticked off {text}")


def describe(checklist: Checklist) -> str:
    numbered = enumerate(checklist, start=1)
    return "\n".join(f"{number}. {item.text} ({item.state})" for number, item in numbered)


def _changed(checklist: Checklist, label: str | None = None) -> ToolResult:
    return ToolResult(describe(checklist), label=label, checklist=checklist)


def _find(checklist: Checklist, wanted: str) -> int:
    matches = [
        index
        for index, item in enumerate(checklist)
        if _plain(wanted) in map(_plain, (item.text, f"{index + 1}", f"{index + 1}. {item.text}"))
    ]
    if not matches:
        raise ToolError(f"No such item. The checklist is:\n{describe(checklist) or 'empty'}")
    return min(matches, key=lambda index: checklist[index].state != "open")


def _plain(text: str) -> str:
    return text.strip(" .").casefold()
