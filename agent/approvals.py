"""Deciding whether a call runs, is refused or waits for a person."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from agent.citations import one_line
from agent.database import storable
from agent.events import ApprovalNeeded
from agent.replay import UNCERTAIN
from agent.run import Run
from agent.sizes import cut
from agent.state import Call, Exchange, Result
from agent.tool import Arguments, Tool, ToolContext

_UNAVAILABLE = "there is no tool {name} here now. Use only the tools that you are given."
_DENIED = "a person denied it. Don't try it again unless you are asked to."
_NOBODY_TO_ASK = "it needs a person's approval, and nobody can be asked here."
_LABEL_LENGTH = 300


@dataclass(frozen=True)
class Permit:
    tool: Tool
    is_write: bool


Verdict = Permit | ApprovalNeeded | Result


def judge(
    run: Run,
    call: Call,
    tool: Tool | None,
    context: ToolContext,
    lost_attempts: int,
    conversation: Iterable[Exchange],
) -> Verdict:
    """A `Result` is a refusal."""
    if tool is None:
        return _refuse(_UNAVAILABLE.format(name=call.name), "failed", lost_attempts > 0)
    is_write = _is_write(tool, call, context)
    is_repeat = lost_attempts > 0 or (is_write and _was_left_uncertain(call, conversation))
    policy = run.toolbox.policy(tool)
    must_ask = is_repeat or policy == "ask" or (is_write and policy != "allow")
    approval_id = call.attempt_id(lost_attempts)
    decision = run.turn.decisions.get(approval_id)
    if decision is False:
        return _refuse(_DENIED, "denied", is_repeat)
    if decision or not must_ask:
        return Permit(tool, is_write or is_repeat)
    if not run.turn.can_approve:
        return _refuse(_NOBODY_TO_ASK, "denied", is_repeat)
    label = label_of(call, tool.doing)
    return ApprovalNeeded(approval_id, call.name, call.arguments, label, is_repeat)


def label_of(call: Call, describe: Callable[[Arguments], str] | None) -> str:
    """A tool's label, which gets unchecked arguments, must not be able to fail the turn."""
    with suppress(Exception):
        if describe and (label := one_line(storable(describe(call.arguments)))):
            return cut(label, _LABEL_LENGTH)
    return f"Calling {call.name}"


def _refuse(reason: str, outcome: Literal["failed", "denied"], is_repeat: bool) -> Result:
    text = f"{UNCERTAIN} It was not repeated" if is_repeat else "Not run"
    return Result(f"{text}: {reason}", outcome, is_uncertain=is_repeat)


def _is_write(tool: Tool, call: Call, context: ToolContext) -> bool:
    try:
        return tool.needs_approval(call.arguments, context)
    except Exception:
        return True


def _was_left_uncertain(call: Call, conversation: Iterable[Exchange]) -> bool:
    """Whether the model is asking again, as a new call, for a write that may have happened."""
    same = [
        other.result
        for exchange in conversation
        for other in exchange.calls
        if other.result and (other.name, other.arguments) == (call.name, call.arguments)
    ]
    return bool(same) and same[-1].is_uncertain
