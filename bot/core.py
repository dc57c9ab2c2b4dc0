"""The agent with its model and tools: what every front end shares."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import structlog

from agent.agent import Agent
from agent.database import Database
from agent.knowledge.base import KnowledgeBase
from agent.toolbox import ToolFileError
from agent.tools.calculator import calculator
from agent.tools.docs import docs_tools
from agent.tools.files import file_tools
from bot.errors import BobbinError
from bot.integrations import Integrations, McpConfigError, open_integrations
from bot.integrations.installs import INSTALL_TIMEOUT
from bot.settings import Settings
from gateway_client import GatewayChatModel

_TOOL_WAIT_SECONDS = 10

log = structlog.get_logger()


@dataclass(frozen=True)
class Core:
    agent: Agent
    integrations: Integrations
    opened_at: float = field(default_factory=time.monotonic)

    async def wait_for_tools(self) -> None:
        """Just after a start, give MCP servers a moment: a resumed call needs its tool."""
        await self.integrations.ready(self.opened_at + _TOOL_WAIT_SECONDS - time.monotonic())

    async def report_unmatched_rules(self) -> None:
        """It can't be an error, since the rule may be for a server that is down just now."""
        await self.integrations.ready(INSTALL_TIMEOUT)
        if names := self.agent.toolbox.unmatched_rules():
            log.warning("rules_match_no_tool", names=names)


@asynccontextmanager
async def open_core(settings: Settings, database: Database) -> AsyncIterator[Core]:
    async with AsyncExitStack() as stack:
        model = GatewayChatModel(**dict(settings.gateway))
        stack.push_async_callback(model.aclose)
        try:
            integrations = await stack.enter_async_context(
                open_integrations(settings, settings.bobbin_home, settings.environment)
            )
        except McpConfigError as error:
            raise BobbinError(str(error)) from None
        built_in = [
            calculator,
            *file_tools(settings.workspace_dir, settings.config.tools.workspace_channels),
            *docs_tools(KnowledgeBase(database, settings.bobbin_home), model),
        ]
        try:
            agent = Agent(model, database, lambda: built_in + integrations.tools(), settings.config)
        except ToolFileError as error:
            raise BobbinError(str(error)) from None
        yield Core(agent, integrations)
