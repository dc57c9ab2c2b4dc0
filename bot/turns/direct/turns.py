"""Starts direct turns, one at a time in each conversation, and ends them at shutdown."""

import asyncio
from collections.abc import AsyncGenerator
from weakref import WeakValueDictionary

import psycopg
import structlog

from agent.database import Database, OwnershipLost
from agent.events import ApprovalNeeded, Ending, Event, Failed
from bot.config import Config
from bot.core import Core
from bot.turns.direct.ask import Ask, Kind
from bot.turns.direct.job import Job
from bot.turns.leases import Leases
from bot.turns.worker import DRAIN_SECONDS, HAND_OVER_SECONDS
from bot.wording import UNEXPECTED

_POLL_SECONDS = 0.1
_SHUTTING_DOWN = Failed("Bobbin is shutting down. Try again in a moment.")
_INTERRUPTED = Failed("Bobbin lost touch with its database. Try again in a moment.")

log = structlog.get_logger()


class DirectTurns:
    """`leases.keep()` must be running."""

    def __init__(self, database: Database, leases: Leases, core: Core, config: Config) -> None:
        self.config = config
        self.is_draining = False
        self._database = database
        self._leases = leases
        self._core = core
        self._jobs: dict[asyncio.Task[None], Job] = {}
        self._lines: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, ask: Ask) -> AsyncGenerator[Event]:
        """Each event once, up to `Answered` or `Failed`. Closing this early stops the turn."""
        if self.is_draining:
            yield _SHUTTING_DOWN
            return
        job = self._start(ask)
        try:
            while True:
                event = await job.events.get()
                if isinstance(event, ApprovalNeeded) and ask.approve:
                    job.decisions.put_nowait(await ask.approve(event))
                    continue
                yield event
                if isinstance(event, Ending):
                    return
        finally:
            job.abandoned.set()

    async def count_messages(self, kind: Kind, conversation: str) -> int:
        return len(await self._core.agent.messages_by(conversation, kind))

    async def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        """Start no more turns, let running ones finish, and fail any that take too long."""
        self.is_draining = True
        for limit in (seconds, HAND_OVER_SECONDS):
            if self._jobs:
                await asyncio.wait(self._jobs, timeout=limit)
            for task, job in self._jobs.items():
                job.events.put_nowait(_SHUTTING_DOWN)
                task.cancel()

    def _start(self, ask: Ask) -> Job:
        job = Job(self._database, self._core, self.config.caps, ask)
        task = asyncio.create_task(self._attempt(job))
        self._jobs[task] = job
        task.add_done_callback(self._jobs.pop)
        return job

    async def _attempt(self, job: Job) -> None:
        conversation = job.ask.conversation
        try:
            # The lease orders replicas; the lock makes it first come, first served within this one.
            async with self._lines.setdefault(conversation, asyncio.Lock()):
                await self._own(job)
        except (OwnershipLost, psycopg.OperationalError) as error:
            log.warning("work_interrupted", conversation=conversation, cause=type(error).__name__)
        except Exception:
            log.exception("turn_failed", conversation=conversation)
            job.events.put_nowait(Failed(UNEXPECTED))
        finally:
            # The caller reads only the first ending, so this counts only if there was no other.
            job.events.put_nowait(_INTERRUPTED)

    async def _own(self, job: Job) -> None:
        while not job.abandoned.is_set():
            if lease := await self._leases.take(job.ask.conversation):
                try:
                    return await job.work(lease.ownership)
                finally:
                    # `release` would mark as served any work that awaits the queue's worker.
                    await self._leases.hand_over(lease)
            await asyncio.sleep(_POLL_SECONDS)
        return None
