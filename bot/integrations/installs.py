"""Installs the pinned MCP servers under Bobbin's home, once."""

import asyncio
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent.mcp.types import Unavailable
from bot.programs import conda_programs

OLDEST_NODE = (20, 20)
INSTALL_TIMEOUT = 600

_NETWORK = re.compile(
    r"(https?|all|no)_proxy|ssl_cert_(file|dir)|requests_ca_bundle|node_extra_ca_certs",
    re.IGNORECASE,
)
_INSTALLER = re.compile(r"path|home|tmpdir|xdg_.*|npm_config_.*|uv_.*", re.IGNORECASE)


def network_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The proxy and certificate settings, without which a child could reach nothing."""
    chosen = {name: value for name, value in environment.items() if _NETWORK.fullmatch(name)}
    direct = environment.get("no_proxy") or environment.get("NO_PROXY") or "localhost,127.0.0.1"
    return chosen | {"no_proxy": direct, "NO_PROXY": direct}


@dataclass(frozen=True, repr=False)
class Installer:
    home: Path
    environment: Mapping[str, str]

    async def node(self) -> Path:
        """The system's Node if it is new enough and has npm, or else conda-forge's."""
        node, npm = (
            shutil.which(name, path=self.environment.get("PATH")) for name in ("node", "npm")
        )
        if node and npm:
            version = re.findall(r"\d+", await self._run(node, "--version"))
            if tuple(map(int, version)) >= OLDEST_NODE:
                return Path(node)
        return await conda_programs(self.home, "nodejs=22") / "node"

    async def npm_package(self, name: str, version: str, node: Path) -> Path:
        """The package's folder."""

        async def install(folder: Path) -> None:
            quietly = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
            package = f"{name}@{version}"
            await self._run(
                "npm", "install", *quietly, "--prefix", folder, package, first=node.parent
            )

        inside = Path("node_modules", name)
        return await self._once(f"{Path(name).name}-{version}", inside, install)

    async def python_with(self, name: str, version: str) -> Path:
        """The interpreter of an environment that holds only this package and what it needs."""
        inside = Path("bin", "python")

        async def install(folder: Path) -> None:
            from uv import find_uv_bin

            uv = find_uv_bin()
            await self._run(uv, "venv", "--relocatable", "--python", sys.executable, folder)
            await self._run(uv, "pip", "install", "--python", folder / inside, f"{name}=={version}")

        return await self._once(f"{name}-{version}-{sys.implementation.cache_tag}", inside, install)

    async def _once(
        self, name: str, inside: Path, install: Callable[[Path], Awaitable[None]]
    ) -> Path:
        """An install appears whole, by a rename. Of several processes, the first to finish wins."""
        folder = self.home.absolute() / "programs" / name
        if (folder / inside).exists():
            return folder / inside
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".installing-", dir=folder.parent))
        try:
            await install(scratch / "new")
            # An environment is left broken when the Python that made it is removed.
            if folder.exists() and not (folder / inside).exists():
                folder.rename(scratch / "broken")
            with suppress(OSError):
                (scratch / "new").rename(folder)
        finally:
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)
        return folder / inside

    async def _run(self, *command: str | Path, first: Path | None = None) -> str:
        process = await asyncio.create_subprocess_exec(
            *command,
            env=self._variables(first),
            cwd="/",
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(), INSTALL_TIMEOUT)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise Unavailable(
                f"Installing it with {Path(command[0]).name} failed. Check that this machine can "
                "reach the package registry; Bobbin keeps trying.",
                output.decode(errors="replace"),
            )
        return output.decode(errors="replace")

    def _variables(self, first: Path | None) -> dict[str, str]:
        """An installer gets its own settings, and none of Bobbin's secrets."""
        own = {
            name: value for name, value in self.environment.items() if _INSTALLER.fullmatch(name)
        }
        path = os.pathsep.join(map(str, filter(None, [first, own.get("PATH", os.defpath)])))
        return own | network_variables(self.environment) | {"PATH": path}
