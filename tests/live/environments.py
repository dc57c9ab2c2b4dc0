"""Servers that we did not write, each installed in an environment of its own, outside the repo."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from platformdirs import user_cache_path

# Without prisma, the proxy answers a missing key with 500.
LITELLM = ("litellm[proxy]==1.108.22", "prisma")
TRANSFORMERS = ("transformers[serving]==5.27.1", "torch==2.13.0", "requests")


def installed(name: str, requirements: tuple[str, ...]) -> Path:
    """The `bin` folder of an environment that has these requirements. It is kept for next time."""
    digest = hashlib.sha256(repr((sys.version, requirements)).encode()).hexdigest()[:12]
    folder = user_cache_path("bobbin-live-tests") / f"{name}-{digest}"
    if not (folder / "complete").exists():
        venv.create(folder, clear=True, with_pip=True)
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *requirements], check=True)
        (folder / "complete").touch()
    return folder / "bin"
