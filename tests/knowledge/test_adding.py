import asyncio
import shutil

import pytest

from agent.knowledge.access import Reader
from agent.knowledge.records import KnowledgeError
from tests.files import samples

OPERATOR = Reader(is_operator=True)


@pytest.fixture
def add(knowledge):
    async def add(*paths, **options):
        return await knowledge.add(paths, keywords_only=True, **options)

    return add


async def titles(knowledge, query, reader=OPERATOR):
    return [hit.title for hit in await knowledge.search(query, reader)]


async def names(knowledge, reader=OPERATOR):
    return [each.name for each in await knowledge.documents(reader)]


async def test_every_format_is_cited_by_file_and_section(knowledge, add, folder):
    files = {
        "a.md": "# Leave\n\n## *Sick* days\n\nTell the otter.",
        "b.html": "<nav>otter menu</nav><h1>Travel</h1><script>x</script><p>Book the otter.</p>",
        "c.pdf": samples.pdf(["Nothing"], ["Feed the otter."]),
        "d.docx": samples.word("Care", "Wash the otter."),
        "e.xlsx": samples.workbook(Stock=[["animal"], ["otter"]]),
        "f.pptx": samples.slides("Mascot", "An otter", ""),
        "sub/g.py": "# not a heading\notter = 1",
    }

    await add(folder("docs", files))

    assert sorted(await titles(knowledge, "otters")) == [
        "a.md › Leave › Sick days",
        "b.html › Travel",
        "c.pdf › Page 2",
        "d.docx › Care",
        "e.xlsx › Sheet Stock",
        "f.pptx › Slide 1: Mascot",
        "sub/g.py",
    ]
    assert await titles(knowledge, "menu") == []


async def test_adding_again_redoes_what_changed_and_drops_what_was_removed(knowledge, add, folder):
    docs = folder("docs", {"same.md": "apple", "edit.md": "pear", "gone.md": "plum", "x.md": "fig"})
    await add(docs)
    folder("docs", {"edit.md": "quince", "new.md": "lime", "x.md": ""})
    (docs / "gone.md").unlink()

    report = await add(docs)

    assert (report.added, report.updated, report.unchanged) == (1, 1, 1)
    assert report.removed == ["gone.md", "x.md"]
    assert await titles(knowledge, "pear plum fig") == []
    assert sorted(await titles(knowledge, "apple quince lime")) == ["edit.md", "new.md", "same.md"]


async def test_each_skipped_file_is_named(knowledge, add, folder):
    docs = folder("docs", {"ok.md": "fine", "bad.pdf": "x", "a.png": "x", ".env": "TOKEN=1"})
    (docs / "link.md").symlink_to(folder("elsewhere", {"secret.md": "secret"}) / "secret.md")

    report = await add(docs)

    assert sorted(report.skipped) == [
        str(docs / name) for name in (".env", "a.png", "bad.pdf", "link.md")
    ]
    assert await names(knowledge) == ["ok.md"]


async def test_a_mistyped_or_unmounted_path_changes_nothing(knowledge, add, folder):
    docs = folder("docs", {"a.md": "apple"})
    await add(docs)
    (docs / "a.md").unlink()

    with pytest.raises(KnowledgeError, match="does not exist"):
        await add(docs.with_name("dcos"))
    with pytest.raises(KnowledgeError, match="has no files"):
        await add(docs)
    await add(folder("other", {"b.md": "pear"}))

    assert await names(knowledge) == ["a.md", "b.md"]


async def test_two_folders_with_the_same_names_both_stay(knowledge, add, folder):
    api, web = folder("api/docs", {"README.md": "apple"}), folder("web/docs", {"README.md": "pear"})
    await add(api)
    await add(web)

    assert await titles(knowledge, "apple pear") == ["README.md", "README.md"]
    with pytest.raises(KnowledgeError, match=r"api/docs/README\.md, web/docs/README\.md"):
        await knowledge.document("readme", OPERATOR)
    assert (await knowledge.document("web/docs/README.md", OPERATOR)).text == "pear"
    with pytest.raises(KnowledgeError, match="full path"):
        await knowledge.remove(["README.md"], "default")
    await knowledge.remove([str(api)], "default")
    assert await titles(knowledge, "apple") == []


