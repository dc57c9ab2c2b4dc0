"""Writes to one collection. A document and its keyword index always change together."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from agent.database import Connection, Database
from agent.knowledge import keywords
from agent.knowledge.folders import Entry
from agent.knowledge.passages import Passage, passages
from agent.knowledge.records import KnowledgeError
from agent.knowledge.terms import terms


@dataclass(frozen=True)
class Document:
    entry: Entry
    text: str


_Cut = tuple[str, Passage, Counter[str]]
"""A document's path, one of its passages, and that passage's terms."""


@dataclass(frozen=True)
class Writer:
    database: Database
    collection: int

    async def put(self, documents: Sequence[Document]) -> None:
        """Add documents, in place of any that have the same paths."""
        cuts = await asyncio.to_thread(_cut, documents)
        numbered = dict(zip(await self._new_passage_ids(len(cuts)), cuts, strict=True))
        counts = {id: counted for id, (_, _, counted) in numbered.items()}
        postings = await asyncio.to_thread(keywords.postings, counts)
        async with self._transaction() as connection:
            await self._drop(connection, [each.entry.path for each in documents])
            ids = await self._insert_documents(connection, documents)
            await self._insert_passages(connection, ids, numbered)
            await keywords.index(connection, self.collection, postings)
            await self._count(connection, len(cuts), sum(each.total() for each in counts.values()))

    async def drop(self, paths: Sequence[str]) -> None:
        async with self._transaction() as connection:
            await self._drop(connection, paths)

    async def drop_collection(self) -> None:
        async with self._transaction() as connection:
            for statement in (
                "DELETE FROM knowledge_postings WHERE collection = %s",
                "DELETE FROM knowledge_collections WHERE id = %s",
            ):
                await connection.execute(statement, [self.collection])

    async def relabel(self, entries: Sequence[Entry]) -> None:
        """Change where stored documents are and what they are called, which needs no indexing."""
        async with self._transaction() as connection:
            await connection.cursor().executemany(
                """UPDATE knowledge_documents SET path = %s, origin = %s, name = %s, base_url = %s
                WHERE id = %s""",
                [(each.path, each.origin, each.name, each.base_url, each.id) for each in entries],
            )

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Connection]:
        """The collection's writers take turns. Searches never wait for them."""
        async with self.database.pool.connection() as connection, connection.transaction():
            locked = await connection.execute(
                "SELECT FROM knowledge_collections WHERE id = %s FOR UPDATE", [self.collection]
            )
            if not locked.rowcount:
                raise KnowledgeError("The collection was removed meanwhile. Run this again.")
            # Planning for these statements is cheap; compiling them is not.
            await connection.execute("SET LOCAL jit = off")
            yield connection

    async def _new_passage_ids(self, count: int) -> list[int]:
        rows = await self.database.rows(
            "SELECT nextval('knowledge_passages_id_seq') AS id FROM generate_series(1, %s::int)",
            [count],
        )
        return [row["id"] for row in rows]

    async def _drop(self, connection: Connection, paths: Sequence[str]) -> None:
        cursor = await connection.execute(
            """
            WITH gone AS (
                DELETE FROM knowledge_documents WHERE collection = %s AND path = ANY(%s)
                RETURNING id
            )
            SELECT id, terms FROM knowledge_passages WHERE document IN (SELECT id FROM gone)
            """,
            [self.collection, list(paths)],
        )
        gone = await cursor.fetchall()
        await keywords.unindex(connection, self.collection, (row["id"] for row in gone))
        await self._count(connection, -len(gone), -sum(row["terms"] for row in gone))

    async def _insert_documents(
        self, connection: Connection, documents: Sequence[Document]
    ) -> dict[str, int]:
        entries = [each.entry for each in documents]
        columns = ("path", "origin", "name", "base_url", "digest")
        cursor = await connection.execute(
            f"""
            INSERT INTO knowledge_documents (collection, {", ".join(columns)}, text)
            SELECT %s, * FROM unnest({", ".join(["%b::text[]"] * (len(columns) + 1))})
            RETURNING path, id
            """,
            [
                self.collection,
                *([getattr(entry, column) for entry in entries] for column in columns),
                [each.text for each in documents],
            ],
        )
        return {row["path"]: row["id"] for row in await cursor.fetchall()}

    async def _insert_passages(
        self, connection: Connection, documents: dict[str, int], cuts: dict[int, _Cut]
    ) -> None:
        statement = "COPY knowledge_passages (id, document, section, text, terms) FROM STDIN"
        async with connection.cursor().copy(statement) as copy:
            for id, (path, passage, counts) in cuts.items():
                row = id, documents[path], passage.section, passage.text, counts.total()
                await copy.write_row(row)

    async def _count(self, connection: Connection, passages: int, terms: int) -> None:
        await connection.execute(
            """UPDATE knowledge_collections SET passages = passages + %s, terms = terms + %s
            WHERE id = %s""",
            [passages, terms, self.collection],
        )


def _cut(documents: Sequence[Document]) -> list[_Cut]:
    return [
        (each.entry.path, passage, Counter(terms(passage.in_context(each.entry.name))))
        for each in documents
        for passage in passages(each.entry.name, each.text)
    ]
