"""Finds the files under the paths given to `docs add`, and matches them to stored documents."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent.database import storable
from agent.files.conversion import Unreadable, check_size
from agent.knowledge.records import KnowledgeError


@dataclass(frozen=True)
class Entry:
    """A file on disk, or what was stored about one."""

    path: str
    origin: str
    name: str
    base_url: str | None
    digest: str
    id: int | None = None


@dataclass
class Scan:
    origins: list[Path]
    files: dict[str, Entry] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def scan(paths: Sequence[Path], base_url: str | None, stored: Sequence[Entry]) -> Scan:
    """Raises KnowledgeError for a path with nothing in it: it is mistyped, or not mounted."""
    found = Scan([Path(os.path.realpath(path)) for path in paths])
    origins = {entry.origin for entry in stored}
    for path in found.origins:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a forbidden folder)
            raise KnowledgeError(f"{path} does not exist. Check the path; nothing was changed.")
        # A part of a folder that was added before keeps its names and links.
        earlier = (each for each in [path, *path.parents] if str(each) in origins)
        origin = path if base_url else next(earlier, path)
        if not _scan_one(found, path, origin, base_url):
            raise KnowledgeError(
                f"{path} has no files, so nothing was changed. "
                "To drop its documents, use `bobbin docs remove`."
            )
    return found


def follow_moves(found: Scan, stored: Sequence[Entry]) -> list[Entry]:
    """Stored entries at their new paths, where a folder is gone and most of it turned up here."""
    here = {(file.name, file.digest): file.origin for file in found.files.values()}
    sizes = Counter(entry.origin for entry in stored)
    matches = Counter((entry.origin, here.get((entry.name, entry.digest))) for entry in stored)
    moves = {
        old: new
        for (old, new), count in matches.items()
        if new and new not in sizes and count * 2 >= sizes[old] and _is_gone(old)
    }
    return [_moved(entry, moves.get(entry.origin, entry.origin)) for entry in stored]


def _moved(entry: Entry, origin: str) -> Entry:
    return replace(entry, origin=origin, path=origin + entry.path.removeprefix(entry.origin))


def compare(found: Scan, known: Mapping[str, Entry]) -> tuple[list[Entry], list[Entry]]:
    """The files that are new or changed, and the rest. Each keeps its folder's base URL."""
    base_urls = {entry.origin: entry.base_url for entry in known.values()}
    changed, same = [], []
    for path, file in found.files.items():
        linked = replace(file, base_url=file.base_url or base_urls.get(file.origin))
        if path in known and known[path].digest == file.digest:
            same.append(replace(linked, id=known[path].id))
        else:
            changed.append(linked)
    return changed, same


def matching(target: str, stored: Sequence[Entry]) -> list[Entry]:
    """The entries at or under a name as it is listed or, failing that, a path on disk."""
    named = [each for each in stored if f"{each.name}/".startswith(f"{target.rstrip('/')}/")]
    if len(origins := sorted({each.origin for each in named})) > 1:
        raise KnowledgeError(f'"{target}" is in {" and ".join(origins)}. Give its full path.')
    on_disk = [Path(os.path.realpath(target))] if target else []
    if found := named or [each for each in stored if is_within(each.path, on_disk)]:
        return found
    raise KnowledgeError(f'This collection has no "{target}". See `bobbin docs list`.')


def was_removed(entry: Entry, found: Scan) -> bool:
    in_scope = entry.path not in found.files and is_within(entry.path, found.origins)
    return in_scope and _is_gone(entry.path)


def is_within(path: str, origins: Sequence[Path]) -> bool:
    return any(map(Path(path).is_relative_to, origins))


def _is_gone(path: str) -> bool:
    try:
        Path(path).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _scan_one(found: Scan, path: Path, origin: Path, base_url: str | None) -> bool:
    files = list(_walk(path, found.skipped)) if path.is_dir() else [path]
    for file in files:
        try:
            digest = _digest(file, within=origin)
        except Unreadable as reason:
            found.skipped[str(file)] = str(reason)
        else:
            name = file.name if file == origin else file.relative_to(origin).as_posix()
            found.files[str(file)] = Entry(str(file), str(origin), name, base_url, digest)
    return bool(files)


def _walk(folder: Path, skipped: dict[str, str]) -> Iterator[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        skipped[str(folder)] = f"it can't be opened ({error.strerror})"
        return
    for child in children:
        if child.name.startswith(".") or child.name == "node_modules":
            skipped[str(child)] = "it is hidden, or holds installed packages"
        elif os.path.isdir(child) and not child.is_symlink():  # noqa: PTH112
            yield from _walk(child, skipped)
        else:
            yield child


def _digest(file: Path, within: Path) -> str:
    if storable(str(file)) != str(file):
        raise Unreadable("its name is not UTF-8; rename it")
    if not Path(os.path.realpath(file)).is_relative_to(within):
        raise Unreadable("it is a link that leads out of the folder; add its target instead")
    return hashlib.sha256(read(file)).hexdigest()


def read(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise Unreadable("it is not a regular file")
        check_size(file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        raise Unreadable(f"it can't be opened ({error.strerror})") from error