async def test_a_folder_that_moved_is_not_kept_twice(knowledge, add, folder, tmp_path):
    docs = folder("build-1", {"a.md": "apple", "b.md": "pear", "c.md": "plum"})
    await add(docs, base_url="https://wiki.example")
    moved = shutil.move(docs, tmp_path / "build-2")
    (moved / "c.md").unlink()

    report = await add(moved)

    assert (report.added, report.unchanged, report.removed) == (0, 2, ["c.md"])
    assert (await knowledge.search("apple", OPERATOR))[0].url == "https://wiki.example/a.md"


async def test_links_and_names_outlast_adding_a_part_again(knowledge, add, folder):
    docs = folder("docs", {"hr/paid leave.md": "apple"})
    await add(docs, base_url="https://wiki.example/docs/")
    folder("docs", {"hr/paid leave.md": "pear"})

    await add(docs / "hr" / "paid leave.md")

    [hit] = await knowledge.search("pear", OPERATOR)
    assert hit.url == "https://wiki.example/docs/hr/paid%20leave.md"


async def test_a_limit_stays_until_it_is_lifted_by_name(knowledge, add, folder):
    hr = folder("wiki/hr", {"pay.md": "salary"})
    await add(hr, collection="hr", channels=["CHR"])

    await add(hr, collection="hr")
    assert await names(knowledge, Reader()) == []

    await add(hr, collection="hr", everyone=True)
    assert await names(knowledge, Reader()) == ["pay.md"]


async def test_forgetting_the_collection_does_not_publish_a_limited_folder(knowledge, add, folder):
    await add(folder("wiki/hr", {"pay.md": "salary"}), collection="hr", channels=["CHR"])
    wiki = folder("wiki", {"lunch.md": "soup", "hr/new.md": "bonus"})

    report = await add(wiki)

    assert await names(knowledge, Reader()) == ["lunch.md"]
    assert "limited collection hr" in report.skipped[str(wiki / "hr/new.md")]


async def test_limiting_a_folder_points_out_its_open_copy(add, folder):
    hr = folder("hr", {"pay.md": "salary"})
    await add(hr)

    assert (await add(hr, collection="hr", channels=["CHR"])).also_open_in == ["default"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"channels": ["#hr"]}, "not a channel id"),
        ({"channels": [""]}, "not a channel id"),
        ({"channels": ["C1"], "everyone": True}, "not both"),
        ({"base_url": "javascript:alert(1)"}, "must start with https://"),
        ({"collection": ""}, "Name a collection"),
    ],
)
async def test_bad_options_are_refused(knowledge, add, folder, options, problem):
    with pytest.raises(KnowledgeError, match=problem):
        await add(folder("docs", {"a.md": "apple"}), **options)
    assert await names(knowledge) == []


async def test_two_adds_at_once_keep_each_document_once(knowledge, folder):
    docs = folder("docs", {f"{number}.md": f"apple {number}" for number in range(5)})

    await asyncio.gather(knowledge.add([docs]), knowledge.add([docs]))

    assert len(await names(knowledge)) == len(await titles(knowledge, "apple")) == 5
    assert await knowledge.database.value("SELECT count(*) FROM knowledge_sketches") == 5


async def test_removing_leaves_nothing_behind(knowledge, folder, database):
    await knowledge.add([folder("one", {"a/x.md": "apple", "ab.md": "pear"})], "one")
    await knowledge.add([folder("two", {"b.md": "apple"})], "two")

    assert await knowledge.remove(["a"], "one") == ["a/x.md"]
    await knowledge.remove(["ab.md"], "one")
    await knowledge.remove_collection("two")

    for table in ("documents", "passages", "postings", "vectors", "sketches"):
        assert await database.value(f"SELECT count(*) FROM knowledge_{table}") == 0
    with pytest.raises(KnowledgeError, match="no collection"):
        await knowledge.remove_collection("two")
