"""Reading questions and decisions. prompt_toolkit loads on first use: most pipes never ask."""

import asyncio
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class _CtrlC(Exception):
    """In place of `KeyboardInterrupt`, which asyncio treats as the end of the program."""


class Keyboard:
    def __init__(self, history: Path) -> None:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.history import FileHistory
        from prompt_toolkit.input import create_input
        from prompt_toolkit.key_binding import KeyBindings

        keys = KeyBindings()
        keys.add("escape", "enter")(lambda event: event.current_buffer.newline())
        self._input = create_input(always_prefer_tty=True)
        self._questions = PromptSession[str](
            history=FileHistory(history),
            key_bindings=keys,
            input=self._input,
            interrupt_exception=_CtrlC,
        )
        self._decisions = PromptSession[str](input=self._input, interrupt_exception=_CtrlC)

    async def read(self, specialist: str | None) -> str | None:
        """The next line that is not empty, or None at Ctrl-D. Ctrl-C drops what was typed."""
        prompt = [("bold ansicyan", f"{specialist or ''}> ")]
        while True:
            print()
            try:
                line = await self._questions.prompt_async(prompt, handle_sigint=False)
            except _CtrlC:
                continue
            except EOFError:
                return None
            if line.strip():
                return line.strip()

    async def confirm(self) -> bool:
        from prompt_toolkit.input.typeahead import clear_typeahead

        # Keys that were pressed before the request was shown must not decide it.
        termios.tcflush(self._input.fileno(), termios.TCIFLUSH)
        clear_typeahead(self._input)
        try:
            prompt = [("bold", "Approve? [y/N] ")]
            reply = await self._decisions.prompt_async(prompt, handle_sigint=False)
        except EOFError:
            return False
        except _CtrlC:
            raise asyncio.CancelledError from None
        return reply.strip().lower() in ("y", "yes")


@contextmanager
def muted() -> Iterator[None]:
    """Keys that are echoed while an answer is drawn would move the cursor from under it."""
    before = termios.tcgetattr(sys.stdout)
    quiet = [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
    termios.tcsetattr(sys.stdout, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdout, termios.TCSANOW, before)
