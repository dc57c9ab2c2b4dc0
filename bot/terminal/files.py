"""Where a chat keeps things. Never the working folder, where a file may be run or obeyed."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from bot.errors import BobbinError


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BobbinError(f"Can't create {path} ({error.strerror}). Set BOBBIN_HOME.") from None
    return path


def save(folder: Path, name: str, data: bytes) -> Path:
    """Under a name that is plain, safe to paste into a shell, and not taken."""
    plain = Path(re.sub(r"[^\w.-]", "_", name)[-60:].lstrip(".-") or "file")
    private_folder(folder)
    for number in count(1):
        path = folder / (plain if number == 1 else f"{plain.stem}-{number}{plain.suffix}")
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(data)
            break
    return path
