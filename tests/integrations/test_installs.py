"""Installing a server, with small wheels made here in place of a registry."""

import asyncio
import os
import subprocess
import zipfile

import pytest

from bot.integrations.installs import Installer
from bot.playground.services import demo_services
from tests.integrations.kit import connected
from tests.programs import node


@pytest.fixture
def offline(tmp_path):
    files = {
        "spool.py": "print('spool runs')",
        "spool-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: spool\nVersion: 1\n",
        "spool-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "spool-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "spool-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    uv = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(tmp_path), "UV_CACHE_DIR": str(tmp_path / "uv")}
    npm = {"npm_config_offline": "true", "npm_config_cache": str(tmp_path / "npm")}
    return {**os.environ, **uv, **npm, "PATH": f"{node().parent}:{os.defpath}"}


def run_spool(python):
    return subprocess.check_output([python, "-m", "spool"], text=True)


async def test_installs_at_once_leave_one_whole_copy_that_is_reused(tmp_path, offline):
    installs = [Installer(tmp_path, offline).python_with("spool", "1") for _ in range(3)]

    [python] = set(await asyncio.gather(*installs))
    (tmp_path / "spool-1-py3-none-any.whl").unlink()

    assert await Installer(tmp_path, offline).python_with("spool", "1") == python
    assert run_spool(python) == "spool runs\n"
    assert list((tmp_path / "programs").iterdir()) == [python.parents[1]]


async def test_an_environment_whose_python_is_gone_is_made_again(tmp_path, offline):
    python = await Installer(tmp_path, offline).python_with("spool", "1")
    python.unlink()

    await Installer(tmp_path, offline).python_with("spool", "1")

    assert run_spool(python) == "spool runs\n"


async def test_without_a_registry_the_status_says_so(tmp_path, offline):
    async with demo_services() as settings, connected(offline, tmp_path, **settings) as bobbin:
        figma, jira = (status.problem for status in bobbin.status())

    assert "Installing it with npm failed. Check that this machine can reach" in figma
    assert "Installing it with uv failed" in jira
