"""`bobbin chat` in a real pseudo-terminal, with an emulator to show what is on its screen."""

import asyncio
import os
from contextlib import suppress

import pexpect
import pyte

from tests.waiting import eventually

ROWS, COLUMNS = 24, 100
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"


class _Screen(pyte.Screen):
    def __init__(self, reply):
        super().__init__(COLUMNS, ROWS)
        self.write_process_input = reply
        self.scrolled_away = []

    def index(self):
        if self.cursor.y == ROWS - 1:
            self.scrolled_away.append(self.row(0))
        super().index()

    def row(self, y):
        return "".join(self.buffer[y][x].data for x in range(COLUMNS)).rstrip()


class Window:
    def __init__(self, command, environment, folder):
        self.process = pexpect.spawn(
            "sh", ["-c", command], env=environment, cwd=folder, dimensions=(ROWS, COLUMNS)
        )
        self.process.delaybeforesend = None
        self.raw = b""
        self._screen = _Screen(self.press)
        self._stream = pyte.ByteStream(self._screen)
        self._has_ended = False
        asyncio.get_running_loop().add_reader(self.process.child_fd, self._read)

    @property
    def lines(self):
        """All that a person could scroll through."""
        return [*self._screen.scrolled_away, *map(self._screen.row, range(ROWS))]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    def press(self, keys):
        self.process.send(keys)

    async def shows(self, words):
        await self._wait(lambda: words in self.text)

    async def prompt(self, prompt=">"):
        await self._wait(lambda: self.text.rpartition("\n")[2] == prompt)

    async def enter(self, line, prompt=">"):
        """Type at the prompt, and wait until the line has been taken."""
        await self.prompt(prompt)
        before = self.text
        self.press(f"{line}\r")
        await self._wait(lambda: self.text != before)

    async def exit_code(self):
        await self._wait(lambda: self._has_ended and not self.process.isalive())
        return self.process.exitstatus

    def close(self):
        asyncio.get_running_loop().remove_reader(self.process.child_fd)
        self.process.close(force=True)

    async def _wait(self, condition):
        try:
            await eventually(condition, timeout=30)
        except AssertionError:
            raise AssertionError(f"The screen stayed at:\n{self.text}") from None

    def _read(self):
        data = b""
        with suppress(OSError):
            data = os.read(self.process.child_fd, 65536)
        self.raw += data
        self._stream.feed(data)
        if not data:
            self._has_ended = True
            asyncio.get_running_loop().remove_reader(self.process.child_fd)
