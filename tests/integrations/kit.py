"""Opens integrations as Bobbin does, and calls their tools as the agent does."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from agent.tool import ToolContext
from agent.turn import Audience, Message, Ownership, Turn
from bot.integrations import IntegrationSettings, open_integrations
from bot.integrations.installs import Installer
from tests.programs import DOWNLOADS, node

HERE = Path(__file__).parent
EVERYTHING = ("@modelcontextprotocol/server-everything", "2026.8.31")


@asynccontextmanager
async def connected(environment=None, home=DOWNLOADS, **settings):
    variables = {**os.environ, **(environment or {})}
    async with open_integrations(IntegrationSettings(**settings), home, variables) as integrations:
        assert await integrations.ready(110)
        yield integrations


def config_file(folder, **servers):
    path = folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": servers}))
    return path


def context_for(conversation="one", database=None, known_urls=()):
    turn = Turn(Ownership(conversation, 1), Message("question", ""), Audience(conversation))
    return ToolContext(turn, database, frozenset(known_urls))


async def owned_context(database, conversation):
    await database.execute(
        "INSERT INTO conversations (id, ownership) VALUES (%s, 1)", [conversation]
    )
    return context_for(conversation, database)


def tool_named(integrations, name):
    [tool] = [tool for tool in integrations.tools() if tool.name == name]
    return tool


async def call(integrations, name, context=None, /, **arguments):
    return await tool_named(integrations, name).run(arguments, context or context_for())


def notebook_server(notebook, **env):
    script = str(HERE / "notebook_server.py")
    return {"command": sys.executable, "args": [script], "env": {"NOTEBOOK": str(notebook), **env}}


async def everything_script():
    package = await Installer(DOWNLOADS, os.environ).npm_package(*EVERYTHING, node())
    return str(package / "dist" / "index.js")


async def everything_over_stdio():
    return {"command": str(node()), "args": [await everything_script(), "stdio"]}


@asynccontextmanager
async def everything_listening(transport, port=0):
    """Gives the port. Leaving kills the server without warning."""
    process = await asyncio.create_subprocess_exec(
        *(node(), "--import", HERE / "loopback.mjs", await everything_script(), transport),
        env={"PORT": str(port)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        await process.stdout.readuntil(b"port ")
        yield int(await process.stdout.readline())
    finally:
        process.kill()
        await process.communicate()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def own_server(word):
    """The one server, among the processes that this test started, with `word` in its command."""
    [server] = [
        child
        for child in psutil.Process().children(recursive=True)
        if not has_ended(child.pid) and word in " ".join(child.cmdline()) and not child.children()
    ]
    return server
