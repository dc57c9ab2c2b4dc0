"""A team's own tools, with which tests make calls slow, countable or fatal."""

import asyncio
import os
import signal
from pathlib import Path

from agent.tool import tool
from tests.waiting import eventually

TEAM_TOOLS = f"[tools]\nfiles = [{__file__!r}]\n"


@tool(doing="Waiting for the flag", done="Waited for the flag")
async def wait_for(path: str) -> str:
    """Wait until a file exists."""
    await eventually(Path(path).exists, timeout=60)
    return "It is there."


@tool(doing="Counting", done="Counted")
async def tally(path: str) -> str:
    """Add a mark to a file."""
    await asyncio.to_thread(_mark, Path(path))
    return "Counted."


@tool(doing="Sending {text}", done="Sent {text}", needs_approval=True)
async def send(path: str, text: str) -> str:
    """Send something that can't be taken back."""
    await asyncio.to_thread(_mark, Path(path))
    if text == "slowly":
        await asyncio.Event().wait()
    return "Sent."


@tool(doing="Talking nonsense", done="Talked nonsense")
async def say_nonsense() -> str:
    """Return what Postgres can't hold."""
    return "nonsense \x00 \ud800"


@tool(doing="Crashing", done="Crashed")
async def crash() -> str:
    """Kill the process that runs it."""
    os.kill(os.getpid(), signal.SIGKILL)
    return ""


def _mark(path):
    with path.open("a") as file:
        file.write("x")
