"""Play one step as batches of wire events, at its own pace."""

import asyncio
import time
from collections.abc import AsyncIterator

from bot.playground.gateway.dialects import Dialect, tokens_of
from bot.playground.gateway.request import Json, Request
from bot.playground.gateway.steps import Break, Call, Calls, Hold, Say, Streamed


class Broken(Exception):
    """The script wants the connection dropped here."""


class Playback:
    def __init__(self, request: Request, dialect: Dialect) -> None:
        self._request = request
        self._dialect = dialect
        self._tokens = 0

    async def play(self, step: Streamed) -> AsyncIterator[list[Json]]:
        step = Say(step) if isinstance(step, str) else step
        async for batch in self._speak(step.text, getattr(step, "tokens_per_second", None)):
            yield batch
        match step:
            case Say():
                yield self._dialect.ending(step.finish_reason, self._tokens)
            case Call() | Calls():
                yield self._count(self._dialect.calls(getattr(step, "calls", [step])))
                yield self._dialect.ending("tool_calls", self._tokens)
            case Break():
                if step.error:
                    yield [{"error": {"message": step.error, "code": 500}}]
                raise Broken
            case Hold():
                await step.wait()
                async for batch in self.play(step.then):
                    yield batch

    async def _speak(self, text: str, rate: float | None) -> AsyncIterator[list[Json]]:
        """Tokens keep to a timetable, so a busy machine sends them in clumps but not late."""
        tokens, sent, start = tokens_of(text), 0, time.monotonic()
        while sent < len(tokens):
            due = len(tokens)
            if rate:
                await asyncio.sleep(start + sent / rate - time.monotonic())
                due = max(sent, int((time.monotonic() - start) * rate)) + 1
            yield self._count([self._dialect.text(token) for token in tokens[sent:due]])
            sent = due

    def _count(self, events: list[Json]) -> list[Json]:
        self._tokens += len(events)
        self._request.last_token_at = time.time()
        self._request.first_token_at = self._request.first_token_at or self._request.last_token_at
        return events
