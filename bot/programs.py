"""Programs that Bobbin runs but pip cannot install, fetched once from conda-forge."""

import re
import shutil
import tempfile
from pathlib import Path

import structlog

from bot.errors import BobbinError
from bot.file_lock import locked

log = structlog.get_logger()


class ProgramError(BobbinError):
    """A program could not be fetched or started."""


async def conda_programs(home: Path, *specs: str) -> Path:
    """The `bin` folder of packages such as "nodejs=22". Only the first call needs a network."""
    try:
        prefix = _prefix(home, specs)
        if not _is_installed(prefix):
            await _install_once(prefix, specs)
    except OSError as error:
        raise ProgramError(
            f"Could not install {_listed(specs)} in {home}: {error.strerror}. "
            "Set BOBBIN_HOME to a folder that you can write to."
        ) from error
    return prefix / "bin"


def _prefix(home: Path, specs: tuple[str, ...]) -> Path:
    return (home / "programs").resolve() / re.sub(r"[^\w.]+", "-", " ".join(specs))


def _is_installed(prefix: Path) -> bool:
    """Packages have their prefix written into them, so one that has moved is fetched again."""
    marker = prefix / "installed-at"
    return marker.exists() and marker.read_bytes() == bytes(prefix)


async def _install_once(prefix: Path, specs: tuple[str, ...]) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    async with locked(prefix.parent / "install.lock"):
        if _is_installed(prefix):
            return
        log.info("fetching_programs", packages=_listed(specs), into=str(prefix))
        for unfinished in (prefix, *prefix.parent.glob("downloads-*")):
            shutil.rmtree(unfinished, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="downloads-") as downloads:
            await _fetch(prefix, specs, Path(downloads))
        (prefix / "installed-at").write_bytes(bytes(prefix))


async def _fetch(prefix: Path, specs: tuple[str, ...], downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, downloads / "packages", execute_link_scripts=False, show_progress=False
        )
    except Exception as error:  # rattler's errors have no base class of their own
        cause = str(error).strip().partition("\n")[0]
        raise ProgramError(
            f"Could not fetch {_listed(specs)} from conda-forge: {cause}. Bobbin needs the "
            "network for this once; check the connection, or HTTPS_PROXY, and try again."
        ) from error


def _listed(specs: tuple[str, ...]) -> str:
    return " and ".join(specs)
