"""Reads what the command line and the pipe give, and opens what a chat needs."""

import asyncio
import gc
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rich.console import Console

from agent.files.attachments import SIZE_LIMIT
from agent.turn import Attachment
from bot.background import running
from bot.core import open_core
from bot.errors import BobbinError
from bot.logs import configure_logs
from bot.settings import Settings, load_settings
from bot.storage import open_storage
from bot.terminal.session import INTERRUPTED, Session
from bot.turns.direct import DirectTurns, assign
from bot.turns.leases import Leases


@dataclass(frozen=True)
class Options:
    question: str
    specialist: str | None
    thread: str | None
    runbook: str | None
    files: Sequence[Path]


async def chat(options: Options) -> int:
    """Gives the exit code."""
    settings = load_settings("gateway")
    assignment = assign(settings.config, options.specialist, options.runbook)
    question, attachments = _read_input(assignment.question(options.question), options.files)
    configure_logs(quiet=True)
    try:
        async with AsyncExitStack() as stack:
            session = Session(await _open(stack, settings), settings, options.thread, attachments)
            _listen_for_signals(session)
            if question:
                return await session.answer_once(question, assignment)
            return await session.converse(assignment)
    except asyncio.CancelledError:
        return INTERRUPTED


async def _open(stack: AsyncExitStack, settings: Settings) -> DirectTurns:
    enter = stack.enter_async_context
    with Console(stderr=True).status("Starting…", spinner_style="dim"):
        database = await enter(open_storage(settings))
        core = await enter(open_core(settings, database))
    leases = Leases(database)
    await enter(running(leases.keep()))
    direct = DirectTurns(database, leases, core, settings.config)
    stack.push_async_callback(direct.drain)
    gc.freeze()
    gc.enable()
    return direct


def _listen_for_signals(session: Session) -> None:
    """Ctrl-C stops an answer if there is one. Otherwise a signal ends the chat in good order."""
    loop, main = asyncio.get_running_loop(), asyncio.current_task()
    assert main
    loop.add_signal_handler(signal.SIGINT, lambda: session.stop_answer() or main.cancel())
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, main.cancel)


def _read_input(question: str, files: Sequence[Path]) -> tuple[str, list[Attachment]]:
    """The question is empty if there is to be a conversation."""
    attachments = [_attach(path) for path in files]
    piped = b"" if sys.stdin.isatty() else _read(sys.stdin.buffer, "The piped input")
    if not question.strip():
        question = piped.decode("utf-8-sig", errors="replace").strip()
    elif piped.strip():
        attachments.append(Attachment("input.txt", piped))
    if not (question or (sys.stdin.isatty() and sys.stdout.isatty())):
        raise BobbinError('Without a terminal, give a question: bobbin chat "question".')
    return question, attachments


def _attach(path: Path) -> Attachment:
    with path.open("rb") as file:
        return Attachment(path.name, _read(file, str(path)))


def _read(stream: BinaryIO, name: str) -> bytes:
    if len(data := stream.read(SIZE_LIMIT + 1)) > SIZE_LIMIT:
        raise BobbinError(f"{name} is over {SIZE_LIMIT // 10**6} MB. Send a part of it.")
    return data
