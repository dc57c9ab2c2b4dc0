"""Gets one whole answer out of a gateway: retries, the fallback model, and restarts."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing

import structlog
from langchain_core.messages import AIMessageChunk

from gateway_client import _chunks as chunks
from gateway_client import _errors as errors
from gateway_client._answer import Answer
from gateway_client._connection import Connection
from gateway_client._exchange import Exchange
from gateway_client._question import Question

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 8
MAX_RETRY_AFTER = 60
# With a fallback at hand, a longer wait for the first model is not worth it.
MAX_RETRY_AFTER_WITH_FALLBACK = 5
# How long later calls go to the fallback first, rather than each finding the outage anew.
DOWN_FOR = 30

log = structlog.get_logger()


class Gateway:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._down_until: dict[str, float] = {}

    async def answer(self, question: Question, restartable: bool) -> AsyncGenerator[AIMessageChunk]:
        tries = _Tries(question, self._down_until)
        while True:
            has_shown_text, key = False, await self.connection.key()
            try:
                async with aclosing(self._try(question, tries, key)) as stream:
                    async for chunk in stream:
                        has_shown_text = True
                        yield chunk
                return
            except errors.GatewayError as error:
                self._note(error, tries.model, key)
                wait = tries.wait_after(error)
                if wait is None or (has_shown_text and not restartable):
                    raise
            if has_shown_text:
                yield chunks.restart()
            await asyncio.sleep(wait)

    def _note(self, error: errors.GatewayError, model: str, key: str) -> None:
        kind = type(error).__name__
        log.warning("gateway_failed", model=model, error=kind, status=error.status, code=error.code)
        if isinstance(error, errors.KeyRefusedError) and self.connection.key_command:
            self.connection.key_command.discard(key)

    async def _try(
        self, question: Question, tries: "_Tries", key: str
    ) -> AsyncGenerator[AIMessageChunk]:
        dialect = question.addressed_to(tries.model)
        answer = Answer(question, dialect.reply, tries.model)
        exchange = Exchange(self.connection, dialect, key, tries.deadline)
        async with aclosing(exchange.text(answer.take_text)) as pieces:
            async for text in pieces:
                yield AIMessageChunk(content=text)
        if text := answer.take_text(final=True):
            yield AIMessageChunk(content=text)
        for chunk in answer.ending():
            yield chunk


class _Tries:
    """Decides which model is tried next, and when."""

    def __init__(self, question: Question, down_until: dict[str, float]) -> None:
        self._question = question
        self._options = question.options
        self._down_until = down_until
        self._now = asyncio.get_running_loop().time
        self._may_renew_key = bool(self._options.key_command)
        self._untried = [question.model]
        if (fallback := self._options.fallback_model) and fallback != question.model:
            is_down = down_until.get(question.model, 0) > self._now()
            self._untried.insert(0 if is_down else 1, fallback)
        self._next_model()

    def wait_after(self, error: errors.GatewayError) -> float | None:
        """Seconds until the next try, or None to give up."""
        if isinstance(error, errors.KeyRefusedError) and self._may_renew_key:
            self._may_renew_key = False
            return 0
        if error.blames_images and self._question.drop_images():
            return 0
        if error.is_retryable and (wait := self._backoff(error)) is not None:
            self._retries += 1
            return wait
        if self._untried and (_is_outage(error) or self.model != self._question.model):
            self._down_until[self.model] = self._now() + DOWN_FOR
            self._next_model()
            return 0
        return None

    def _next_model(self) -> None:
        self.model = self._untried.pop(0)
        self.deadline = self._now() + self._options.timeout
        self._retries = 0

    def _backoff(self, error: errors.GatewayError) -> float | None:
        if self._retries >= self._options.max_retries:
            return None
        if self._untried and isinstance(error, errors.TimedOutError):
            return None
        wait = error.retry_after
        if wait is None:
            wait = min(FIRST_BACKOFF * 2**self._retries, MAX_BACKOFF) * random.uniform(0.75, 1)
        elif wait > (MAX_RETRY_AFTER_WITH_FALLBACK if self._untried else MAX_RETRY_AFTER):
            return None
        return wait if self._now() + wait < self.deadline else None


def _is_outage(error: errors.GatewayError) -> bool:
    down = errors.ServerError | errors.NotFoundError | errors.NoCreditError
    return error.is_retryable or isinstance(error, down)
