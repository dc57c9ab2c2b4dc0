"""The knowledge base's ranking quality, search latency and indexing speed.

    python -m tests.bench.knowledge --cranfield DIR

DIR holds the Cranfield collection as `documents.jsonl` (id, title, text) and `queries.jsonl`
(query, relevant ids). Without it, only speed is measured. Exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import math
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import mean

import numpy as np

from agent.database import open_database
from agent.knowledge import vectors
from agent.knowledge.access import Reader
from agent.knowledge.base import KnowledgeBase
from agent.knowledge.embedder import DIMENSIONS
from bot.embedded_postgres import embedded_postgres
from migrations import migrate
from tests.programs import DOWNLOADS, home_with_programs

LEAST_NDCG = 0.42
MOST_P95_MS = 100
VOCABULARY = 200_000
PASSAGES_PER_DOCUMENT = 10
WORDS_PER_PASSAGE = 100


class Language:
    """Made-up content words with Zipf's frequencies; the commonest is in over half of passages."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        syllables = [a + b for a in "bdfgklmnprtvz" for b in "aiou"]
        picks = self.random.choice(syllables, (VOCABULARY, 4))
        self.words = np.array(["".join(pick) for pick in picks])
        self.bounds = np.cumsum(1 / (np.arange(VOCABULARY) + 10))

    def text(self, words):
        draws = self.random.random(words) * self.bounds[-1]
        return " ".join(self.words[np.searchsorted(self.bounds, draws)])

    def document(self, sections):
        return "\n\n".join(
            f"## {self.text(2)}\n\n{self.text(WORDS_PER_PASSAGE)}" for _ in range(sections)
        )


@asynccontextmanager
async def fresh_knowledge():
    """On a Postgres with the embedded one's own settings."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        async with embedded_postgres(home_with_programs(Path(scratch, "home"))) as url:
            await migrate(url)
            async with open_database(url) as database:
                yield KnowledgeBase(database, DOWNLOADS), folder


@contextmanager
def timed(results, name):
    start = time.perf_counter()
    yield
    results[name] = round(time.perf_counter() - start, 2)


async def quality(cranfield):
    results = {}
    questions = lines(cranfield / "queries.jsonl")
    async with fresh_knowledge() as (knowledge, folder):
        for document in lines(cranfield / "documents.jsonl"):
            body = document["text"].removeprefix(document["title"])
            (folder / f"{document['id']}.md").write_text(f"# {document['title']}\n\n{body}")
        await knowledge.add([folder], keywords_only=True)
        results["ndcg_at_10_keywords_only"] = await ndcg(knowledge, questions)
        with timed(results, "cranfield_embed_s"):
            report = await knowledge.add([folder])
        assert not report.without_vectors, report.without_vectors
        results["ndcg_at_10"] = await ndcg(knowledge, questions)
    return results


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def ndcg(knowledge, questions):
    """Of the documents behind the ten results that `search_docs` would give."""
    scores = []
    for question in questions:
        hits = await knowledge.search(question["query"], Reader(), limit=10)
        ranked = dict.fromkeys(int(Path(hit.name).stem) for hit in hits)
        relevant = set(question["relevant"])
        ideal = gain([True] * min(len(relevant), 10))
        scores.append(gain([each in relevant for each in ranked]) / ideal)
    return round(mean(scores), 4)


def gain(judgements):
    return sum(relevant / math.log2(rank + 2) for rank, relevant in enumerate(judgements))


async def speed(passages, queries):
    language = Language()
    results = {"documents": passages // PASSAGES_PER_DOCUMENT}
    async with fresh_knowledge() as (knowledge, folder):
        for number in range(results["documents"]):
            (folder / f"{number}.md").write_text(language.document(PASSAGES_PER_DOCUMENT))
        with timed(results, "add_keywords_only_s"):
            report = await knowledge.add([folder], keywords_only=True)
        results["passages"] = await synthetic_vectors(knowledge.database, report.collection.id)
        results |= await latency(knowledge, language, queries)
        with timed(results, "add_again_unchanged_s"):
            await knowledge.add([folder], keywords_only=True)
        (folder / "0.md").write_text(language.document(PASSAGES_PER_DOCUMENT))
        with timed(results, "add_again_one_changed_s"):
            await knowledge.add([folder], keywords_only=True)
        size = await knowledge.database.value("SELECT pg_database_size(current_database())")
    return results | {"database_mb": size // 10**6}


async def synthetic_vectors(database, collection):
    assert not await vectors.prepare(database)
    ids = await vectors.lacking(database, collection)
    random = np.random.default_rng(0)
    for start in range(0, len(ids), 1000):
        batch = ids[start : start + 1000]
        made = random.normal(size=(len(batch), DIMENSIONS))
        made /= np.linalg.norm(made, axis=1, keepdims=True)
        await vectors.store(database, collection, dict(zip(batch, made.tolist(), strict=True)))
    return len(ids)


async def latency(knowledge, language, queries):
    """Whole searches of 2 to 12 content words, with each query embedded by the real model."""
    await knowledge.embedder.embed(["load the model"], patience=None)
    times = []
    for number in range(queries):
        query = language.text(2 + number % 11)
        start = time.perf_counter()
        await knowledge.search(query, Reader())
        times.append((time.perf_counter() - start) * 1000)
    return {f"search_p{p}_ms": round(float(np.percentile(times, p)), 1) for p in (50, 95)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cranfield", type=Path)
    parser.add_argument("--passages", type=int, default=100_000, help="0 skips the speed part")
    parser.add_argument("--queries", type=int, default=300)
    options = parser.parse_args()
    results = await quality(options.cranfield) if options.cranfield else {}
    if options.passages:
        results |= await speed(options.passages, options.queries)
    print(json.dumps(results, indent=2))
    return (
        results.get("ndcg_at_10", 1) < LEAST_NDCG or results.get("search_p95_ms", 0) > MOST_P95_MS
    )


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
