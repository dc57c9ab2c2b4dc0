"""The knowledge base's whole interface. Its machinery, and numpy, load on first use."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from agent.database import Database, storable
from agent.knowledge.access import Reader
from agent.knowledge.embedder import Embedder
from agent.knowledge.records import (
    DEFAULT_COLLECTION,
    Collection,
    Hit,
    KnowledgeError,
    Listed,
    Progress,
    Report,
)

LONGEST_QUERY = 2000


class KnowledgeBase:
    def __init__(self, database: Database, home: Path) -> None:
        self.database = database
        self.embedder = Embedder(home)

    async def add(
        self,
        paths: Sequence[Path],
        collection: str = DEFAULT_COLLECTION,
        *,
        channels: Sequence[str] = (),
        everyone: bool = False,
        base_url: str | None = None,
        keywords_only: bool = False,
        progress: Progress = lambda *_: None,
    ) -> Report:
        """Add files and folders, redo those that changed, and drop those gone from the folders.

        `channels` limits the collection and `everyone` lifts its limit; with neither, it stays.
        """
        from agent.knowledge import adding, folders

        _check(collection, channels, everyone, base_url)
        stored = await adding.stored_entries(self.database, collection)
        found = await asyncio.to_thread(folders.scan, paths, base_url, stored)
        report = Report(await self._open(collection, channels, everyone), skipped=found.skipped)
        addition = adding.Addition(self.database, report, progress)
        if not (channels or everyone):
            await addition.leave_out_limited(found, stored)
        await addition.synchronise(found, stored)
        if report.collection.channels:
            await addition.note_open_copies()
        if not keywords_only:
            await addition.embed(self.embedder)
        return report

    async def search(self, query: str, reader: Reader, limit: int = 10) -> list[Hit]:
        from agent.knowledge import searching

        query = storable(query[:LONGEST_QUERY]).strip()
        if not query:
            return []
        return await searching.search(self.database, self.embedder, reader, query, limit)

    async def document(self, name: str, reader: Reader) -> Hit | None:
        """The whole of the document with this name or, failing that, the best match for it."""
        from agent.knowledge import searching

        file_name = storable(name).partition(" › ")[0].strip()
        found = await searching.named(self.database, reader, file_name)
        if found is None and (hits := await self.search(name, reader, limit=1)):
            found = hits[0].document
        return await searching.whole(self.database, reader, found) if found else None

    async def documents(self, reader: Reader) -> list[Listed]:
        rows = await self.database.rows(
            f"""
            SELECT c.name AS collection, c.channels, d.name,
                (SELECT count(*) FROM knowledge_passages WHERE document = d.id) AS passages
            FROM knowledge_documents d JOIN ({reader.COLLECTIONS}) c ON c.id = d.collection
            ORDER BY c.name, d.name
            """,
            reader.asking(),
        )
        return [Listed(**row) for row in rows]

    async def remove(self, targets: Sequence[str], collection: str) -> list[str]:
        """Drop documents by listed name or path on disk, or folders of them. Returns the names."""
        from agent.knowledge.adding import stored_entries
        from agent.knowledge.folders import matching
        from agent.knowledge.writing import Writer

        writer = Writer(self.database, await self._id(collection))
        stored = await stored_entries(self.database, collection)
        gone = {entry.path: entry.name for target in targets for entry in matching(target, stored)}
        await writer.drop(list(gone))
        return sorted(gone.values())

    async def remove_collection(self, collection: str) -> None:
        from agent.knowledge.writing import Writer

        await Writer(self.database, await self._id(collection)).drop_collection()

    async def _id(self, collection: str) -> int:
        query = "SELECT id FROM knowledge_collections WHERE name = %s"
        if found := await self.database.value(query, [storable(collection)]):
            return int(found)
        raise KnowledgeError(f'There is no collection "{collection}". See `bobbin docs list`.')

    async def _open(self, name: str, channels: Sequence[str], everyone: bool) -> Collection:
        [row] = await self.database.rows(
            """
            INSERT INTO knowledge_collections AS old (name, channels) VALUES (%s, %s)
            ON CONFLICT (name) DO UPDATE
            SET channels = CASE WHEN NOT %s THEN coalesce(excluded.channels, old.channels) END
            RETURNING id, name, channels
            """,
            [name, sorted(set(channels)) or None, everyone],
        )
        return Collection(**row)


def _check(collection: str, channels: Sequence[str], everyone: bool, base_url: str | None) -> None:
    if not re.fullmatch(r"\w[\w .-]{0,79}", collection):
        raise KnowledgeError("Name a collection with up to 80 letters, digits, dots and dashes.")
    if channels and everyone:
        raise KnowledgeError("Give either --channel or --everyone, not both.")
    for channel in channels:
        if not re.fullmatch(r"[CG][A-Z0-9_]+", channel):
            raise KnowledgeError(
                f'"{channel}" is not a channel id. An id looks like C0123456789, and Slack shows '
                "it at the bottom of the channel's details."
            )
    if base_url is not None and not re.fullmatch(r"https?://[^\s/?#][^\s?#]*", base_url):
        raise KnowledgeError("The base URL must start with https:// and have no spaces, ? or #.")
