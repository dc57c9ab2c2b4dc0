"""Building what the model is sent, within a bound."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from agent.config import read_prompt
from agent.run import Run
from agent.sizes import BYTES_PER_TOKEN, cut, exchange_tokens, fair_share, newest_within, tokens
from agent.state import Exchange, Image, Step, Working, exchanges
from agent.tools.checklist import describe

STOPPED = "[This answer was stopped before it was finished.]"

_UNANSWERED = "[This question got no complete answer.]"
_MAX_IMAGES = 10
"""As many as one Slack message holds."""
_QUESTIONS_WITH_IMAGES = 3
_SHORTEST_RESULT = 200


async def build_prompt(state: Working, run: Run) -> list[BaseMessage]:
    current, recent = state["current"], state["history"].recent
    # Folding keeps the history near its budget. The margin is for what came since.
    room = 3 * run.config.history_tokens
    if current.room is not None:
        room = min(room, current.room - exchange_tokens(current))
        current = _fit(current, current.room)
    window = _window(recent, room)
    shown = [*window, current]
    pictures = await _load_images(run, shown if current.room is None else [current])
    messages: list[BaseMessage] = [SystemMessage(_system(state, run, len(recent) - len(window)))]
    for exchange in shown:
        messages.append(_opening(exchange, pictures))
        messages += (message for step in exchange.steps for message in _step_messages(step))
        if exchange is not current and (ending := ending_note(exchange)):
            messages.append(AIMessage(ending))
    return messages


def prompt_tokens(state: Working) -> int:
    return tokens(state["history"].summary.text) + sum(map(exchange_tokens, exchanges(state)))


def said(exchange: Exchange) -> str:
    speaker = f"{exchange.speaker} (a bot)".strip() if exchange.role == "bot" else exchange.speaker
    text = f"{speaker}: {exchange.text}" if speaker else exchange.text
    return "\n\n".join([text, *exchange.attachment_notes])


def ending_note(exchange: Exchange) -> str:
    return {"stopped": STOPPED, "open": _UNANSWERED}.get(exchange.status, "")


def _window(recent: Sequence[Exchange], room: int) -> Sequence[Exchange]:
    """The newest exchanges that fit, and the first, which often says what the thread is about."""
    if len(newest_within(recent, room)) == len(recent):
        return recent
    recent = [_fit(exchange, room // 2) for exchange in recent]
    if (first := exchange_tokens(recent[0])) > room // 4:
        return newest_within(recent, room)
    return [recent[0], *newest_within(recent[1:], room - first)]


def _fit(exchange: Exchange, room: int) -> Exchange:
    """Results and attachments give way, so that what people and Bobbin said need not."""
    if exchange_tokens(exchange) <= room:
        return exchange
    texts = [*exchange.attachment_notes, *(result.text for result in exchange.results)]
    share = fair_share([len(text) for text in texts], room * BYTES_PER_TOKEN * 3 // 4)
    share = max(share, _SHORTEST_RESULT)
    notes = tuple(cut(note, share) for note in exchange.attachment_notes)
    steps = tuple(_cut_results(step, share) for step in exchange.steps)
    return replace(exchange, attachment_notes=notes, steps=steps)


def _cut_results(step: Step, length: int) -> Step:
    calls = tuple(
        replace(call, result=replace(call.result, text=cut(call.result.text, length)))
        for call in step.calls
        if call.result
    )
    return replace(step, calls=calls)


def _system(state: Working, run: Run, left_out: int) -> str:
    current, config = state["current"], run.config
    sections = {
        "Facts that people here asked you to remember": "\n".join(
            f"- {fact.text}" for fact in run.facts
        ),
        "Summary of the earlier conversation": state["history"].summary.text,
        "Checklist. Do each item, then tick it with `complete_checklist_item`": describe(
            current.checklist
        ),
    }
    parts = [
        read_prompt("system"),
        config.all_specialists[current.specialist].prompt,
        config.instructions,
        config.channel(run.turn.audience.channel).instructions,
        _situation(current.speaker, run.turn.time_zone),
        *(f"{title}:\n{text}" for title, text in sections.items() if text),
        f"{left_out} earlier messages are left out for length." if left_out else "",
    ]
    return "\n\n".join(filter(None, parts))


def _situation(speaker: str, time_zone: str) -> str:
    """No time of day, which would defeat a gateway's prompt cache."""
    try:
        now = datetime.now(ZoneInfo(time_zone))
    except (KeyError, ValueError, OSError):
        now = datetime.now(UTC)
    asker = f"{speaker} is asking. " if speaker else ""
    return f"{asker}Today is {now:%A, %Y-%m-%d} in their time zone, {now.tzinfo} (UTC{now:%z})."


async def _load_images(run: Run, shown: Sequence[Exchange]) -> dict[Image, dict[str, Any]]:
    """Content blocks for the images of the last few turns."""
    questions = [index for index, each in enumerate(shown) if each.status != "heard"]
    start = max(questions[:-_QUESTIONS_WITH_IMAGES], default=-1) + 1
    images = [image for exchange in shown[start:] for image in exchange.images]
    return {
        image: {"type": "image", "mime_type": image.type, "base64": b64encode(data).decode()}
        for image in images[-_MAX_IMAGES:]
        if (data := await run.files.image(image.name))
    }


def _opening(exchange: Exchange, pictures: dict[Image, dict[str, Any]]) -> BaseMessage:
    if exchange.role == "assistant":
        return AIMessage(exchange.text)
    text = said(exchange)
    if unseen := ", ".join(image.name for image in exchange.images if image not in pictures):
        text += f"\n\n[You can no longer see {unseen}. To look again, ask for a new copy.]"
    if blocks := [pictures[image] for image in exchange.images if image in pictures]:
        return HumanMessage([{"type": "text", "text": text}, *blocks])
    return HumanMessage(text)


def _step_messages(step: Step) -> Iterator[BaseMessage]:
    calls = [{"id": c.model_id, "name": c.name, "args": c.arguments} for c in step.calls]
    if step.text or calls:
        yield AIMessage(step.text, tool_calls=calls, additional_kwargs=step.extras)
    for call in step.calls:
        if call.result:
            status = "success" if call.result.outcome == "done" else "error"
            yield ToolMessage(
                call.result.text, tool_call_id=call.model_id, name=call.name, status=status
            )
    if step.reminder:
        yield HumanMessage(step.reminder)
