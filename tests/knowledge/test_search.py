import math
import random
import uuid

import pytest
from psycopg.conninfo import make_conninfo

from agent.database import open_database
from agent.knowledge import keywords, vectors
from agent.knowledge.access import Reader
from agent.knowledge.base import KnowledgeBase
from agent.knowledge.terms import terms

HANDBOOK = {
    "leave.md": "# Leave\n\nEmployees get 25 days of paid vacation a year.",
    "laptops.md": "# Equipment\n\nOrder a laptop from the IT desk.",
}
PARAPHRASE = "holiday entitlement"


async def found(knowledge, query, channel=None):
    return [hit.name for hit in await knowledge.search(query, Reader(channel))]


async def test_a_question_in_other_words_is_found_by_meaning(knowledge, folder):
    docs = folder("docs", HANDBOOK)
    await knowledge.add([docs], keywords_only=True)
    assert await found(knowledge, PARAPHRASE) == []

    report = await knowledge.add([docs])

    assert (report.unchanged, report.without_vectors) == (2, None)
    assert await found(knowledge, PARAPHRASE) == ["leave.md"]
    assert await found(knowledge, "quantum chromodynamics") == []


async def test_a_rare_code_beats_many_passages_on_the_same_topic(knowledge, folder):
    errors = {f"{n}.md": f"The deploy failed with error code E{n}; retry it." for n in range(120)}
    await knowledge.add([folder("docs", errors | {"disks.md": "ZX-9913: the volume is full."})])

    assert "disks.md" in (await found(knowledge, "deploy error code ZX-9913"))[:3]


async def test_keyword_scores_are_bm25_through_changes_and_across_blocks(knowledge, folder):
    chance = random.Random(1)
    words = [f"w{number}" for number in range(30)]

    def documents(numbers):
        return {f"d{n}": " ".join(chance.choices(words, k=chance.randint(1, 60))) for n in numbers}

    database = knowledge.database
    await database.execute(
        "SELECT setval('knowledge_passages_id_seq', 5000000000 / 4096 * 4096 - 9)"
    )
    docs = folder("docs", documents(range(40)))
    await knowledge.add([docs], keywords_only=True)
    await knowledge.add([folder("docs", documents(range(30, 50)))], keywords_only=True)
    await knowledge.remove(["d3", "d31"], "default")
    await knowledge.add([folder("hr", documents([99]))], "hr", channels=["C1"], keywords_only=True)

    scores = await keywords.search(database, Reader(), "w1 w2 w3", depth=100)

    rows = await database.rows(
        """SELECT p.id, name, p.text FROM knowledge_passages p
        JOIN knowledge_documents d ON d.id = document WHERE name <> 'd99'"""
    )
    texts = {row["id"]: terms(f"{row['name']} {row['text']}") for row in rows}
    assert scores == pytest.approx(textbook_bm25(texts, ["w1", "w2", "w3"]))


def textbook_bm25(texts, query):
    average = sum(map(len, texts.values())) / len(texts)
    scores = {}
    for term in query:
        having = {id: text for id, text in texts.items() if term in text}
        idf = math.log(1 + (len(texts) - len(having) + 0.5) / (len(having) + 0.5))
        for id, text in having.items():
            tf = text.count(term)
            weight = tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * len(text) / average))
            scores[id] = scores.get(id, 0) + idf * weight
    return scores


LANGUAGES = {
    "de.md": ("Die Größe der Büros", "grösse"),
    "fr.md": ("Les congés d'été", "conges"),
    "ru.md": ("Правила оформления отпуска", "ОТПУСК"),
    "ja.md": ("経費精算は月末までに提出してください", "経費"),
    "zh.md": ("员工每年有十五天年假", "年假怎么算"),
    "ko.md": ("휴가를 신청하세요", "휴가"),
    "th.md": ("พนักงานมีวันลาพักร้อน", "พักร้อน"),
    "hi.md": ("छुट्टी की नीति", "छुट्टी"),
    "ar.md": ("سِيَاسَة العمل", "سياسة"),
    "env.md": ("Set MAX_RETRIES=3.", "max_retries"),
}


async def test_any_script_is_found_by_keyword_among_vectors(knowledge, folder):
    await knowledge.add([folder("docs", {name: text for name, (text, _) in LANGUAGES.items()})])

    for name, (_, query) in LANGUAGES.items():
        assert (await found(knowledge, query))[0] == name


@pytest.mark.parametrize(
    "query", ["", "the", "\0", "'); DROP --", "%s %(x)s", "\ud800", "🎉" * 9999]
)
async def test_any_query_is_just_text(knowledge, folder, query):
    await knowledge.add([folder("docs", HANDBOOK)], keywords_only=True)

    assert await found(knowledge, query) == []


async def test_a_small_collection_is_not_crowded_out_by_one_the_reader_cannot_see(
    knowledge, folder, monkeypatch
):
    monkeypatch.setattr(vectors, "CANDIDATES", 5)
    closer = {f"{number}.md": f"{PARAPHRASE} {number}" for number in range(120)}
    await knowledge.add([folder("legal", closer)], "legal", channels=["CLEGAL"])
    await knowledge.add([folder("hr", HANDBOOK)], "hr", channels=["CHR"])

    assert await found(knowledge, PARAPHRASE, "CHR") == ["leave.md"]
    assert await found(knowledge, PARAPHRASE) == []


@pytest.fixture(params=["not installed", "not permitted"])
async def without_pgvector(request, database, database_url, tmp_path):
    """A connection on which `CREATE EXTENSION vector` fails, as it does on many hosts."""
    if request.param == "not installed":
        options = "-c extension_control_path=/no/extensions"
    else:
        role = f"app_{uuid.uuid4().hex}"
        await database.execute(f"CREATE ROLE {role} IN ROLE pg_read_all_data, pg_write_all_data")
        await database.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
        await database.execute(f"GRANT REFERENCES ON knowledge_passages TO {role}")
        options = f"-c role={role}"
    async with open_database(make_conninfo(database_url, options=options)) as limited:
        yield KnowledgeBase(limited, tmp_path)


async def test_keywords_work_without_pgvector_until_it_appears(
    without_pgvector, database, embedder, folder
):
    knowledge, docs = without_pgvector, folder("docs", HANDBOOK)
    knowledge.embedder = embedder

    assert "CREATE EXTENSION vector" in (await knowledge.add([docs])).without_vectors
    assert await found(knowledge, "vacations") == ["leave.md"]

    await database.execute("CREATE EXTENSION vector")

    assert (await knowledge.add([docs])).without_vectors is None
    assert await found(knowledge, PARAPHRASE) == ["leave.md"]


async def test_a_long_section_is_one_result_with_its_matching_passages(knowledge, folder):
    animals = ("first otter", "heron", "second otter")
    long = "\n\n".join(f"{'The river runs on. ' * 45}Here is the {each}." for each in animals)
    await knowledge.add([folder("docs", {"a.txt": long, "b.txt": "otter"})], keywords_only=True)

    hits = {hit.name: hit.text for hit in await knowledge.search("otter", Reader(), limit=2)}

    assert hits.keys() == {"a.txt", "b.txt"}
    assert [each in hits["a.txt"] for each in animals] == [True, False, True]
