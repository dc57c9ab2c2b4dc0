"""Figma, Jira, the web and any MCP server: their settings, and their tools while Bobbin runs."""

from typing import TYPE_CHECKING, Any

from bot.integrations.mcp_config import McpConfigError
from bot.integrations.settings import IntegrationSettings

if TYPE_CHECKING:
    from bot.integrations.running import Integrations, open_integrations

__all__ = ["IntegrationSettings", "Integrations", "McpConfigError", "open_integrations"]


def __getattr__(name: str) -> Any:
    """Every command reads the settings, but few need the tools and their database driver."""
    if name not in __all__:
        raise AttributeError(name)
    from bot.integrations import running

    return getattr(running, name)
