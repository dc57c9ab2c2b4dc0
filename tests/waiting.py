"""Waiting for something to become true, which tests do in place of sleeping."""

import asyncio
import inspect
import time


async def eventually(condition, timeout=20):
    """The first truthy value of `condition()`, which may be sync or async."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {timeout} s: {_described(condition)}")
        await asyncio.sleep(0.02)


def _described(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)
