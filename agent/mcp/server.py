"""Keeps one MCP server connected, and sends calls to it."""

import asyncio
import importlib
import re
import tempfile
import time
import uuid
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from agent.mcp.types import Address, LinkLost, Listing, Reply, Unavailable
from agent.tool import Arguments, OutcomeUnknown, Tool, ToolError

if TYPE_CHECKING:
    from agent.mcp.link import Link

log = structlog.get_logger()

START_TIMEOUT = 120
"""Generous, because `npx` and `uvx` download a server when they first start it."""
RECONNECT_WAIT = 20
"""Seconds that a call waits for its server to come back."""
GRACE = 20
"""Seconds past its timeout for which a server may ignore a ping before it is replaced."""
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 60

_URL_LOGIN = re.compile(r"://[^/@\s]+@")


@dataclass(frozen=True, repr=False)
class ServerPlan:
    name: str
    locate: Callable[[], Awaitable[Address]]
    """Runs before each connection, and may install the server."""
    make_tool: Callable[["Server", Listing], Tool]
    allowed: Collection[str] | None = None
    secrets: Collection[str] = ()
    timeout: float = 60


@dataclass(frozen=True)
class Status:
    name: str
    tools: int
    problem: str = ""
    """What is wrong and how to fix it, or nothing."""


class Server:
    def __init__(self, plan: ServerPlan) -> None:
        self.plan = plan
        self.folder = Path(tempfile.gettempdir(), f"bobbin-mcp-{uuid.uuid4().hex}")
        """The program's working folder, empty whenever it starts."""
        self.tools: list[Tool] = []
        """They stay listed while the server is down, so that a call can wait for it."""
        self.tried = asyncio.Event()
        self._listed: dict[str, tuple[Listing, Tool]] = {}
        self._link: Link | None = None
        self._problem = "It is still starting. The first start can include a download."
        self._needed = asyncio.Event()
        self._attempt_ended = asyncio.Event()

    def status(self) -> Status:
        return Status(self.plan.name, len(self.tools), self._problem)

    async def keep_connected(self) -> None:
        """Runs until cancelled. The library must open and close a connection in one task."""
        pause = SHORTEST_PAUSE
        while True:
            began = time.monotonic()
            try:
                await self._connect_and_watch()
            except Exception as error:
                self._report(error)
            # A failure while the library closes a connection can replace the cancellation.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            lasted = time.monotonic() - began > LONGEST_PAUSE
            pause = SHORTEST_PAUSE if lasted else min(pause * 2, LONGEST_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._needed.wait()

    async def call(self, listing: Listing, arguments: Arguments) -> Reply:
        """A read is sent again if its connection is lost. A write never is."""
        for _ in range(2 if listing.read_only else 1):
            link = await self._reach(prove=not listing.read_only)
            try:
                async with asyncio.timeout(self.plan.timeout):
                    reply = await link.call(listing.name, arguments)
            except LinkLost:
                continue
            except TimeoutError:
                late = f"{self.plan.name} did not answer within {self.plan.timeout:g} s."
                raise OutcomeUnknown(late) from None
            return replace(reply, text=self._redact(reply.text))
        raise OutcomeUnknown(f"The connection to {self.plan.name} was lost before it answered.")

    async def _reach(self, prove: bool) -> "Link":
        """With `prove`, a ping goes first: a server that died while idle must not cast doubt."""
        with suppress(TimeoutError):
            async with asyncio.timeout(RECONNECT_WAIT):
                while link := await self._connected():
                    with suppress(LinkLost):
                        if prove:
                            await link.ping()
                        return link
        raise ToolError(f"{self.plan.name} is not available right now, so nothing was sent to it.")

    async def _connected(self) -> "Link | None":
        if self._link is None or self._link.is_lost:
            self._needed.set()
            await self._attempt_ended.wait()
        return self._link

    async def _connect_and_watch(self) -> None:
        address = await self.plan.locate()
        link: Link = (await asyncio.to_thread(importlib.import_module, "agent.mcp.link")).Link()
        async with link.open(address, self.folder):
            async with asyncio.timeout(START_TIMEOUT):
                await link.greet()
                self._offer(await link.list_tools())
            self._link = link
            self._end_attempt()
            log.info("mcp_connected", server=self.plan.name, tools=len(self.tools))
            while True:
                await link.until_tools_change(patience=self.plan.timeout + GRACE)
                async with asyncio.timeout(START_TIMEOUT):
                    self._offer(await link.list_tools())

    def _offer(self, listings: list[Listing]) -> None:
        allowed = self.plan.allowed
        self._listed = {
            listing.name: (listing, self._tool_for(listing))
            for listing in listings
            if allowed is None or listing.name in allowed
        }
        self.tools = [tool for _, tool in self._listed.values()]
        self._problem = _listing_problem([listing.name for listing in listings], allowed or ())
        if self._problem:
            log.warning("mcp_tools_missing", server=self.plan.name, problem=self._problem)

    def _tool_for(self, listing: Listing) -> Tool:
        known = self._listed.get(listing.name)
        return known[1] if known and known[0] == listing else self.plan.make_tool(self, listing)

    def _report(self, error: Exception) -> None:
        if not isinstance(error, Unavailable):
            error = Unavailable(f"It could not be started: {type(error).__name__}: {error}")
        problem = self._redact(str(error))
        log.warning("mcp_unavailable", server=self.plan.name, problem=problem)
        output = _URL_LOGIN.sub("://[secret]@", self._redact(error.output)).strip()[-1000:]
        self._problem = f"{problem} It last printed:\n{output}" if output else problem
        # After a connection that worked, waiting calls hold on for the next attempt.
        was_connected, self._link = self._link is not None, None
        if not was_connected:
            self._end_attempt()

    def _end_attempt(self) -> None:
        self.tried.set()
        self._needed.clear()
        self._attempt_ended.set()
        self._attempt_ended = asyncio.Event()

    def _redact(self, text: str) -> str:
        for secret in sorted(self.plan.secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text


def _listing_problem(offered: list[str], allowed: Collection[str]) -> str:
    if not offered:
        return "It offers no tools. Check that it has the credentials that it needs."
    if missing := [name for name in allowed if name not in offered]:
        return f"It has no tool {', '.join(missing)}. Choose from: {', '.join(offered)}."
    return ""
