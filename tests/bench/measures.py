"""What is measured of a whole run: percentiles, CPU, memory, stalls and bytes stored."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress
from math import ceil
from statistics import median

import aiohttp
import psutil
import psycopg
from psycopg import sql

ROW_HEADER_BYTES = 24
_TICK_SECONDS = 0.02


def percentile(values, percent):
    """By nearest rank, so it is always a value that was seen."""
    ordered = sorted(values)
    return ordered[ceil(len(ordered) * percent / 100) - 1]


def typical(rounds):
    """Each figure's median, except that a wrong answer in any round counts."""
    if len(rounds) == 1:
        return rounds[0]
    figures = [name for name, value in rounds[0].items() if isinstance(value, float)]
    medians = {name: median(each[name] for each in rounds) for name in figures}
    wrong = sum(each["lost_or_wrong"] for each in rounds)
    return medians | {"lost_or_wrong": wrong, "rounds": rounds}


def cpu_seconds(pids):
    """User and system time of these processes and all their descendants.

    Those that have exited count too, since the system adds their time to their parent's.
    """
    total = 0
    for root in map(psutil.Process, pids):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
    return total


def memory_mb(pids):
    """The resident size of the bot's replicas, without Postgres or programs that they start."""
    return sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1e6


def acknowledgements(deliveries, deadline):
    """The simulator's latencies, in which each attempt that got no reply adds Slack's deadline."""
    return [
        (each.attempts - each.acknowledged) * deadline + (each.ack_latency or 0)
        for each in deliveries
    ]


@asynccontextmanager
async def sampling(take, every):
    """A list that gains the result of `await take()` throughout the block."""
    samples = []

    async def keep_sampling():
        while True:
            samples.append(await take())
            await asyncio.sleep(every)

    task = asyncio.create_task(keep_sampling())
    try:
        yield samples
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def own_lag():
    """How late this process's event loop wakes. When it is high, the harness is the bottleneck."""
    began = time.perf_counter()
    await asyncio.sleep(_TICK_SECONDS)
    return max(0, time.perf_counter() - began - _TICK_SECONDS)


@asynccontextmanager
async def stalls(origin):
    """The times that /healthz takes. It does no work, so they are waits for the bot's loop."""
    async with aiohttp.ClientSession(raise_for_status=True) as http:

        async def probe():
            began = time.perf_counter()
            async with http.get(f"{origin}/healthz") as response:
                await response.read()
            return time.perf_counter() - began

        async with sampling(probe, _TICK_SECONDS) as waits:
            yield waits


async def bytes_by_table(database_url):
    """Every live row of every table: a header, and each value as Postgres stores it, compressed
    or not. Indexes and free space are left out.
    """
    async with await psycopg.AsyncConnection.connect(database_url) as connection:
        tables = await connection.execute(
            "SELECT schemaname, relname, array_agg(attname::text) FROM pg_stat_user_tables"
            " JOIN pg_attribute ON attrelid = relid AND attnum > 0 AND NOT attisdropped"
            " GROUP BY 1, 2"
        )
        return {
            table: await _table_bytes(connection, sql.Identifier(schema, table), columns)
            for schema, table, columns in await tables.fetchall()
        }


async def _table_bytes(connection, table, columns):
    size = sql.SQL("coalesce(pg_column_size({}), 0)")
    values = sql.SQL(" + ").join(size.format(sql.Identifier(name)) for name in columns)
    query = sql.SQL("SELECT coalesce(sum({} + {}), 0) FROM {}")
    cursor = await connection.execute(query.format(ROW_HEADER_BYTES, values, table))
    return (await cursor.fetchone())[0]
