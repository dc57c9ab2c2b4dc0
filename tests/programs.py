"""The programs that tests run. `python -m tests.programs` fetches them all ahead of time."""

import asyncio
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from bot.embedded_postgres import default_home, postgres_programs
from bot.file_lock import locked
from bot.programs import ProgramError, conda_programs

DOWNLOADS = default_home().with_name("bobbin-tests")


def home_with_programs(home: Path) -> Path:
    """Make `home` a BOBBIN_HOME that shares its downloads with every other test's."""
    (DOWNLOADS / "programs").mkdir(parents=True, exist_ok=True)
    home.mkdir(parents=True, exist_ok=True)
    try:
        (home / "programs").symlink_to(DOWNLOADS / "programs")
    except FileExistsError:
        assert (home / "programs").is_symlink(), f"{home} has downloads of its own"
    return home


@cache
def postgres() -> Path:
    """The folder that holds `postgres`, `psql` and `pg_dump`."""
    return _run(postgres_programs(DOWNLOADS))


@cache
def oldest_postgres() -> Path:
    """The same for the oldest version that Bobbin supports, which comes without pgvector."""
    return _run(conda_programs(DOWNLOADS, "postgresql=15"))


@cache
def node() -> Path:
    found = _on_path("node")
    if found and _node_version(found) >= (20, 20):
        return found
    return _run(conda_programs(DOWNLOADS, "nodejs=22")) / "node"


@cache
def pgbouncer() -> Path:
    return _on_path("pgbouncer") or _run(_from_debian("pgbouncer"))


@cache
def chromium() -> Path:
    found = _on_path("chromium", "chromium-browser", "google-chrome", "Google Chrome")
    return found or _run(_from_debian("chromium"))


def _on_path(*names: str) -> Path | None:
    elsewhere = ["/usr/sbin", "/Applications/Google Chrome.app/Contents/MacOS"]
    path = os.pathsep.join([*os.get_exec_path(), *elsewhere])
    return next((Path(found) for name in names if (found := shutil.which(name, path=path))), None)


def _node_version(program: Path) -> tuple[int, ...]:
    version = subprocess.check_output([program, "--version"], text=True)
    return tuple(int(part) for part in version.removeprefix("v").split(".")[:2])


async def _from_debian(package: str) -> Path:
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise ProgramError(f"The tests need {package}. Install it with your package manager.")
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    async with locked(DOWNLOADS / "apt.lock"):
        _apt_get("update")
        _apt_get("install", "--no-install-recommends", package)
    return _on_path(package)


def _apt_get(*arguments: str) -> None:
    subprocess.run(
        ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120", *arguments],
        env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
        stdin=subprocess.DEVNULL,
        check=True,
    )


def _run(coroutine):
    """On a thread of its own, so that sync and async tests can both call this module."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


if __name__ == "__main__":
    for program in (postgres, oldest_postgres, node, pgbouncer, chromium):
        print(f"{program.__name__}: {program()}")
