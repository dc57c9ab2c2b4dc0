"""What the gateway can do with one request. A plain string is short for `Say`."""

import asyncio
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Say:
    """Stream text, a word to a token."""

    text: str
    tokens_per_second: float | None = None
    finish_reason: str = "stop"


@dataclass(frozen=True)
class Call:
    """Call a tool, after some text. Arguments given as a string are sent as they are."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    text: str = ""


class Calls:
    """Call several tools in parallel, after some text."""

    def __init__(self, *calls: Call, text: str = "") -> None:
        self.calls = calls
        self.text = text


@dataclass(frozen=True)
class Fail:
    """Answer with an HTTP error."""

    status: int = 500
    message: str = "The scripted gateway was told to fail."
    _: KW_ONLY
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Break:
    """Stream some text, then drop the connection, or send `error` inside the stream."""

    text: str = ""
    error: str | None = None


@dataclass(eq=False)
class Hold:
    """Stream some text, wait for `release()`, and go on with `then`."""

    text: str = ""
    then: "str | Say | Call | Calls | Break | Hold" = ""
    _reached: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False, repr=False)

    async def reached(self) -> None:
        """Wait until the text has been sent."""
        await self._reached.wait()

    def release(self) -> None:
        self._released.set()

    async def wait(self) -> None:
        self._reached.set()
        await self._released.wait()


Streamed = str | Say | Call | Calls | Break | Hold
Step = Streamed | Fail
