"""The team folder. Every method blocks, and none leads out of the folder."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from agent.files.conversion import check_size
from agent.tool import ToolError

# Git runs what these hold, and their settings often carry a token.
_PRIVATE = {".git"}


@dataclass(frozen=True)
class Workspace:
    root: Path
    _writing: Lock = field(default_factory=Lock)

    def entries(self, path: str) -> dict[str, int | None]:
        """The names in a folder, each with its size in bytes, or None for a folder."""
        with self._folder(self._parts(path)) as folder, os.scandir(folder) as found:
            return {
                entry.name: None if entry.is_dir() else entry.stat(follow_symlinks=False).st_size
                for entry in found
                if entry.name.casefold() not in _PRIVATE
            }

    def read(self, path: str) -> bytes:
        *parents, name = self._parts(path) or ["."]
        with self._folder(parents) as folder, ExitStack() as stack:
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            stack.callback(os.close, file)
            status = os.fstat(file)
            if not stat.S_ISREG(status.st_mode):
                raise ToolError("That is not a file. Use list_files for a folder.")
            check_size(status.st_size)
            return stack.enter_context(open(file, "rb", closefd=False)).read()

    def write(self, path: str, data: bytes) -> None:
        with self._writing:
            self._replace(path, data)

    def change(self, path: str, edit: Callable[[bytes], bytes]) -> None:
        with self._writing:
            self._replace(path, edit(self.read(path)))

    def _replace(self, path: str, data: bytes) -> None:
        """Readers see the old file or the new one, never a part."""
        *parents, name = self._parts(path) or ["."]
        draft = f".bobbin-{secrets.token_hex(8)}"
        with self._folder(parents, create=True) as folder:
            try:
                created = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
                with os.fdopen(created, "wb") as file:
                    with suppress(FileNotFoundError):
                        os.fchmod(created, os.stat(name, dir_fd=folder).st_mode & 0o777)
                    file.write(data)
                    file.flush()
                    os.fsync(created)
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def _parts(self, path: str) -> list[str]:
        """The path from the root, with its links resolved."""
        root = Path(os.path.realpath(self.root))
        target = Path(os.path.realpath(root / path))
        if not target.is_relative_to(root):
            raise ToolError("That path leads out of workspace/.")
        parts = list(target.relative_to(root).parts)
        if _PRIVATE.intersection(part.casefold() for part in parts):
            raise ToolError("Git's own files are not available.")
        return parts

    @contextmanager
    def _folder(self, parts: list[str], create: bool = False) -> Iterator[int]:
        """Open one step at a time, so that a link made since `_parts` looked is not followed."""
        flags = os.O_RDONLY | os.O_DIRECTORY
        try:
            with ExitStack() as stack:
                folder = os.open(self.root, flags)
                stack.callback(os.close, folder)
                for part in parts:
                    if create:
                        with suppress(FileExistsError):
                            os.mkdir(part, dir_fd=folder)
                    folder = os.open(part, flags | os.O_NOFOLLOW, dir_fd=folder)
                    stack.callback(os.close, folder)
                yield folder
        except OSError as error:
            raise ToolError(f"{error.strerror}. list_files shows what is in workspace/.") from error
