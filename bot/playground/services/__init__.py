"""Loopback stand-ins for Figma and Jira, which the real MCP servers talk to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.playground.services.figma import CARD_DEMO_URL, FigmaStandIn
from bot.playground.services.jira import JiraStandIn

__all__ = ["CARD_DEMO_URL", "FigmaStandIn", "JiraStandIn", "demo_services"]


@asynccontextmanager
async def demo_services() -> AsyncIterator[dict[str, str]]:
    """Run both stand-ins, and give the settings that point Bobbin at them."""
    async with FigmaStandIn().running() as figma, JiraStandIn().running() as jira:
        yield figma.settings | jira.settings
