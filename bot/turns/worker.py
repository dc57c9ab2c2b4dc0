"""Works through conversations: takes one over, runs its turns in order, and lets it go."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary

import psycopg
import structlog

from agent.database import Database
from agent.events import TokensUsed
from agent.run import WORKER_ERRORS
from agent.turn import Ownership
from bot import metrics
from bot.background import first_of
from bot.turns.leases import WATCH_SECONDS, Lease, Leases
from bot.turns.runs import Outcome, Run, Runs

Handler = Callable[[Run], Awaitable[Outcome]]
Tidy = Callable[[Ownership], Awaitable[TokensUsed | None]]

TURNS_AT_ONCE_PER_PERSON = 5
DRAIN_SECONDS = 15
"""How long running turns get to finish at shutdown. Platforms commonly kill after 30 s."""
HAND_OVER_SECONDS = 4

log = structlog.get_logger()


class Worker:
    def __init__(
        self, database: Database, leases: Leases, handlers: Mapping[str, Handler], tidy: Tidy
    ) -> None:
        self._database = database
        self._leases = leases
        self._runs = Runs(database)
        self._handlers = handlers
        self._tidy = tidy
        self._tasks: set[asyncio.Task[None]] = set()
        self._places: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._suspect = asyncio.Lock()
        self._draining = False

    async def work_through(self, conversation: str) -> None:
        """Do the conversation's outstanding work. Cancelling this leaves the work running."""
        task = asyncio.create_task(self._own(conversation))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.wait([task])

    async def is_taking_work(self) -> bool:
        return not self._draining

    async def drain(self) -> None:
        """Start no more turns, let running ones finish, and hand over any that take too long."""
        self._draining = True
        for seconds in (DRAIN_SECONDS, HAND_OVER_SECONDS):
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=seconds)
            for task in self._tasks:
                task.cancel()

    async def _own(self, conversation: str) -> None:
        try:
            if lease := await self._leases.take(conversation):
                await self._hold(lease)
        except WORKER_ERRORS as error:
            log.warning("work_interrupted", conversation=conversation, cause=type(error).__name__)
        except Exception:
            log.exception("work_failed", conversation=conversation)

    async def _hold(self, lease: Lease) -> None:
        released = False
        try:
            while not (released or self._draining):
                if turn := await self._next_turn(lease):
                    await self._take_turn(lease, turn)
                else:
                    released = await self._leases.release(lease)
        finally:
            if not released:
                await self._hand_over(lease)

    async def _hand_over(self, lease: Lease) -> None:
        """Wait for Postgres if need be: a turn that is left running would count as a crash."""
        while True:
            with suppress(psycopg.OperationalError):
                return await self._leases.hand_over(lease)
            await asyncio.sleep(0.5)

    async def _next_turn(self, lease: Lease) -> dict[str, Any] | None:
        return await self._database.row(
            "SELECT id, person, crashes FROM next_turn(%s)", [lease.ownership.conversation]
        )

    async def _take_turn(self, lease: Lease, turn: dict[str, Any]) -> None:
        with structlog.contextvars.bound_contextvars(turn=turn["id"]):
            async with self._admitted(turn):
                if self._draining:
                    return
                run = await self._runs.start(lease, turn["id"])
                outcome = await self._handle(run)
                await self._runs.finish(run, outcome)
            log.info("turn_ended", kind=run.kind, state=outcome.state, run=run.number)
            metrics.turns.labels(run.kind, outcome.state).inc()
            if outcome.tokens:
                await first_of(self._tidy_after(run), self._more_work(lease))

    @asynccontextmanager
    async def _admitted(self, turn: dict[str, Any]) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            if person := turn["person"]:
                places = asyncio.Semaphore(TURNS_AT_ONCE_PER_PERSON)
                await held.enter_async_context(self._places.setdefault(person, places))
            # A crash is counted against every turn in the process. Those that were in several
            # run one at a time, so that only the guilty one reaches the limit.
            if turn["crashes"] >= 2:
                await held.enter_async_context(self._suspect)
            yield

    async def _handle(self, run: Run) -> Outcome:
        try:
            return await self._handlers[run.kind](run)
        except WORKER_ERRORS:
            raise
        except Exception:
            log.exception("turn_failed")
            return Outcome("failed")

    async def _tidy_after(self, run: Run) -> None:
        if tokens := await self._tidy(run.lease.ownership):
            await self._runs.charge(run.id, tokens)

    async def _more_work(self, lease: Lease) -> None:
        """Return once a turn is waiting. A quick tidy ends first; a slow summary gives way."""
        await asyncio.sleep(WATCH_SECONDS)
        while not await self._next_turn(lease):  # noqa: ASYNC110
            await asyncio.sleep(WATCH_SECONDS)
