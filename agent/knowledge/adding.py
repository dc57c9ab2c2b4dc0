"""Brings a collection in line with files on disk, redoing only what changed."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.database import Database
from agent.files.conversion import Converter, Unreadable
from agent.knowledge import folders, vectors
from agent.knowledge.embedder import MODEL, Embedder, ModelUnavailable
from agent.knowledge.folders import Entry, Scan
from agent.knowledge.passages import Passage
from agent.knowledge.records import Progress, Report
from agent.knowledge.writing import Document, Writer

BATCH_CHARACTERS = 3_000_000
BATCH_PASSAGES = 64


async def stored_entries(database: Database, collection: str) -> list[Entry]:
    rows = await database.rows(
        """
        SELECT d.id, path, origin, d.name, base_url, digest
        FROM knowledge_documents d JOIN knowledge_collections c ON c.id = d.collection
        WHERE c.name = %s
        """,
        [collection],
    )
    return [Entry(**row) for row in rows]


@dataclass(frozen=True)
class Addition:
    """One run of `docs add`. Each batch is saved as it goes, so a stopped run loses little."""

    database: Database
    report: Report
    progress: Progress

    @property
    def _writer(self) -> Writer:
        return Writer(self.database, self.report.collection.id)

    async def leave_out_limited(self, found: Scan, stored: Sequence[Entry]) -> None:
        """Forgetting `--collection` must not copy a limited collection's files to an open one."""
        rows = await self.database.rows(
            """
            SELECT c.name, array_agg(DISTINCT origin) AS origins,
                array_agg(digest) AS digests
            FROM knowledge_documents d JOIN knowledge_collections c ON c.id = d.collection
            WHERE c.channels IS NOT NULL AND c.id <> %s GROUP BY c.name
            """,
            [self.report.collection.id],
        )
        known = {entry.path for entry in stored}
        for row in rows:
            origins, digests = list(map(Path, row["origins"])), set(row["digests"])
            for path in found.files.keys() - known:
                if found.files[path].digest in digests or folders.is_within(path, origins):
                    del found.files[path]
                    self.report.skipped[path] = (
                        f"it belongs to the limited collection {row['name']}; pass --collection "
                        f"{row['name']} to update that, or --channel or --everyone to add it here"
                    )

    async def synchronise(self, found: Scan, stored: Sequence[Entry]) -> None:
        known = {entry.path: entry for entry in await self._follow_moves(found, stored)}
        changed, same = folders.compare(found, known)
        self.report.unchanged = len(same)
        await self._writer.relabel([entry for entry in same if entry != known[entry.path]])
        await self._put(changed, known)
        await self._drop(found, changed, known)

    async def note_open_copies(self) -> None:
        rows = await self.database.rows(
            """
            SELECT DISTINCT c.name
            FROM knowledge_documents d JOIN knowledge_collections c ON c.id = d.collection
            WHERE c.channels IS NULL
                AND d.digest IN (SELECT digest FROM knowledge_documents WHERE collection = %s)
            """,
            [self.report.collection.id],
        )
        self.report.also_open_in = [row["name"] for row in rows]

    async def embed(self, embedder: Embedder) -> None:
        if refusal := await vectors.prepare(self.database):
            self.report.without_vectors = (
                f"Postgres could not set up pgvector 0.7 or later ({refusal}). "
                "Have an administrator run `CREATE EXTENSION vector`, then add again."
            )
            return
        try:
            await self._embed(embedder)
        except ModelUnavailable as cause:
            self.report.without_vectors = (
                f"The model {MODEL} could not be loaded ({cause}). "
                "Add again once Hugging Face can be reached."
            )

    async def _follow_moves(self, found: Scan, stored: Sequence[Entry]) -> list[Entry]:
        moved = await asyncio.to_thread(folders.follow_moves, found, stored)
        await self._writer.relabel(list(set(moved) - set(stored)))
        return moved

    async def _put(self, files: list[Entry], known: dict[str, Entry]) -> None:
        async for batch in self._batches(files):
            await self._writer.put(batch)
            updated = sum(each.entry.path in known for each in batch)
            self.report.updated += updated
            self.report.added += len(batch) - updated

    async def _drop(self, found: Scan, changed: list[Entry], known: dict[str, Entry]) -> None:
        """A file that changed into something unreadable goes too: its old text is out of date."""
        outdated = {file.path for file in changed} & self.report.skipped.keys()
        gone = [
            entry
            for entry in known.values()
            if entry.path in outdated or folders.was_removed(entry, found)
        ]
        await self._writer.drop([entry.path for entry in gone])
        self.report.removed = sorted(entry.name for entry in gone)

    async def _batches(self, files: list[Entry]) -> AsyncIterator[list[Document]]:
        batch: list[Document] = []
        characters = 0
        async with Converter() as converter:
            for done, file in enumerate(files, 1):
                if document := await self._read(file, converter):
                    batch.append(document)
                    characters += len(document.text)
                if batch and (characters > BATCH_CHARACTERS or done == len(files)):
                    yield batch
                    batch, characters = [], 0
                self.progress("Reading files", done, len(files))

    async def _read(self, file: Entry, converter: Converter) -> Document | None:
        try:
            data = await asyncio.to_thread(folders.read, Path(file.path))
            text = await converter.text(file.name, data)
            if not text.strip():
                raise Unreadable("it is empty")
        except Unreadable as reason:
            self.report.skipped[file.path] = str(reason)
            return None
        return Document(file, text)

    async def _embed(self, embedder: Embedder) -> None:
        collection = self.report.collection.id
        lacking = await vectors.lacking(self.database, collection)
        for start in range(0, len(lacking), BATCH_PASSAGES):
            self.progress("Embedding passages", start, len(lacking))
            batch = lacking[start : start + BATCH_PASSAGES]
            texts = await self._texts(batch)
            embedded = await embedder.embed(list(texts.values()), patience=None)
            await vectors.store(self.database, collection, dict(zip(texts, embedded, strict=True)))
            self.progress("Embedding passages", start + len(batch), len(lacking))

    async def _texts(self, passages: list[int]) -> dict[int, str]:
        rows = await self.database.rows(
            """
            SELECT p.id, name, section, p.text
            FROM knowledge_passages p JOIN knowledge_documents d ON d.id = p.document
            WHERE p.id = ANY(%s)
            """,
            [passages],
        )
        return {
            row["id"]: Passage(row["section"], row["text"]).in_context(row["name"]) for row in rows
        }
