"""The events that saved work stands for. A live call is announced by the same functions."""

from dataclasses import replace

from agent.config import GENERAL
from agent.events import (
    ChecklistChanged,
    ChecklistItem,
    FileShared,
    HandedOff,
    TextAdded,
    ToolFinished,
    ToolStarted,
)
from agent.run import Run
from agent.state import Call, Exchange, Result

UNCERTAIN = "The call was begun but never reported back. It may or may not have taken effect."


async def replay(run: Run, exchange: Exchange) -> None:
    """Repeat the saved steps. The tools node repeats what it had done of an unsettled one."""
    if exchange.first_specialist != GENERAL:
        run.emit(HandedOff(exchange.first_specialist))
    if exchange.given_checklist:
        run.emit(ChecklistChanged(tuple(map(ChecklistItem, exchange.given_checklist))))
    separator = ""
    for step in exchange.steps:
        if step.text:
            run.emit(TextAdded(separator + step.text))
            separator = "\n\n"
        if step.usage:
            run.emit(replace(step.usage, is_replay=True))
        for call in step.calls:
            if call.result and call.result.label:
                await replay_call(run, call, call.result)
    if exchange.footer:
        run.emit(TextAdded(exchange.footer))


async def replay_call(run: Run, call: Call, result: Result) -> None:
    replay_lost_attempts(run, call, result.lost_attempts, result.label)
    announce_start(run, call, result.lost_attempts, result.label)
    await announce_result(run, call, result, is_replay=True)


def replay_lost_attempts(run: Run, call: Call, count: int, label: str) -> None:
    for attempt in range(count):
        announce_start(run, call, attempt, label)
        announce_loss(run, call, attempt, label)


def announce_start(run: Run, call: Call, attempt: int, label: str) -> None:
    run.emit(ToolStarted(call.attempt_id(attempt), call.name, call.arguments, label))


def announce_loss(run: Run, call: Call, attempt: int, label: str) -> None:
    label = f"{label} (outcome unknown)"
    run.emit(ToolFinished(call.attempt_id(attempt), call.name, label, "failed", 0, UNCERTAIN))


async def announce_result(run: Run, call: Call, result: Result, is_replay: bool = False) -> None:
    call_id = call.attempt_id(result.lost_attempts)
    run.emit(
        ToolFinished(
            call_id, call.name, result.label, result.outcome, result.seconds, result.text, is_replay
        )
    )
    for name in result.shared_files:
        if (data := await run.files.read(name)) is not None:
            run.emit(FileShared(call_id, name, data))
    if result.usage:
        run.emit(replace(result.usage, is_replay=is_replay))
    if result.checklist:
        run.emit(ChecklistChanged(result.checklist))
    if result.specialist:
        run.emit(HandedOff(result.specialist))
