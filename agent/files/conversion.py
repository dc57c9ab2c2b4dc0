"""Turns a file into text, or into an image that a gateway takes, within a time and memory limit."""

import asyncio
import os
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Self
from weakref import WeakKeyDictionary

import webencodings

SIZE_LIMIT = 25_000_000
TIME_LIMIT = 40
CONVERSIONS_AT_ONCE = 4

_KINDS = {
    suffix: kind
    for kind, suffixes in {
        "pdf": ".pdf",
        "word": ".docx .docm",
        "spreadsheet": ".xlsx .xlsm .xlsb .xls .ods",
        "presentation": ".pptx",
        "html": ".html .htm .xhtml",
        "image": ".png .jpg .jpeg .gif .webp .bmp .tif .tiff",
    }.items()
    for suffix in suffixes.split()
}
_SAVE_AS = {".doc": ".docx", ".odt": ".docx", ".ppt": ".pptx", ".odp": ".pptx", ".heic": ".jpg"}
_NOT_TEXT = (
    "it is neither a document that Bobbin reads nor text in UTF-8; "
    "if it is text, save it as UTF-8 (in Excel, as CSV UTF-8)"
)
_STRAY_NULS = 5
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)

_slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Unreadable(Exception):
    """The message gives the reason, as a clause: "it is damaged"."""


def kind_of(name: str) -> str:
    """`text`, `image`, or the kind of document that the name promises."""
    return _KINDS.get(_suffix(name), "text")


def is_plain(name: str) -> bool:
    """Whether people work with the file's own characters, as they do with HTML."""
    return kind_of(name) in ("text", "html") and _suffix(name) not in _SAVE_AS


def check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise Unreadable(f"it is larger than the limit of {SIZE_LIMIT // 10**6} MB")


async def to_text(name: str, data: bytes) -> str:
    """A document as Markdown; anything else, HTML included, as it is written."""
    if is_plain(name):
        check_size(len(data))
        return await asyncio.to_thread(_decode, data)
    async with Converter() as converter:
        return await converter.text(name, data)


class Converter:
    """Keeps one child process for a series of files, and replaces it when it has to be killed."""

    def __init__(self, time_limit: float = TIME_LIMIT) -> None:
        self._time_limit = time_limit
        self._child: Process | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def text(self, name: str, data: bytes) -> str:
        kind = kind_of(name)
        if better := _SAVE_AS.get(_suffix(name)):
            raise Unreadable(f"Bobbin does not read {_suffix(name)} files; save it as {better}")
        if kind == "image":
            raise Unreadable("it is an image")
        if kind == "text":
            return await to_text(name, data)
        _, text = await self._convert(kind, data)
        if not text:
            raise Unreadable("it has no text")
        return text.decode().replace("\0", "\ufffd")

    async def image(self, data: bytes) -> tuple[str, bytes]:
        """The MIME type and bytes of an upright copy, without metadata, that gateways accept."""
        return await self._convert("image", data)

    async def _convert(self, kind: str, data: bytes) -> tuple[str, bytes]:
        check_size(len(data))
        if not data:
            raise Unreadable("it is empty")
        if kind != "html" and _WEB_PAGE.match(data):
            raise Unreadable("a web page, such as a sign-in page, came in its place")
        slots = _slots.setdefault(
            asyncio.get_running_loop(), asyncio.Semaphore(CONVERSIONS_AT_ONCE)
        )
        async with slots:
            outcome, body = await self._ask_in_time(kind, data)
        if outcome == "refused":
            raise Unreadable(body.decode())
        return outcome, body

    async def _ask_in_time(self, kind: str, data: bytes) -> tuple[str, bytes]:
        child = self._child = self._child or await self._start()
        try:
            async with asyncio.timeout(self._time_limit):
                return await _ask(child, kind, data)
        except TimeoutError:
            reason = f"reading it takes more than {self._time_limit:g} seconds; split it up"
        except (ConnectionError, asyncio.IncompleteReadError):
            reason = "it is damaged, or reading it takes too much memory"
        await self._stop()
        raise Unreadable(reason)

    async def _start(self) -> Process:
        # Some hosts' Python does not start without its library path.
        environment = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", str(Path(__file__).with_name("formats.py"))),
            str(int(self._time_limit) + 5),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=environment,
            cwd="/",
        )

    async def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()


async def _ask(child: Process, kind: str, data: bytes) -> tuple[str, bytes]:
    assert child.stdin and child.stdout
    child.stdin.write(f"{kind} {len(data)}\n".encode() + data)
    await child.stdin.drain()
    outcome, size = (await child.stdout.readuntil()).decode().split()
    return outcome, await child.stdout.readexactly(int(size))


def _decode(data: bytes) -> str:
    """A legacy code page is refused: any guess at which one could garble names and amounts."""
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError:
        raise Unreadable(_NOT_TEXT) from None
    if text.count("\0", 0, 1000) > _STRAY_NULS:
        raise Unreadable(_NOT_TEXT)
    return text.replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n")


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
