"""Reads `.env` strictly, and changes some of its values without disturbing the rest."""

import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dotenv.parser import Binding, parse_stream

from bot.errors import BobbinError

_NAME = re.compile(r"[\w.-]+", re.ASCII)
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./-]*", re.ASCII)
_CURLY_QUOTED = re.compile(r"[^=]*=\s*[“‘„]")
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True, repr=False)
class EnvFile:
    path: Path
    bindings: list[Binding]

    @classmethod
    def read(cls, path: Path = Path(".env")) -> Self:
        text = ""
        try:
            # Some people's virtual environment is a folder of this name.
            with suppress(FileNotFoundError, IsADirectoryError):
                text = path.read_bytes().decode("utf-8-sig")
        except OSError as error:
            raise BobbinError(f"Can't read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise BobbinError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        return cls(path, list(parse_stream(io.StringIO(text))))

    @property
    def values(self) -> dict[str, str]:
        """Each name as written and in capitals. A "$" is just a character."""
        return {
            name: each.value
            for each in self.bindings
            if each.key and each.value is not None and not _fault(each)
            for name in (each.key, each.key.upper())
        }

    def problems(self) -> Iterator[str]:
        """A line is named by its number alone, since its text may be a secret."""
        for each in self.bindings:
            if fault := _fault(each):
                line = each.original.line + len(_LINE_END.findall(_space_before(each)))
                yield f"{self.path}, line {line}: {fault}"

    def save(self, changes: Mapping[str, str]) -> None:
        """Set these values where they stand, or at the end."""
        text = self._changed(changes)
        target = self.path.resolve()
        try:
            # Born with mode 0600, and moved into place whole.
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".env-") as folder:
                draft = Path(folder, "env")
                draft.touch(0o600)
                draft.write_bytes(text.encode())
                draft.replace(target)
        except OSError as error:
            raise BobbinError(f"Can't write {self.path}: {error.strerror}.") from None

    def _changed(self, changes: Mapping[str, str]) -> str:
        is_crlf = any("\r\n" in each.original.string for each in self.bindings)
        end = "\r\n" if is_crlf else "\n"
        text, added = "", {name: value for name, value in changes.items() if value}
        for each in self.bindings:
            if (name := (each.key or "").upper()) in changes:
                text += f"{_space_before(each)}{name}={_quoted(changes[name])}{end}"
                added.pop(name, None)
            else:
                text += each.original.string
        if text and not text.endswith(("\n", "\r")):
            text += end
        return text + "".join(f"{name}={_quoted(value)}{end}" for name, value in added.items())


def _fault(binding: Binding) -> str | None:
    is_pair = _NAME.fullmatch(binding.key or "") and binding.value is not None
    if binding.error or (binding.key and not is_pair):
        return "write NAME=value, close any quote, and start a comment with #"
    if binding.key and _CURLY_QUOTED.match(binding.original.string):
        return "the value is in curly quotes; use straight ones, or none"
    return None


def _space_before(binding: Binding) -> str:
    """The parser counts the blank lines above a binding as part of it."""
    text = binding.original.string
    return text[: len(text) - len(text.lstrip())]


def _quoted(value: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return "'" + re.sub(r"[\\']", r"\\\g<0>", value) + "'"
