"""BM25 over an inverted index in Postgres.

Postgres's own ranking knows nothing of how rare a word is, and adding up a row for each word of
each passage is slow for common words. So one row holds a term's entries for a block of 4,096
passage ids, and a search fetches a few rows a term and scores them all at once, exactly.

An entry is one integer: the passage's place in its block, how often it has the term, its length.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from psycopg.rows import DictRow

from agent.database import Connection, Database
from agent.knowledge.access import Reader
from agent.knowledge.terms import terms

K1, B = 1.2, 0.75
MOST_QUERY_TERMS = 64

_BLOCK = 4096
_PLACE_SHIFT, _COUNT_SHIFT = 19, 12
_MOST_COUNT, _MOST_LENGTH = 127, 4095
_ARRAY_HEADER = 20

Postings = dict[tuple[int, str], list[int]]


def postings(passages: Mapping[int, Counter[str]]) -> Postings:
    found: Postings = defaultdict(list)
    for passage, counts in passages.items():
        block, place = divmod(passage, _BLOCK)
        entry = place << _PLACE_SHIFT | min(counts.total(), _MOST_LENGTH)
        for term, count in counts.items():
            found[block, term].append(entry | min(count, _MOST_COUNT) << _COUNT_SHIFT)
    return found


async def index(connection: Connection, collection: int, new: Postings) -> None:
    # Terms hold no spaces, and two long strings are far quicker to send than arrays.
    await connection.execute(
        """
        INSERT INTO knowledge_postings AS old (collection, block, term, entries)
        SELECT %s, split_part(key, ' ', 1)::integer, split_part(key, ' ', 2),
            string_to_array(entries, ',')::integer[]
        FROM unnest(string_to_array(%b, ';'), string_to_array(%b, ';')) AS new (key, entries)
        ON CONFLICT (term, collection, block)
        DO UPDATE SET entries = old.entries || excluded.entries
        """,
        [
            collection,
            ";".join(f"{block} {term}" for block, term in new),
            ";".join(",".join(map(str, entries)) for entries in new.values()),
        ],
    )


async def unindex(connection: Connection, collection: int, passages: Iterable[int]) -> None:
    blocks: dict[int, bytearray] = defaultdict(lambda: bytearray(_BLOCK))
    for passage in passages:
        blocks[passage // _BLOCK][passage % _BLOCK] = 1
    entries = f"SELECT e FROM unnest(entries) e WHERE get_byte(%(gone)b, e >> {_PLACE_SHIFT})"
    in_block = "collection = %(collection)s AND block = %(block)s"
    for block, gone in blocks.items():
        for statement in (
            f"DELETE FROM knowledge_postings WHERE {in_block} AND NOT EXISTS ({entries} = 0)",
            f"""UPDATE knowledge_postings SET entries = ARRAY({entries} = 0)
            WHERE {in_block} AND EXISTS ({entries} = 1)""",
        ):
            values = {"collection": collection, "block": block, "gone": gone}
            await connection.execute(statement, values)


async def search(database: Database, reader: Reader, query: str, depth: int) -> dict[int, float]:
    """The best passages' ids and scores. Collections that the reader can't see sway no score."""
    rows = await database.rows(
        f"""
        WITH visible AS MATERIALIZED ({reader.COLLECTIONS})
        SELECT array_agg(block) AS blocks, array_agg(cardinality(entries)) AS sizes,
            string_agg(substr(array_send(entries), {_ARRAY_HEADER + 1}), '') AS entries,
            (SELECT sum(passages)::float8 FROM visible) AS passages,
            (SELECT sum(terms)::float8 FROM visible) AS terms
        FROM knowledge_postings
        WHERE term = ANY(%(terms)s) AND collection IN (SELECT id FROM visible)
        GROUP BY term
        """,
        reader.asking(terms=list(dict.fromkeys(terms(query)))[:MOST_QUERY_TERMS]),
    )
    return await asyncio.to_thread(_best, rows, depth) if rows else {}


def _best(rows: list[DictRow], depth: int) -> dict[int, float]:
    # Numbering the blocks that occur keeps the tally small, however high ids have climbed.
    blocks = np.unique(np.concatenate([row["blocks"] for row in rows]))
    scores = np.zeros(len(blocks) * _BLOCK)
    for row in rows:
        entries = np.frombuffer(row["entries"], ">i4")[1::2].astype(np.int64)  # size, value, ...
        starts = np.repeat(np.searchsorted(blocks, row["blocks"]) * _BLOCK, row["sizes"])
        scores[starts + (entries >> _PLACE_SHIFT)] += _bm25(entries, row["passages"], row["terms"])
    best = np.argpartition(-scores, depth)[:depth]
    ids = blocks[best // _BLOCK] * _BLOCK + best % _BLOCK
    return {int(id): float(score) for id, score in zip(ids, scores[best], strict=True) if score}


def _bm25(entries: NDArray[np.int64], passages: float, all_terms: float) -> NDArray[np.float64]:
    count = entries >> _COUNT_SHIFT & _MOST_COUNT
    relative_length = (entries & _MOST_LENGTH) / (all_terms / passages)
    rarity = np.log(1 + (passages - len(entries) + 0.5) / (len(entries) + 0.5))
    return np.asarray(rarity * count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length)))
