"""Bobbin as someone gets it who never sees the checkout."""

import asyncio
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.waiting import eventually

ROOT = Path(__file__).parents[2]

# With a cold cache, every dependency is downloaded.
pytestmark = pytest.mark.timeout(600)


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def git(*arguments):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", *author, *arguments], text=True).strip()


def committed(repository):
    """The last commit's files with no history, since uv can't install from a shallow clone."""
    git("clone", "--quiet", "--bare", "--depth", "1", ROOT.as_uri(), repository)
    commit = git("--git-dir", repository, "commit-tree", "--no-gpg-sign", "-m", "All", "HEAD:")
    git("--git-dir", repository, "update-ref", "HEAD", commit)
    return repository


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The `bobbin` of a new environment that has none of the development dependencies."""
    if request.param == "wheel":
        uv("build", "--python", sys.executable, "--out-dir", "dist", ROOT)
        (source,) = (tmp_path / "dist").glob("*.whl")
    else:
        source = f"git+{committed(tmp_path / 'repository').as_uri()}"
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", "--constraint", ROOT / "requirements.txt", source)
    return tmp_path / "venv" / "bin" / "bobbin"


@asynccontextmanager
async def running(*command, log, **environment):
    """Gives a function that reads the log, and fails if the process has ended."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with log.open("w") as file:
        process = await asyncio.create_subprocess_exec(
            *command, env=inherited | environment, stdout=file, stderr=file
        )

    def output():
        assert process.returncode is None, log.read_text()
        return log.read_text()

    try:
        yield output
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
    assert process.returncode == 0, log.read_text()


async def ask_the_playground(url, text, expected):
    async with httpx.AsyncClient(base_url=url, headers={"Origin": url}, timeout=60) as page:
        for path in ("/", "/static/page.js"):
            (await page.get(path)).raise_for_status()
        person = (await page.get("/scene")).json()["people"][0]
        form = {"user": person["id"], "channel": person["dm"], "text": text}
        (await page.post("/say", data=form)).raise_for_status()
        async with page.stream("GET", "/updates", params={"user": person["id"]}) as updates:
            await anext(line async for line in updates.aiter_lines() if expected in line)


async def test_it_answers_a_mention_on_the_embedded_database_and_runs_the_playground(
    installed, team, bobbin_home, tmp_path
):
    team.gateway.script("Hello from afar.")
    settings = team.environment(DATABASE_URL=None, BOBBIN_HOME=bobbin_home)
    async with (
        running(installed, "serve", log=tmp_path / "serve.log", **settings) as served,
        running(
            *(installed, "playground", "--no-browser", "--port", "0"),
            log=tmp_path / "playground.log",
            BOBBIN_HOME=str(bobbin_home),
        ) as played,
    ):
        await eventually(lambda: served() and team.slack.connections, timeout=180)
        assert (await team.answer_to(await team.ask("Hello"), 60)).markdown == "Hello from afar."
        assert await team.query("SELECT FROM turns") == []

        url = await eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", played()), 180)
        await ask_the_playground(url[0], "Where are the backups?", "passages in my manual")
