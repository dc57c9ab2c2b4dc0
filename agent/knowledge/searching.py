"""Finds passages by keyword and by meaning, and whole documents by name."""

import asyncio
from pathlib import PurePosixPath

from agent.database import Database
from agent.knowledge import keywords, vectors
from agent.knowledge.access import Reader
from agent.knowledge.embedder import Embedder, ModelUnavailable
from agent.knowledge.fusion import DEPTH, best_sections
from agent.knowledge.records import Hit, KnowledgeError

MODEL_PATIENCE = 15
"""Seconds that searches wait for the model to load before they go by keywords alone."""


async def search(
    database: Database, embedder: Embedder, reader: Reader, query: str, limit: int
) -> list[Hit]:
    rankings = await asyncio.gather(
        keywords.search(database, reader, query, DEPTH),
        _by_meaning(database, embedder, reader, query),
    )
    rows = await database.rows(
        f"""
        SELECT p.id, p.document, d.name, d.base_url, p.section, p.text
        FROM knowledge_passages p JOIN knowledge_documents d ON d.id = p.document
        JOIN ({reader.COLLECTIONS}) visible ON visible.id = d.collection
        WHERE p.id = ANY(%(ids)s::bigint[])
        """,
        reader.asking(ids=[id for ranking in rankings for id in ranking]),
    )
    return best_sections(rankings, {row.pop("id"): Hit(**row) for row in rows}, limit)


async def _by_meaning(
    database: Database, embedder: Embedder, reader: Reader, query: str
) -> dict[int, float]:
    if not await vectors.searchable(database):
        return {}
    try:
        [vector] = await embedder.embed([query], MODEL_PATIENCE)
    except ModelUnavailable:
        return {}
    return await vectors.search(database, reader, vector, DEPTH)


async def named(database: Database, reader: Reader, name: str) -> int | None:
    """The document whose path ends in `name`, in any letter case and with or without a suffix."""
    rows = await database.rows(
        f"""
        SELECT DISTINCT ON (path) d.id, path, d.name
        FROM knowledge_documents d JOIN ({reader.COLLECTIONS}) visible ON visible.id = d.collection
        WHERE strpos(lower(path), lower(%(ending)s)) > 0
        """,
        reader.asking(ending=f"/{name}"),
    )
    ending = f"/{name}".lower()
    fitting = [row for row in rows if row["path"].lower().endswith(ending)] or [
        row for row in rows if row["path"].lower().rpartition(".")[0].endswith(ending)
    ]
    fitting = [row for row in fitting if row["name"] == name] or fitting
    if len(fitting) > 1:
        choices = ", ".join(_told_apart([row["path"] for row in fitting])[:20])
        raise KnowledgeError(f"Several documents have that name. Choose one: {choices}")
    return fitting[0]["id"] if fitting else None


def _told_apart(paths: list[str]) -> list[str]:
    """The shortest endings that differ."""
    parts = [PurePosixPath(path).parts[1:] for path in paths]
    for count in range(1, max(map(len, parts)) + 1):
        endings = ["/".join(each[-count:]) for each in parts]
        if len(set(endings)) == len(endings):
            break
    return endings


async def whole(database: Database, reader: Reader, document: int) -> Hit | None:
    row = await database.row(
        f"""
        SELECT d.id AS document, d.name, base_url, '' AS section, text
        FROM knowledge_documents d JOIN ({reader.COLLECTIONS}) visible ON visible.id = d.collection
        WHERE d.id = %(document)s
        """,
        reader.asking(document=document),
    )
    return Hit(**row) if row else None
