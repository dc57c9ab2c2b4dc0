"""The one HTTP server: probes and metrics, with whatever routes the front ends add."""

import asyncio
import errno
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import psycopg
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from agent.database import Database
from bot import metrics
from bot.errors import BobbinError

Check = Callable[[], Awaitable[bool]]

_PROBE_SECONDS = 1


def probes(database: Database, checks: Mapping[str, Check]) -> list[web.RouteDef]:
    async def database_answers() -> bool:
        with suppress(psycopg.OperationalError, TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                return bool(await database.value("SELECT true"))
        return False

    async def healthz(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def readyz(_: web.Request) -> web.Response:
        found = {name: await check() for name, check in checks.items()}
        found["database"] = await database_answers()
        return web.json_response(found, status=200 if all(found.values()) else 503)

    async def report(_: web.Request) -> web.Response:
        if await database_answers():
            await metrics.measure_queue(database)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", report)]


@asynccontextmanager
async def serving(routes: list[web.RouteDef], host: str, port: int) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(routes)
    # Cancelling a handler whose client has gone is what lets a disconnect stop an API run.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise BobbinError(
                f"Can't listen on {host}:{port}: {cause}. Change PORT or BOBBIN_HOST."
            ) from None
        yield
    finally:
        await runner.cleanup()
