"""One HTTP request and its reply, with the text joined into a few pieces a second."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable

import aiohttp
import httpx
import structlog

from gateway_client import _errors as errors
from gateway_client._connection import Connection
from gateway_client._events import Event, EventParser, parse
from gateway_client._transport import let_gather
from gateway_client.dialects import Dialect

TEXT_INTERVAL = 0.25
# After the first words, a trickle is read this often. It is also the most that the end is late by.
READ_INTERVAL = 0.125
TRICKLE_BYTES = 8192
# A timer may fire this much before its beat, and must not then wait for the same beat again.
TIMER_SLACK = 0.005
# Text that a filter holds back is looked at again at once, so that first words aren't late. But
# only this often: a long call or thought would otherwise be searched anew for every token.
EAGER_TAKES = 20
# After [DONE], how long to wait for the body's end, without which the connection can't be reused.
LINGER = 0.05
MAX_REPLY_BYTES = 128 * 2**20
MAX_ERROR_BYTES = 64 * 2**10
NOT_UNDERSTOOD = "The gateway answered, but not in this dialect. Check the URL and the dialect."

log = structlog.get_logger()


class Exchange:
    """One task reads the socket, so that held text leaves on time even when the stream pauses."""

    def __init__(self, connection: Connection, dialect: Dialect, key: str, deadline: float) -> None:
        self._connection = connection
        self._dialect = dialect
        self._key = key
        self._deadline = deadline
        self._now = asyncio.get_running_loop().time
        self._timeout = asyncio.timeout(None)
        self._has_news = asyncio.Event()
        self._is_done = False
        self._has_spoken = False
        self._has_events = False
        self._is_understood = False

    async def text(self, take: Callable[[], str]) -> AsyncGenerator[str]:
        """Yield what `take` makes of the reply so far. The end of it is left for the caller."""
        reading = asyncio.create_task(self._read_or_fail())
        reading.add_done_callback(lambda _: self._has_news.set())
        empty_takes = itertools.count()
        try:
            while await self._has_news.wait() and not reading.done():
                self._has_news.clear()
                if text := take():
                    self._has_spoken = True
                    yield text
                if text or next(empty_takes) >= EAGER_TAKES:
                    await asyncio.wait([reading], timeout=self._until_beat(TEXT_INTERVAL))
            reading.result()
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _read_or_fail(self) -> None:
        failure: errors.GatewayError | None = None
        try:
            await self._read()
        except TimeoutError:
            is_late = self._timeout.when() == self._deadline
            problem = "did not finish in time" if is_late else "was silent for too long"
            failure = errors.TimedOutError(f"The gateway {problem}.")
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as cause:
            failure = errors.from_transport(cause, self._connection.secrets(self._key))
        # Raised out here to leave the cause behind: it holds the request, and so the key.
        if failure and not self._is_done:
            raise failure

    async def _read(self) -> None:
        body = self._dialect.body() | self._dialect.options.extra_body
        request = self._connection.post(self._dialect.url(), body, self._key)
        async with self._timeout:
            self._extend_timeout()
            async with request as response:
                if not response.is_success:
                    raise self._failure(response, await _error_body(response))
                await self._read_body(response)

    async def _read_body(self, response: httpx.Response) -> None:
        parser, size = EventParser(), 0
        async for data in response.aiter_bytes():
            if (size := size + len(data)) > MAX_REPLY_BYTES:
                raise errors.GatewayError(f"The reply is over {MAX_REPLY_BYTES // 2**20} MB.")
            self._extend_timeout()
            self._take_in(parser.feed(data), response)
            if self._has_spoken and len(data) < TRICKLE_BYTES and not self._is_done:
                await let_gather(response, self._until_beat(READ_INTERVAL))
        self._take_in(parser.finish(), response)
        is_page = "html" in response.headers.get("content-type", "")
        if not self._is_understood and (parser.is_document or is_page):
            raise errors.WrongAddressError(NOT_UNDERSTOOD)
        if not self._is_done and not self._dialect.is_whole_without_done():
            raise errors.CutOffError("The gateway's reply ended before it was complete.")

    def _take_in(self, events: list[Event], response: httpx.Response) -> None:
        reply = self._dialect.reply
        for event in events:
            if self._is_done:
                break
            if isinstance(event, str):
                self._read_marker(event)
            else:
                self._read_object(event)
            if reply.error:
                raise self._failure(response, reply.error)
        if reply.text:
            self._has_news.set()

    def _read_marker(self, text: str) -> None:
        if text == "[DONE]":
            self._finish()
        elif '"choices"' in text or '"text"' in text:
            # To skip it would lose words from the answer, or change a call's arguments.
            raise errors.CutOffError("Part of the gateway's reply was not valid JSON.")
        elif text:
            log.debug("gateway_event_skipped", length=len(text))

    def _finish(self) -> None:
        if not self._has_events:
            raise errors.CutOffError("The gateway's reply was empty.")
        if not self._is_understood:
            raise errors.WrongAddressError(NOT_UNDERSTOOD)
        self._is_done = True
        self._timeout.reschedule(self._now() + LINGER)

    def _read_object(self, event: dict[str, object]) -> None:
        self._has_events = True
        if event.get("error") or "error" in (event.get("type"), event.get("object")):
            self._dialect.reply.error = event
            return
        try:
            self._is_understood |= self._dialect.read(event)
        except (AttributeError, LookupError, TypeError, ValueError) as cause:
            raise errors.ServerError("The gateway sent an event of an unknown shape.") from cause

    def _until_beat(self, interval: float) -> float:
        """Streams that wake together share warm CPU caches."""
        return interval - (self._now() + TIMER_SLACK) % interval + TIMER_SLACK

    def _extend_timeout(self) -> None:
        """Allow another spell of silence. A little slack saves setting a timer for each token."""
        idle = self._dialect.options.idle_timeout
        wanted = min(self._now() + idle, self._deadline)
        if wanted > (self._timeout.when() or 0) and not self._is_done:
            self._timeout.reschedule(min(wanted + idle / 50, self._deadline))

    def _failure(self, response: httpx.Response, body: object) -> errors.GatewayError:
        return errors.from_response(response, body, self._connection.secrets(self._key))


async def _error_body(response: httpx.Response) -> Event:
    start = await anext(response.aiter_bytes(MAX_ERROR_BYTES), b"")
    return parse(start.decode(errors="replace"))
