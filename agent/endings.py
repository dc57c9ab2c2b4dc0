"""When a turn is over, and what Bobbin adds to the model's last words."""

from dataclasses import replace
from itertools import takewhile

from agent.citations import literal, retrieved, source_list
from agent.config import read_prompt
from agent.state import Exchange, Step, Update, Working, exchanges

_MAX_REMINDERS = 3
_STEPS_PER_ITEM = 2
_CUT_SHORT = {
    "length": "_This answer was cut off at the model's token limit. Ask me to continue._",
    "content_filter": "_This answer was cut off by the gateway's content filter._",
}
_OUT_OF_STEPS = "_I reached my step limit for one answer, so this may be incomplete._"


def is_out_of_steps(exchange: Exchange, limit: int) -> bool:
    """Counted from the saved steps, so that a resume does not start the count again."""
    return len(exchange.steps) >= limit + _STEPS_PER_ITEM * len(exchange.checklist)


def needs_reminder(exchange: Exchange) -> bool:
    idle = takewhile(lambda step: not _ticked(step), reversed(exchange.steps))
    reminders = sum(bool(step.reminder) for step in idle)
    return reminders < _MAX_REMINDERS and any(item.state == "open" for item in exchange.checklist)


def remind(state: Working) -> Update:
    """The checklist gate: send the model back to the items that it has left open."""
    exchange = state["current"]
    left = [f"- {item.text}" for item in exchange.checklist if item.state == "open"]
    step = replace(exchange.steps[-1], reminder="\n".join([read_prompt("reminder"), *left]))
    return {"current": replace(exchange, steps=(*exchange.steps[:-1], step))}


def footer(state: Working, finish_reason: str, out_of_steps: bool) -> str:
    exchange = state["current"]
    answer = exchange.answer
    parts = [
        _CUT_SHORT.get(finish_reason, ""),
        _OUT_OF_STEPS if out_of_steps else "",
        _left_undone(exchange),
        *(f"_I couldn't read {literal(problem)}._" for problem in exchange.unreadable),
        source_list(answer, retrieved(exchanges(state))),
    ]
    text = "\n\n".join(filter(None, parts))
    return f"{_close_fence(answer)}\n\n{text}" if answer and text else text


def _left_undone(exchange: Exchange) -> str:
    lines = [
        f"- {literal(item.text)}" + (f" (blocked: {literal(item.reason)})" if item.reason else "")
        for item in exchange.checklist
        if item.state != "done"
    ]
    return "\n".join(["**Left undone**", *lines]) if lines else ""


def _close_fence(answer: str) -> str:
    fences = sum(line.lstrip().startswith("```") for line in answer.splitlines())
    return "\n```" if fences % 2 else ""


def _ticked(step: Step) -> bool:
    return any(call.result and call.result.checklist for call in step.calls)
