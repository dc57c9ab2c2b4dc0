"""Reading questions and decisions. prompt_toolkit loads on first use: most pipes never ask."""

import asyncio
import os
import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.formatted_text import StyleAndTextTuples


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
        prompt: StyleAndTextTuples = [("bold ansicyan", f"{specialist or ''}> ")]
        while True:
            print()
            try:
                line = await _prompt(self._questions, prompt)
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
            reply = await _prompt(self._decisions, [("bold", "Approve? [y/N] ")])
        except EOFError:
            return False
        except _CtrlC:
            raise asyncio.CancelledError from None
        return reply.strip().lower() in ("y", "yes")


async def _prompt(session: "PromptSession[str]", prompt: "StyleAndTextTuples") -> str:
    try:
        return await session.prompt_async(prompt, handle_sigint=False)
    finally:
        # uvloop leaves a terminal that it has watched non-blocking, which cuts long writes short.
        with suppress(OSError):
            os.set_blocking(session.input.fileno(), True)


@contextmanager
def muted() -> Iterator[None]:
    """Keys that are echoed while an answer is drawn would move the cursor from under it."""
    with ExitStack() as stack:
        if _is_in_foreground():
            before = termios.tcgetattr(sys.stdout)
            stack.callback(_set_modes, before)
            _set_modes([*before[:3], before[3] & ~termios.ECHO, *before[4:]])
        yield


def _set_modes(modes: list[Any]) -> None:
    with suppress(termios.error):  # the window has been closed
        termios.tcsetattr(sys.stdout, termios.TCSANOW, modes)


def _is_in_foreground() -> bool:
    """A background job that changes the terminal's modes is suspended."""
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    return False
