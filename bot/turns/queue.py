"""The job queue, on procrastinate. A job only says "work through this conversation".

Order and exclusion come from leases, so a job that is repeated, late or lost does no harm.
"""

import asyncio

import procrastinate
import structlog

from agent.database import Database, is_pooled
from bot.background import repeat
from bot.turns.worker import Worker

CONVERSATIONS_AT_ONCE = 500

log = structlog.get_logger()


class Queue:
    def __init__(self, database: Database, worker: Worker) -> None:
        self._database = database
        self._app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        self._app.task(name="work_through")(worker.work_through)

    async def run(self) -> None:
        """Give jobs to the worker, and requeue abandoned conversations, until cancelled."""
        await self._app.connector.open_async(self._database.pool)
        await asyncio.gather(
            repeat(self._take_jobs, 0.5),
            repeat(self._requeue_abandoned, 1),
            repeat(self._delete_spent_jobs, 60),
        )

    async def _take_jobs(self) -> None:
        """procrastinate's worker ends at the first database error, so this is run again."""
        async with self._database.pool.connection() as connection:
            can_listen = not await is_pooled(connection)
        try:
            await self._app.run_worker_async(
                concurrency=CONVERSATIONS_AT_ONCE,
                listen_notify=can_listen,
                fetch_job_polling_interval=0.5 if can_listen else 0.1,
                delete_jobs="always",
                install_signal_handlers=False,
                shutdown_graceful_timeout=0,
            )
        except procrastinate.exceptions.ConnectorException:
            log.warning("queue_interrupted")
        # An error while the worker winds down would otherwise swallow our own cancellation.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError

    async def _requeue_abandoned(self) -> None:
        await self._database.execute(
            "SELECT enqueue_conversation(id, 1) FROM conversations"
            " WHERE wanted > served AND (lease_until IS NULL OR lease_until < now())"
            " AND id NOT IN ("
            "   SELECT args ->> 'conversation' FROM procrastinate_jobs WHERE status = 'todo')"
        )

    async def _delete_spent_jobs(self) -> None:
        """A job is deleted when it ends; these are the ones whose worker died first."""
        await self._database.execute(
            "DELETE FROM procrastinate_jobs WHERE status <> 'todo' AND NOT EXISTS ("
            "   SELECT FROM procrastinate_workers"
            "   WHERE id = worker_id AND last_heartbeat > now() - interval '1 minute')"
        )
