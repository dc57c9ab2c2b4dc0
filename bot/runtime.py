"""Opens everything that `serve` and `worker` need, and closes it in the right order."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog
from aiohttp.web import RouteDef

from agent.database import Database
from bot.api import api_routes
from bot.background import all_of, repeat, running
from bot.core import Core, open_core
from bot.errors import BobbinError
from bot.operating.housekeeping import Housekeeping
from bot.settings import Settings
from bot.slack.api import open_slack
from bot.slack.budget import Budget
from bot.slack.handlers import slack_handlers
from bot.slack.listening import listening
from bot.slack.workspace import Workspace
from bot.turns.direct import DirectTurns
from bot.turns.leases import Leases
from bot.turns.queue import Queue
from bot.turns.worker import Worker
from bot.web import Check, probes, serving

log = structlog.get_logger()


@asynccontextmanager
async def open_bot(settings: Settings, database: Database, *, listen: bool) -> AsyncIterator[Core]:
    """Run Bobbin for the length of the block. Without `listen`, it only runs turns."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        workspace = await enter(_open_workspace(settings, database))
        core = await enter(open_core(settings, database))
        leases = Leases(database)
        housekeeping = Housekeeping(database, leases, core.agent, settings)
        chores = repeat(workspace.approvals.expire, 60), repeat(housekeeping.run_once, 3600)
        await enter(running(leases.keep(), core.report_unmatched_rules(), *chores))
        direct = DirectTurns(database, leases, core, settings.config)
        worker = Worker(database, leases, slack_handlers(workspace, core), core.agent.tidy)
        # What stops taking work closes first; HTTP stays up, unready, while turns finish.
        taking_work = await enter(AsyncExitStack())
        routes: list[RouteDef] = []
        checks: dict[str, Check] = {"running": worker.is_taking_work}
        if listen:
            ears = await taking_work.enter_async_context(listening(workspace, settings))
            routes, checks["slack"] = ears.routes, ears.is_connected
        if listen and settings.bobbin_api_key:
            routes += api_routes(settings.bobbin_api_key.get_secret_value(), direct)
        await _serve_http(stack, settings, routes + probes(database, checks), required=listen)
        await taking_work.enter_async_context(running(Queue(database, worker).run()))
        stack.push_async_callback(lambda: all_of(worker.drain(), direct.drain()))
        stack.push_async_callback(taking_work.aclose)
        yield core


async def until_told_to_stop() -> None:
    # What start-up built lives as long as the process, so the collector need not keep walking it.
    gc.freeze()
    # LangGraph leaves each finished turn, history and all, in a cycle that only a full collection
    # frees. At the usual ratios one would come every 6,000 turns; at these, every few hundred.
    gc.set_threshold(gc.get_threshold()[0], 1, 1)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    log.info("ready")
    await stop.wait()
    log.info("stopping")


@asynccontextmanager
async def _open_workspace(settings: Settings, database: Database) -> AsyncIterator[Workspace]:
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    budget = Budget(database, settings.slack_rate_scale)
    async with open_slack(token, settings.slack_api_url, budget) as slack:
        yield Workspace(slack, database, settings.config)


async def _serve_http(
    stack: AsyncExitStack, settings: Settings, routes: list[RouteDef], required: bool
) -> None:
    """A worker beside `serve` on one machine finds the port taken, and does without probes."""
    try:
        await stack.enter_async_context(serving(routes, settings.bobbin_host, settings.port))
    except BobbinError:
        if required:
            raise
        log.warning("no_probes", port=settings.port, cause="the port is taken")
