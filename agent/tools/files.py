"""Tools for the conversation's own files and for the team folder, `workspace/`."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field

from agent.database import storable
from agent.files.conversion import Unreadable, check_size, is_plain
from agent.files.editing import replace_once
from agent.files.places import InConversation, InWorkspace, Page
from agent.files.store import ConversationFiles
from agent.files.workspace import Workspace
from agent.tool import RESULT_CAP, Arguments, Tool, ToolContext, ToolError, ToolResult, tool

PAGE_LENGTH = RESULT_CAP - 200

FilePath = Annotated[
    str,
    Field(
        strict=True,
        max_length=500,
        description="A file of this conversation, such as notes.md, or workspace/ and a path",
    ),
]


def file_tools(
    workspace: Path | None, workspace_channels: Collection[str] | None = None
) -> list[Tool]:
    """`workspace_channels` limits `workspace/` to those channel ids; None opens it to everyone."""
    places = _Places(workspace, workspace_channels)

    @tool(doing="Listing files {path}", done="Listed files {path}", group="files")
    async def list_files(context: ToolContext, path: FilePath = "") -> str:
        """List this conversation's files, or with a path, a folder of the team's workspace/."""
        place, name = places.find(path, context)
        if isinstance(place, InWorkspace):
            entries = await asyncio.to_thread(place.folder.entries, name)
            return _listing(PurePosixPath("workspace", name), entries)
        folders: dict[str, int | None] = {"workspace": None} if places.shared(context) else {}
        return _listing(PurePosixPath(), folders | await place.files.sizes())

    @tool(doing="Reading {path}", done="Read {path}", group="files", reads_outside=True)
    async def read_file(
        context: ToolContext, path: FilePath, offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    ) -> str:
        """Read a page of a text, PDF, Word, Excel or PowerPoint file from a character offset."""
        place, name = places.find(path, context)
        with _explained():
            return _with_way_on(await place.page(name, offset, PAGE_LENGTH), offset)

    @tool(doing="Writing {path}", done="Wrote {path}", group="files", needs_approval=places.asks)
    async def write_file(context: ToolContext, path: FilePath, content: str) -> ToolResult:
        """Create or replace a text file. One outside workspace/ is handed to the people here."""
        place, name = places.find_writable(path, context)
        data = storable(content).encode()
        with _explained():
            check_size(len(data))
        await place.write(name, data)
        return _saved(place, name)

    @tool(doing="Editing {path}", done="Edited {path}", group="files", needs_approval=places.asks)
    async def edit_file(context: ToolContext, path: FilePath, old: str, new: str) -> ToolResult:
        """Replace `old`, which must occur exactly once in a text file, with `new`."""
        place, name = places.find_writable(path, context)
        with _explained():
            await place.change(name, lambda data: replace_once(data, old, storable(new)))
        return _saved(place, name)

    return [list_files, read_file, write_file, edit_file]


class _Places:
    """Decides what a path names. Approval and the call itself both ask here, so they agree."""

    def __init__(self, root: Path | None, channels: Collection[str] | None) -> None:
        self._workspace = InWorkspace(Workspace(root)) if root else None
        self._channels = channels

    def shared(self, context: ToolContext) -> InWorkspace | None:
        allowed = self._channels is None or context.turn.audience.channel in self._channels
        return self._workspace if allowed else None

    def asks(self, arguments: Arguments, context: ToolContext) -> bool:
        try:
            place, _ = self.find_writable(str(arguments.get("path", "")), context)
        except ToolError:
            return False  # the call is refused for the same reason
        return isinstance(place, InWorkspace)

    def find(self, path: str, context: ToolContext) -> tuple[InConversation | InWorkspace, str]:
        parts = _parts(path)
        if parts[:1] != ("workspace",):
            files = ConversationFiles(context.database, context.turn.ownership)
            return InConversation(files, context.turn.question.id), "/".join(parts)
        if workspace := self.shared(context):
            return workspace, "/".join(parts[1:])
        raise ToolError("workspace/ is not available here. Use a plain name, such as notes.md.")

    def find_writable(
        self, path: str, context: ToolContext
    ) -> tuple[InConversation | InWorkspace, str]:
        place, name = self.find(path, context)
        if not name:
            raise ToolError("The path needs a file name.")
        if not is_plain(name):
            raise ToolError("Only text can be written. Use a name that ends in .md, .txt or .csv.")
        return place, name


def _parts(path: str) -> tuple[str, ...]:
    parsed = PurePosixPath(path.strip())
    if parsed.is_absolute() or ".." in parsed.parts or storable(path) != path or "\n" in path:
        raise ToolError("Give a relative path without `..`, such as notes.md or workspace/a/b.md.")
    return parsed.parts


def _listing(folder: PurePosixPath, entries: Mapping[str, int | None]) -> str:
    lines = (
        f"{folder / name}/" if size is None else f"{folder / name} ({size:,} bytes)"
        for name, size in sorted(entries.items())
    )
    return storable("\n".join(lines)) or "There are no files."


def _with_way_on(page: Page, offset: int) -> str:
    end = offset + len(page.text)
    if not page.text:
        return f"[Nothing at offset {offset}: the file has {page.characters} characters.]"
    if end < page.characters:
        return f"{page.text}\n[{end} of {page.characters} characters. Read on with offset={end}.]"
    return f"{page.text}\n[End of file.]" if offset else page.text


def _saved(place: InConversation | InWorkspace, name: str) -> ToolResult:
    if isinstance(place, InWorkspace):
        return ToolResult(f"Saved workspace/{name}.")
    return ToolResult(f"Saved {name}. It is handed to the people here.", shared_files=[name])


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Unreadable as reason:
        raise ToolError(f"That file can't be used: {reason}.") from reason
