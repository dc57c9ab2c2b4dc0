"""Starts the integrations in the background, and stops them."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agent.mcp.server import Server, ServerPlan, Status
from agent.tool import Tool
from bot.background import running
from bot.integrations.configured import configured_plans
from bot.integrations.installs import Installer
from bot.integrations.mcp_config import McpConfigError
from bot.integrations.pinned import figma_plan, jira_plan
from bot.integrations.settings import IntegrationSettings
from bot.integrations.web import Web


@dataclass(frozen=True)
class Integrations:
    _members: Sequence[Server | Web]

    def tools(self) -> list[Tool]:
        """The tools known so far. Each stays the same object until its server changes it."""
        return [tool for member in self._members for tool in member.tools]

    async def ready(self, timeout: float) -> bool:
        """Wait until each has connected or failed once. After that it returns at once."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for member in self._members:
                    await member.tried.wait()
                return True
        return False

    def status(self) -> list[Status]:
        return [member.status() for member in self._members]


@asynccontextmanager
async def open_integrations(
    settings: IntegrationSettings, home: Path, environment: Mapping[str, str]
) -> AsyncIterator[Integrations]:
    """Returns at once. Raises `McpConfigError` if `environment` lacks a `${VAR}` of MCP_CONFIG."""
    members: list[Server | Web] = [Server(plan) for plan in _plans(settings, home, environment)]
    if settings.tavily_api_key:
        members.append(Web(settings.tavily_api_key, settings.tavily_api_url))
    async with running(*(member.keep_connected() for member in members)):
        yield Integrations(members)


def _plans(
    settings: IntegrationSettings, home: Path, environment: Mapping[str, str]
) -> list[ServerPlan]:
    installer = Installer(home, environment)
    pinned = {}
    if settings.figma_api_key:
        pinned["FIGMA_API_KEY"] = figma_plan(
            settings.figma_api_key, settings.figma_api_url, installer
        )
    if settings.jira_url:
        pinned["JIRA_URL"] = jira_plan(settings, installer)
    if not settings.mcp_config:
        return [*pinned.values()]
    configured = configured_plans(settings.mcp_config, environment)
    for setting, plan in pinned.items():
        if any(other.name == plan.name for other in configured):
            clash = f"{plan.name}: {setting} starts a server of this name. Rename this one."
            raise McpConfigError(settings.mcp_config, clash)
    return [*pinned.values(), *configured]
