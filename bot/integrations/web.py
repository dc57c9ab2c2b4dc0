"""Holds the Tavily client, which is slow to import and so is made in the background."""

import asyncio
from typing import Any

import structlog
from pydantic import SecretStr

from agent.mcp.server import Status
from agent.tool import Tool
from agent.tools.web import web_tools

log = structlog.get_logger()


class Web:
    def __init__(self, key: SecretStr, api_url: str | None) -> None:
        self.tools: list[Tool] = []
        self.tried = asyncio.Event()
        self._key = key
        self._api_url = api_url
        self._problem = "It is still starting."

    def status(self) -> Status:
        return Status("web", len(self.tools), self._problem)

    async def keep_connected(self) -> None:
        """Runs until cancelled."""
        try:
            async with await asyncio.to_thread(self._make_client) as client:
                self.tools, self._problem = web_tools(client), ""
                self.tried.set()
                await asyncio.Future()
        except Exception as error:
            self._problem = (
                f"Tavily's client did not start ({type(error).__name__}). "
                "Check TAVILY_API_KEY for stray characters, and the proxy settings."
            )
            log.warning("web_unavailable", problem=self._problem)
            self.tried.set()

    def _make_client(self) -> Any:
        from tavily import AsyncTavilyClient  # type: ignore[import-untyped]

        return AsyncTavilyClient(self._key.get_secret_value(), api_base_url=self._api_url)
