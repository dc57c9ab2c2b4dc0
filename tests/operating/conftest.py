"""The `bobbin` command, run in a folder of the test's own."""

import asyncio
import os
import sys
from types import SimpleNamespace

import pytest
import structlog
from typer.testing import CliRunner

from bot.cli import app


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Keeps the developer's own .env and bobbin.toml out of it."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bobbin(monkeypatch):
    """Runs a command on a thread, so that this process's stand-ins can answer it."""
    monkeypatch.setattr("bot.logs.configure_logs", lambda quiet=False: None)
    monkeypatch.setenv("COLUMNS", "1000")

    async def run(*arguments, typed="", **environment):
        return await asyncio.to_thread(
            CliRunner().invoke, app, arguments, typed, environment, catch_exceptions=False
        )

    with structlog.testing.capture_logs():
        yield run


@pytest.fixture
def bobbin_process():
    """Slower than `bobbin`, but with real standard streams, which starting an MCP server needs."""

    async def run(*arguments, **environment):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "bot", *arguments),
            env=os.environ | environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return SimpleNamespace(stdout=output.decode(), exit_code=process.returncode)

    return run
