"""The two places that a path can name, behind the one interface that the file tools use."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from agent.database import storable
from agent.files.conversion import is_plain, to_text
from agent.files.store import ConversationFiles
from agent.files.workspace import Workspace
from agent.tool import ToolError

Edit = Callable[[bytes], bytes]

_DOCUMENTS_REMEMBERED = 4


@dataclass(frozen=True)
class Page:
    text: str
    characters: int
    """The length of the whole file."""


@dataclass(frozen=True)
class InConversation:
    files: ConversationFiles
    source: str

    async def page(self, name: str, offset: int, length: int) -> Page:
        excerpt = await self.files.excerpt(name, offset, length)
        if excerpt is None:
            raise _missing(name)
        if excerpt.text is not None and excerpt.characters is not None:
            return Page(excerpt.text, excerpt.characters)
        text = await _as_written(name, await self._read(name))
        await self.files.keep_text(excerpt.version, text)
        return Page(text[offset : offset + length], len(text))

    async def write(self, name: str, data: bytes) -> None:
        await self.files.write(name, data, self.source)

    async def change(self, name: str, edit: Edit) -> None:
        """Needs no lock: a conversation has one owner, whose calls on files keep their order."""
        await self.write(name, await asyncio.to_thread(edit, await self._read(name)))

    async def _read(self, name: str) -> bytes:
        data = await self.files.read(name)
        if data is None:
            raise _missing(name)
        return data


@dataclass(frozen=True)
class InWorkspace:
    folder: Workspace
    _converted: dict[tuple[str, bytes], str] = field(default_factory=dict)

    async def page(self, name: str, offset: int, length: int) -> Page:
        data = await asyncio.to_thread(self.folder.read, name)
        text = await (to_text(name, data) if is_plain(name) else self._document(name, data))
        return Page(text[offset : offset + length], len(text))

    async def write(self, name: str, data: bytes) -> None:
        await asyncio.to_thread(self.folder.write, name, data)

    async def change(self, name: str, edit: Edit) -> None:
        await asyncio.to_thread(self.folder.change, name, edit)

    async def _document(self, name: str, data: bytes) -> str:
        """Convert a document once, however many of its pages are read."""
        key = name, (await asyncio.to_thread(hashlib.sha256, data)).digest()
        text = self._converted.pop(key, None) or await to_text(name, data)
        self._converted[key] = text
        if len(self._converted) > _DOCUMENTS_REMEMBERED:
            del self._converted[next(iter(self._converted))]
        return text


async def _as_written(name: str, data: bytes) -> str:
    """Text that a tool wrote is left as it is, so that the offsets which its writer gave hold."""
    if is_plain(name):
        return await asyncio.to_thread(lambda: storable(data.decode(errors="replace")))
    return await to_text(name, data)


def _missing(name: str) -> ToolError:
    return ToolError(f'This conversation has no file "{name}". list_files shows what there is.')
