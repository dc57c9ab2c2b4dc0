"""A call on a kept MCP connection against the library's default, and start-up with 100 tools.

Run it with `python -m tests.bench.mcp`.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import structlog

from bot.integrations import IntegrationSettings, open_integrations
from bot.playground.services import demo_services
from tests.integrations.kit import (
    call,
    config_file,
    connected,
    everything_over_stdio,
    notebook_server,
)


async def measure(calls: int = 200, fresh_calls: int = 5) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        # Start-up goes first, so that it includes importing the MCP library.
        figures = await _start_up(Path(folder))
        figures |= await _kept_calls(Path(folder), calls)
    return figures | {"library_default_call_ms": await _library_default(fresh_calls)}


async def _start_up(folder):
    config = config_file(folder, notes=notebook_server(folder / "notebook", SPARE_TOOLS=98))
    began, longest_stall = time.perf_counter(), 0.0
    async with open_integrations(IntegrationSettings(mcp_config=config), folder, os.environ) as mcp:
        opened = tick = time.perf_counter()
        while not await mcp.ready(0.001):
            longest_stall = max(longest_stall, time.perf_counter() - tick)
            tick = time.perf_counter()
        assert len(mcp.tools()) == 100
        return {
            "open_ms": (opened - began) * 1000,
            "ready_with_100_tools_ms": (time.perf_counter() - began) * 1000,
            "longest_start_up_stall_ms": longest_stall * 1000,
        }


async def _kept_calls(folder, calls):
    config = config_file(folder, all=await everything_over_stdio())
    comment = {"issue_key": "DEMO-2", "body": "Timed"}
    async with demo_services() as demo, connected(mcp_config=config, **demo) as mcp:
        kinds = {
            "kept_call_ms": lambda: call(mcp, "all__echo", message="hello"),
            "kept_jira_read_ms": lambda: call(mcp, "jira_get_issue", issue_key="DEMO-1"),
            "kept_jira_write_ms": lambda: call(mcp, "jira_add_comment", **comment),
        }
        return {name: await _median_ms(action, calls) for name, action in kinds.items()}


async def _library_default(calls):
    from langchain_mcp_adapters.client import MultiServerMCPClient

    client = MultiServerMCPClient({"all": await everything_over_stdio() | {"transport": "stdio"}})
    [echo] = [tool for tool in await client.get_tools() if tool.name == "echo"]
    return await _median_ms(lambda: echo.ainvoke({"message": "hello"}), calls)


async def _median_ms(action, times):
    durations = []
    for _ in range(times):
        began = time.perf_counter()
        await action()
        durations.append(time.perf_counter() - began)
    return statistics.median(durations) * 1000


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    print(json.dumps(asyncio.run(measure()), indent=2))
