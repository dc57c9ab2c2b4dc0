"""Borrowing a conversation from the workers, to change what it holds."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from agent.database import OwnershipLost
from bot.background import running
from bot.turns.leases import Lease, Leases

Work = Callable[[Lease], Awaitable[None]]


async def try_as_owner(leases: Leases, conversation: str, work: Work) -> bool:
    """False if the conversation has another owner, or gets one before the work is done."""
    # A lost lease cancels the task that took it, which must not be the caller's.
    async with running(_own(leases, conversation, work)) as (task,):
        await asyncio.wait([task])
        return not task.cancelled() and bool(task.result())


async def _own(leases: Leases, conversation: str, work: Work) -> bool:
    if lease := await leases.take(conversation):
        try:
            with suppress(OwnershipLost):
                await work(lease)
                return True
        finally:
            await leases.hand_over(lease)
    return False
