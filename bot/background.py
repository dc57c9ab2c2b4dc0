"""Small pieces for running things side by side."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import psycopg
import structlog

log = structlog.get_logger()


async def repeat(step: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Run `step` again and again until cancelled, whatever becomes of each run."""
    while True:
        try:
            await step()
        except psycopg.OperationalError:
            log.warning("database_unreachable", step=step.__name__)
        except Exception:
            log.exception("background_step_failed", step=step.__name__)
        await asyncio.sleep(seconds)


@asynccontextmanager
async def running(*work: Coroutine[Any, Any, object]) -> AsyncIterator[list[asyncio.Task[object]]]:
    """Run each coroutine as a task for the length of the block."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def all_of(*work: Coroutine[Any, Any, object]) -> None:
    """Run until all return, or until one raises, which cancels the rest."""
    async with running(*work) as tasks:
        await asyncio.gather(*tasks)


async def first_of(*work: Coroutine[Any, Any, object]) -> None:
    """Run until one returns or raises, then cancel the rest."""
    async with running(*work) as tasks:
        finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in finished:
            task.result()
