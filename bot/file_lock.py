"""Locks between processes. The kernel releases them when their holder dies, however it dies."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO


def try_lock(file: IO[str]) -> bool:
    """Take the file's exclusive lock, unless someone else holds any lock on it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    with path.open("a") as file:
        return not try_lock(file)


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    with path.open("a") as file:
        # Polled, because a thread that blocks in flock cannot be cancelled.
        while not try_lock(file):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        yield
