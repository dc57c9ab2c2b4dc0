"""Search by meaning, with pgvector.

A search compares a one-bit-a-dimension sketch of every passage that the reader may see, then ranks
the closest by their full vectors. Unlike an HNSW index, this filters first, so a small collection
beside a large one loses nothing, and there is no graph to build or to repair after deletions.
"""

from collections.abc import Iterable, Mapping

import psycopg

from agent.database import Database
from agent.knowledge.access import Reader
from agent.knowledge.embedder import DIMENSIONS

CANDIDATES = 600
LEAST_SIMILARITY = 0.2
"""Unrelated texts score below this, so a question with no answer finds nothing."""

# Sketches have a table of their own so that a scan of them reads few pages.
_TABLES = f"""
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('knowledge_vectors'));
        CREATE EXTENSION IF NOT EXISTS vector;
        CREATE TABLE IF NOT EXISTS knowledge_vectors (
            passage bigint PRIMARY KEY REFERENCES knowledge_passages ON DELETE CASCADE,
            embedding halfvec({DIMENSIONS}) NOT NULL
        );
        CREATE TABLE IF NOT EXISTS knowledge_sketches (
            passage bigint PRIMARY KEY REFERENCES knowledge_passages ON DELETE CASCADE,
            collection integer NOT NULL,
            sketch bit({DIMENSIONS}) NOT NULL
        );
    END $$
"""


async def prepare(database: Database) -> str | None:
    """Make the tables if they are missing. Returns the reason if Postgres does not allow it."""
    try:
        if not await exist(database):
            await database.execute(_TABLES)
    except (psycopg.NotSupportedError, psycopg.ProgrammingError, psycopg.errors.UndefinedFile) as e:
        return e.diag.message_primary
    return None


async def exist(database: Database) -> bool:
    return bool(await database.value("SELECT to_regclass('knowledge_vectors') IS NOT NULL"))


async def searchable(database: Database) -> bool:
    return await exist(database) and bool(
        await database.value("SELECT true FROM knowledge_sketches LIMIT 1")
    )


async def lacking(database: Database, collection: int) -> list[int]:
    rows = await database.rows(
        """
        SELECT p.id FROM knowledge_passages p JOIN knowledge_documents d ON d.id = p.document
        WHERE d.collection = %s AND NOT EXISTS (SELECT FROM knowledge_sketches WHERE passage = p.id)
        ORDER BY p.id
        """,
        [collection],
    )
    return [row["id"] for row in rows]


async def store(database: Database, collection: int, new: Mapping[int, Iterable[float]]) -> None:
    await database.execute(
        """
        WITH added AS (
            INSERT INTO knowledge_vectors
            SELECT id, embedding::halfvec
            FROM unnest(%s::bigint[], %b::text[]) AS new (id, embedding)
            JOIN knowledge_passages p USING (id) FOR KEY SHARE OF p
            ON CONFLICT DO NOTHING RETURNING *
        )
        INSERT INTO knowledge_sketches SELECT passage, %s, binary_quantize(embedding) FROM added
        """,
        [list(new), [_literal(vector) for vector in new.values()], collection],
    )


async def search(
    database: Database, reader: Reader, vector: Iterable[float], depth: int
) -> dict[int, float]:
    """The closest passages' ids, each with its cosine similarity above the least that counts."""
    # The subqueries in brackets are worked out once, not for each row.
    rows = await database.rows(
        f"""
        WITH visible AS ({reader.COLLECTIONS}), closest AS (
            SELECT passage FROM knowledge_sketches
            WHERE collection = ANY(ARRAY(SELECT id FROM visible))
            ORDER BY sketch <~> (SELECT binary_quantize(%(vector)s::halfvec)) LIMIT {CANDIDATES}
        )
        SELECT passage, -(embedding <#> (SELECT %(vector)s::halfvec)) AS similarity
        FROM knowledge_vectors WHERE passage = ANY(ARRAY(SELECT passage FROM closest))
        ORDER BY similarity DESC LIMIT %(depth)s
        """,
        reader.asking(vector=_literal(vector), depth=depth),
    )
    return {
        row["passage"]: row["similarity"] - LEAST_SIMILARITY
        for row in rows
        if row["similarity"] > LEAST_SIMILARITY
    }


def _literal(vector: Iterable[float]) -> str:
    return f"[{','.join([f'{value:.5f}' for value in vector])}]"
