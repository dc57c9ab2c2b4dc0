"""One connection to an MCP server. Only this module imports the MCP library, which is slow."""

import asyncio
import json
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
import httpx
from langchain_mcp_adapters.sessions import Connection, create_session
from mcp import ClientSession, McpError, types

from agent.mcp import leash
from agent.mcp.replies import listing_from, reply_from
from agent.mcp.types import LONGEST_CALL, Address, LinkLost, Listing, Program, Reply, Unavailable
from agent.tool import Arguments

T = TypeVar("T")

IDLE_CHECK = 30
BUSY_CHECK = 2
"""Seconds between pings. A dead HTTP server leaves a call hanging until a ping finds out."""

_REFUSALS = {types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS}
_ENDINGS = {"Connection closed", "Session terminated"}

# These log addresses, which can hold keys, and whatever they cannot parse.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class Link:
    def __init__(self) -> None:
        self._session: ClientSession
        self._lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._check_now = asyncio.Event()
        self._tools_changed = False

    @property
    def is_lost(self) -> bool:
        return self._lost.done()

    @asynccontextmanager
    async def open(self, address: Address, folder: Path) -> AsyncIterator[None]:
        """Whatever ends the connection comes out as `Unavailable`."""
        connection = _connection(address, folder) | {
            "session_kwargs": {"message_handler": self._hear}
        }
        await asyncio.to_thread(folder.mkdir, 0o700)
        try:
            async with create_session(cast(Connection, connection)) as self._session:
                try:
                    yield
                finally:
                    self._lose()
        except Exception as error:
            raise _explain(error, address, folder) from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    async def greet(self) -> None:
        await self._ask(self._session.initialize())

    async def list_tools(self) -> list[Listing]:
        self._tools_changed = False
        page = await self._ask(self._session.list_tools())
        tools = page.tools
        while page.nextCursor:
            following = types.PaginatedRequestParams(cursor=page.nextCursor)
            page = await self._ask(self._session.list_tools(params=following))
            tools += page.tools
        return [listing_from(tool) for tool in tools]

    async def call(self, name: str, arguments: Arguments) -> Reply:
        # `call_tool` would raise for a write that worked, if its result broke the output schema.
        parameters = types.CallToolRequestParams(name=name, arguments=arguments)
        request = types.ClientRequest(types.CallToolRequest(params=parameters))
        try:
            result = await self._ask(self._session.send_request(request, types.CallToolResult))
            return reply_from(result)
        except McpError as error:
            refused = error.error.code in _REFUSALS
            return Reply(error.error.message, failed=True, may_have_run=not refused)
        except ValueError:
            return Reply("The server's answer is not valid MCP.", failed=True, may_have_run=True)

    async def ping(self) -> None:
        # A server that refuses pings has still answered.
        with suppress(McpError):
            await self._ask(self._session.send_ping())

    async def until_tools_change(self, patience: float) -> None:
        """Watch over the connection. Raises once it is lost, or silent for `patience` seconds."""
        while not self._tools_changed:
            with suppress(TimeoutError):
                async with asyncio.timeout(IDLE_CHECK):
                    await self._check_now.wait()
            self._check_now.clear()
            async with asyncio.timeout(patience):
                await self.ping()

    async def _ask(self, request: Coroutine[Any, Any, T]) -> T:
        """The library leaves some requests waiting for ever when their connection ends."""
        answer = asyncio.create_task(request)
        either: list[asyncio.Future[Any]] = [answer, self._lost]
        try:
            while not (answer.done() or self.is_lost):
                await asyncio.wait(either, timeout=BUSY_CHECK, return_when="FIRST_COMPLETED")
                if not answer.done():
                    self._check_now.set()
            if answer.done() and not _is_ending(answer.exception()):
                return answer.result()
        finally:
            answer.cancel()
        self._lose()
        raise LinkLost

    async def _hear(self, message: object) -> None:
        if isinstance(getattr(message, "root", None), types.ToolListChangedNotification):
            self._tools_changed = True
            self._check_now.set()
        elif isinstance(message, Exception):
            self._check_now.set()

    def _lose(self) -> None:
        if not self.is_lost:
            self._lost.set_result(None)
            self._check_now.set()


def _is_ending(error: BaseException | None) -> bool:
    if isinstance(error, McpError):
        return error.error.message in _ENDINGS
    return isinstance(
        error, anyio.ClosedResourceError | anyio.BrokenResourceError | anyio.EndOfStream
    )


def _connection(address: Address, folder: Path) -> dict[str, Any]:
    if not isinstance(address, Program):
        return {
            "transport": address.transport,
            "url": address.url,
            "headers": dict(address.headers),
            "timeout": 30,
            "sse_read_timeout": LONGEST_CALL,
        }
    orders = {"parent": os.getpid(), "folder": str(folder), "environment": {**address.environment}}
    return {
        "transport": "stdio",
        "command": sys.executable,
        "args": ["-I", "-S", leash.__file__, *address.command],
        # The adapter would expand, or log, a secret that happens to contain `${...}`.
        "env": {leash.ORDERS: json.dumps(orders).replace("$", "\\u0024")},
        "cwd": folder,
        "encoding_error_handler": "replace",
    }


def _explain(error: BaseException, address: Address, folder: Path) -> Unavailable:
    """Exceptions' own messages are left out: they quote addresses, which can hold keys."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(address, Program):
        printed = folder / leash.LAST_OUTPUT
        output = printed.read_text(errors="replace") if printed.exists() else ""
        what = "did not answer in time" if isinstance(error, TimeoutError) else "stopped"
        return Unavailable(f"The program {what}. Check its command and environment.", output)
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        check = "the key in its headers" if status in (401, 403) else "its url and type"
        return Unavailable(f"The server answered HTTP {status}. Check {check}.")
    return Unavailable(
        f"The server did not answer ({type(error).__name__}). "
        "Check that it is running, and its url and type."
    )
