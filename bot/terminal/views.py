"""A turn's events on a screen, or in a pipe."""

import json
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from agent import events
from bot import wording
from bot.background import repeat, running
from bot.terminal.keyboard import muted
from bot.terminal.markdown import Blocks, printable, render
from bot.turns.direct import Declined

_FRAME_SECONDS = 0.08


def note(text: str, style: str = "dim") -> None:
    """Bobbin's own words go to stderr, so that stdout holds only the answer."""
    Console(stderr=True, soft_wrap=True).print(Text(printable(text), style))


class View:
    """The lines around an answer, which are the same wherever it goes."""

    is_interactive = False

    def __init__(self) -> None:
        self._checklist: Sequence[events.ChecklistItem] = ()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        yield

    def show(self, event: events.Event) -> None:
        match event:
            case events.ToolFinished(outcome="done") if event.name in wording.SHOWN_OTHERWISE:
                pass
            case events.ToolFinished():
                line = wording.activity_line(event.label, event.outcome, event.seconds)
                self._note(line, "dim" if event.outcome == "done" else "yellow")
            case events.HandedOff():
                self._note(wording.hand_off_line(event.specialist), "dim")
            case events.ChecklistChanged():
                for item in event.items:
                    if item not in self._checklist:
                        self._note(wording.checklist_line(item), "cyan")
                self._checklist = event.items
            case events.Failed():
                self._note(f"✗ {event.reason}", "red")
                if not isinstance(event, Declined):
                    self._note("`bobbin doctor` checks the gateway and the database.", "dim")

    @contextmanager
    def asking(self, request: events.ApprovalNeeded) -> Iterator[None]:
        """The call's exact arguments, however long."""
        heading = wording.OUTCOME_UNKNOWN if request.outcome_unknown else "May I go ahead?"
        self._note(f"{heading}\n{wording.clipped(request.label)} ({request.tool})", "bold yellow")
        self._note(json.dumps(request.arguments, indent=2, ensure_ascii=False), "none")
        yield

    def _note(self, text: str, style: str) -> None:
        note(text, style)


class Pipe(View):
    """The answer's Markdown as it comes."""

    def __init__(self) -> None:
        super().__init__()
        self._is_mid_line = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            self._end_line()

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.TextAdded):
            self._write(printable(event.text))
        elif isinstance(event, events.Failed):
            self._end_line()
        super().show(event)

    def _end_line(self) -> None:
        if self._is_mid_line:
            self._write("\n")

    def _write(self, text: str) -> None:
        if text:
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()
            self._is_mid_line = not text.endswith("\n")


class Screen(View):
    """What is finished scrolls away as usual. Only the rest is redrawn, and it fits the screen."""

    is_interactive = True

    def __init__(self) -> None:
        super().__init__()
        self._console = Console()
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._blocks = Blocks()
        self._running: dict[str, str] = {}
        self._spinner = Spinner("dots", style="dim")
        self._last_printed: str | None = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        with muted(), self._live:
            try:
                async with running(repeat(self._draw, _FRAME_SECONDS)):
                    yield
            finally:
                self._flush()

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextAdded():
                self._blocks.add(event.text)
            case events.TextReset() if not self._blocks.reset(event.text):
                self._note("The answer broke off. Starting it again.", "yellow")
            case events.ToolStarted():
                self._running[event.call_id] = event.label
            case events.ToolFinished():
                self._running.pop(event.call_id, None)
        super().show(event)

    @contextmanager
    def asking(self, request: events.ApprovalNeeded) -> Iterator[None]:
        with super().asking(request):
            self._live.stop()
            yield
        self._live.start()

    async def _draw(self) -> None:
        if not self._live.is_started:
            return
        with self._console:  # one write, so that nothing flickers
            self._print_text(self._blocks.take_finished())
            self._live.update(self._unfinished(), refresh=True)

    def _unfinished(self) -> Group:
        width, height = self._console.size
        rows = render(self._console, self._blocks.tail(width, height))
        gap = [Text()] if rows and self._last_printed else []
        calls = [
            Text(printable(wording.activity_line(label, "running")), "dim", no_wrap=True)
            for label in self._running.values()
        ]
        return Group(*[*gap, *rows, *calls][-max(height - 3, 1) :], self._spinner)

    def _note(self, text: str, style: str) -> None:
        self._flush()
        self._print([Text(printable(text), style)], "note")

    def _flush(self) -> None:
        self._print_text(self._blocks.take_all())

    def _print_text(self, source: str) -> None:
        if source and (rows := render(self._console, source)):
            self._print(rows, "text")

    def _print(self, rows: list[Text], kind: str) -> None:
        """Notes stand together; anything else is set off by an empty row."""
        gap = [Text()] if self._last_printed and "text" in (kind, self._last_printed) else []
        # Or rich would draw the old frame again under these rows.
        self._live.update(self._spinner, refresh=True)
        self._console.print(Group(*gap, *rows), soft_wrap=True)
        self._last_printed = kind
