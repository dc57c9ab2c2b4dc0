"""The assistant node: one call of the model, streamed."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.messages.ai import add_ai_message_chunks

from agent.config import read_prompt
from agent.database import storable
from agent.endings import footer, is_out_of_steps, needs_reminder
from agent.events import TextAdded, TextReset
from agent.prompt import build_prompt, prompt_tokens
from agent.run import Run, TurnFailed
from agent.state import Call, Exchange, Result, Step, Update, Working
from agent.tool import Tool
from agent.usage import usage_of
from gateway_client import is_restart

_MAX_BROKEN_STEPS = 3
_SMALLEST_ROOM = 250
_BROKEN = Result(
    "Not run: the arguments were cut off or were not a valid JSON object. Send the call again.",
    "failed",
)


async def ask_model(state: Working, run: Run) -> Update:
    exchange = state["current"]
    out_of_steps = is_out_of_steps(exchange, run.config.step_limit)
    speech = _Speech(run, exchange.answer)
    try:
        reply = await _stream(state, run, speech, out_of_steps)
    except ContextOverflowError:
        size = prompt_tokens(state)
        if speech.text or (exchange.room or _SMALLEST_ROOM) < _SMALLEST_ROOM:
            raise
        room = min(size, exchange.room or size) // 2
        return {"current": replace(exchange, room=room, must_compact=True)}
    step = _step(reply, speech.text, () if out_of_steps else _calls(reply))
    if step.usage:
        run.emit(step.usage)
    exchange = replace(exchange, steps=(*exchange.steps, step))
    _give_up_on_broken_calls(exchange.steps)
    if step.calls or (needs_reminder(exchange) and not out_of_steps):
        return {"current": exchange}
    return {"current": _conclude(run, {**state, "current": exchange}, reply, out_of_steps)}


class _Speech:
    """One call's text, shown as it comes and set off from the answer so far."""

    def __init__(self, run: Run, before: str) -> None:
        self._emit = run.emit
        self._before = before
        self.text = ""

    def add(self, piece: str) -> None:
        piece = storable(piece if self.text else piece.lstrip())
        if piece:
            separator = "\n\n" if self._before and not self.text else ""
            self._emit(TextAdded(separator + piece))
            self.text += piece

    def take_back(self) -> None:
        if self.text:
            self._emit(TextReset(self._before))
        self.text = ""


async def _stream(state: Working, run: Run, speech: _Speech, out_of_steps: bool) -> AIMessage:
    exchange = state["current"]
    name = run.config.all_specialists[exchange.specialist].model
    model = run.model.with_model(name) if name else run.model
    messages = await build_prompt(state, run)
    options: dict[str, Any] = {"restartable": run.turn.can_reset}
    if tools := run.tools(exchange):
        options["tools"] = [_declare(tool) for tool in tools.values()]
    if out_of_steps:
        messages.append(HumanMessage(read_prompt("step_limit")))
        options |= {"tool_choice": "none"} if tools else {}
    chunks: list[AIMessageChunk] = []
    stream: Any = model.astream(messages, **options)
    async with aclosing(stream):
        async for chunk in stream:
            if is_restart(chunk):
                chunks.clear()
                speech.take_back()
            chunks.append(chunk)
            speech.add(chunk.text)
    return add_ai_message_chunks(*chunks)


def _declare(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _step(reply: AIMessage, text: str, calls: tuple[Call, ...]) -> Step:
    return Step(text, calls, usage_of(reply), _clean(reply.additional_kwargs) if calls else {})


def _calls(reply: AIMessage) -> tuple[Call, ...]:
    sound = [_call(each, _clean(each["args"])) for each in reply.tool_calls]
    broken = [_call(each, {}) for each in reply.invalid_tool_calls]
    return (*sound, *(replace(call, is_broken=True, result=_BROKEN) for call in broken))


def _call(asked: Mapping[str, Any], arguments: dict[str, Any]) -> Call:
    own_id = secrets.token_hex(6)
    name = storable(asked["name"] or "unnamed")
    return Call(own_id, storable(asked["id"] or own_id), name, arguments)


def _clean(value: Any) -> Any:
    """A JSON value with every string made storable."""
    if isinstance(value, dict):
        return {_clean(key): _clean(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_clean(each) for each in value]
    return storable(value) if isinstance(value, str) else value


def _give_up_on_broken_calls(steps: Sequence[Step]) -> None:
    latest = steps[-_MAX_BROKEN_STEPS:]
    broken = [step for step in latest if step.calls and all(c.is_broken for c in step.calls)]
    if len(broken) == _MAX_BROKEN_STEPS:
        raise TurnFailed(
            "The model kept sending tool calls that were cut off or malformed, so none was run. "
            "Try again, or ask for less at once."
        )


def _conclude(run: Run, state: Working, reply: AIMessage, out_of_steps: bool) -> Exchange:
    exchange = state["current"]
    ending = footer(state, reply.response_metadata.get("finish_reason", ""), out_of_steps)
    if ending:
        run.emit(TextAdded(ending))
    elif not exchange.answer:
        raise TurnFailed("The model gave an empty answer. Try again, or rephrase the question.")
    return replace(exchange, status="answered", footer=ending)
