import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.knowledge.passages import PASSAGE_LENGTH, Passage, passages, pieces
from agent.knowledge.terms import terms

seeded = settings(derandomize=True, database=None, deadline=None)


def test_passages_follow_headings():
    text = (
        "--- \ntitle: Guide\n--- \nIntro\n\n# Setup\n\n## [Linux](x.md) `apt`\n\n"
        "```sh\n# not a heading\n```\n\n## Windows\n\nUse\n===\n\nRun it."
    )

    assert passages("guide.md", text) == [
        Passage("", "title: Guide\n\nIntro"),
        Passage("Setup › Linux apt", "```sh\n# not a heading\n```"),
        Passage("Setup › Windows", "Windows"),
        Passage("Use", "Run it."),
    ]


@pytest.mark.parametrize("above", ["", "Price list;\n;\n", "sep=;\n", "# Exported today\n"])
def test_every_part_of_a_table_has_its_header(above):
    rows = [f"item{number};{number},50" for number in range(300)]

    cut = passages("t.CSV", above + "\n".join(["name;cost", *rows]))

    parts = [each.text.removeprefix(above).split("\n") for each in cut]
    assert {part[0] for part in parts} == {"name;cost"}
    assert [row for part in parts for row in part[1:]] == rows


@seeded
@given(st.text("ab .\n。", max_size=300), st.integers(1, 60))
def test_pieces_fit_and_lose_nothing(text, limit):
    cut = list(pieces(text, limit))

    assert all(0 < len(piece) <= limit for piece in cut)
    assert "".join("".join(cut).split()) == "".join(text.split())


LINES = ["# {}", "### {}", "{}", "{} " * 300, "{}\n===", "```", "---", "", "- {}", "> # {}", "\f{}"]


@seeded
@given(st.lists(st.sampled_from(LINES), max_size=20))
def test_every_word_of_a_document_is_in_a_passage_or_its_section(lines):
    text = "\n".join(line.replace("{}", f"word{number}") for number, line in enumerate(lines))

    cut = passages("a.md", text)

    assert all(len(each.text) <= PASSAGE_LENGTH for each in cut)
    assert {term for each in cut for term in terms(f"{each.section} {each.text}")} == set(
        terms(text)
    )


@seeded
@given(st.text())
def test_terms_never_hold_the_separators_that_the_index_is_sent_with(text):
    assert all(term and not {" ", ";", "\0"} & set(term) for term in terms(text))
