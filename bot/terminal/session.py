"""A chat: one question and its answer, or a prompt that takes questions and commands."""

import asyncio
import os
import secrets
import shlex
import sys
from collections.abc import Sequence
from contextlib import aclosing
from functools import cached_property
from pathlib import Path

from agent.events import Answered, ApprovalNeeded, FileShared
from agent.turn import Attachment, Message
from bot.errors import BobbinError
from bot.settings import Settings
from bot.terminal.files import private_folder, save
from bot.terminal.keyboard import Keyboard
from bot.terminal.views import Pipe, Screen, View, note
from bot.turns.direct import Ask, Assignment, DirectTurns, assign, conversation_id

INTERRUPTED = 130

_HELP = """\
/new                  start a new conversation
/as NAME              choose who answers: {specialists}
/run NAME [details]   work through a runbook: {runbooks}
quit                  leave, as does Ctrl-D
Ctrl-C stops an answer. Alt-Enter adds a line. Up and Ctrl-R find earlier input."""


class Session:
    def __init__(
        self,
        direct: DirectTurns,
        settings: Settings,
        thread: str | None,
        attachments: Sequence[Attachment],
    ) -> None:
        self._direct = direct
        self._folder = private_folder(settings.bobbin_home / "chat")
        self._time_zone = settings.environment.get("TZ") or _system_time_zone()
        self._thread = thread or _new_thread()
        self._has_begun = False
        self._attachments = attachments
        self._assignment = Assignment()
        self._answering: asyncio.Task[bool] | None = None

    async def answer_once(self, question: str, assignment: Assignment) -> int:
        code = await self._answer(question, assignment)
        if sys.stdout.isatty():
            self._say_how_to_resume()
        return code

    async def converse(self, assignment: Assignment) -> int:
        self._assignment = assignment
        earlier = await self._direct.count_messages("terminal", self._conversation)
        self._has_begun = earlier > 0
        state = f"Resuming after {earlier} question{'s' * (earlier > 1)}" if earlier else "New chat"
        note(f"{state}. /help lists the commands; quit leaves.")
        while (line := await self._keyboard.read(self._assignment.specialist)) is not None:
            if line.lower() in ("quit", "exit", "/quit", "/exit"):
                break
            try:
                await self._obey(line)
            except BobbinError as error:
                note(str(error), "red")
        self._say_how_to_resume()
        return 0

    def stop_answer(self) -> bool:
        """False if there is none to stop."""
        return self._answering is not None and self._answering.cancel()

    @cached_property
    def _keyboard(self) -> Keyboard:
        return Keyboard(self._folder / "history")

    @property
    def _conversation(self) -> str:
        return conversation_id("terminal", self._thread)

    async def _obey(self, line: str) -> None:
        config = self._direct.config
        match line.split(maxsplit=2):
            case ["/new"]:
                self._say_how_to_resume()
                self._thread, self._has_begun = _new_thread(), False
                note("New chat.")
            case ["/as", name]:
                self._assignment = assign(config, name, None)
            case ["/run", name, *details]:
                runbook = assign(config, None, name)
                await self._answer(runbook.question("".join(details)), runbook)
            # A question may well start with a path, such as /etc/hosts.
            case [command, *_] if command.startswith("/") and command[1:].isalpha():
                specialists = ", ".join(config.specialist_names)
                runbooks = ", ".join(config.runbooks) or "none is declared in bobbin.toml"
                note(_HELP.format(specialists=specialists, runbooks=runbooks))
            case _:
                await self._answer(line, self._assignment)

    async def _answer(self, question: str, assignment: Assignment) -> int:
        view = Screen() if sys.stdout.isatty() else Pipe()
        self._has_begun = True
        self._answering = asyncio.create_task(
            self._show(self._ask(question, assignment, view), view)
        )
        try:
            return 0 if await self._answering else 1
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            note("■ Stopped.")
            return INTERRUPTED

    def _ask(self, question: str, assignment: Assignment, view: View) -> Ask:
        async def approve(request: ApprovalNeeded) -> bool:
            with view.asking(request):
                return await self._keyboard.confirm()

        id = f"terminal:{secrets.token_hex(16)}"
        message = Message(id, question, attachments=self._attachments, author="terminal")
        self._attachments = ()
        return Ask(
            "terminal",
            self._conversation,
            lambda _: [message],
            assignment,
            self._time_zone,
            can_reset=view.is_interactive,
            approve=approve if view.is_interactive else None,
            approver=f"terminal, uid {os.getuid()}",
        )

    async def _show(self, ask: Ask, view: View) -> bool:
        """Whether the question was answered. A file is saved once, however often it was edited."""
        files: dict[str, bytes] = {}
        try:
            async with view.open(), aclosing(self._direct.run(ask)) as events:
                async for event in events:
                    view.show(event)
                    if isinstance(event, FileShared):
                        files[event.name] = event.data
            return isinstance(event, Answered)
        finally:
            for name, data in files.items():
                note(f"Saved {save(self._folder / 'files', name, data)}")

    def _say_how_to_resume(self) -> None:
        if self._has_begun:
            note(f"To resume: bobbin chat --thread {shlex.quote(self._thread)}")


def _new_thread() -> str:
    return secrets.token_hex(6)


def _system_time_zone() -> str:
    return str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2] or "UTC"
