import html
import re
from itertools import count, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.slack.splitting import split_markdown, split_plain
from tests.text.judge import block_count, code_blocks, quick, tokens


def size(text):
    return len(text.encode())


def table(rows, cell="x"):
    return "| Id | Name |\n|---|---|\n" + "\n".join(f"| {n} | {cell} |" for n in range(rows))


@pytest.mark.parametrize("split", [split_markdown, split_plain])
@pytest.mark.parametrize("text", ["", " \n\t", "\n" * 20_000])
def test_nothing_to_say_gives_no_pieces(split, text):
    assert split(text) == []


@pytest.mark.parametrize(
    "text", ["Hello *there*", "# Plan\n\n1. Run\n   ```sh\n   make\n\n   ```\n2. Rest", table(99)]
)
def test_an_answer_that_fits_is_unchanged(text):
    assert split_markdown(text) == [text]


def test_an_unfinished_fence_is_closed():
    assert split_markdown("> ~~~~py\n> x = 1") == ["> ~~~~py\n> x = 1\n> ~~~~"]


def test_cuts_prefer_a_paragraph_then_a_line_then_a_word():
    one, two, three = "one " * 14 + "1", "two " * 7 + "2", "three " * 7 + "3"
    assert split_markdown(f"{one}\n\n{two}\n{three}", 100) == [one, f"{two}\n{three}"]
    assert split_markdown(f"{one}\n{two}\n{three}", 100) == [f"{one}\n{two}", three]
    assert {word for piece in split_markdown("seven " * 99, 100) for word in piece.split()} == {
        "seven"
    }


def test_a_cut_does_not_turn_a_dash_into_a_bullet():
    pieces = split_markdown("this - that " * 200, 101)
    assert {word for piece in pieces for word in piece.split()} == {"this", "-", "that"}
    assert not any(tokens(piece, "bullet_list_open") for piece in pieces)


def test_a_heading_stays_with_its_section():
    pieces = split_markdown(f"{'a' * 60}\n\n## Next\n\n{'b' * 60}", 100)
    assert pieces[1].startswith("## Next")


@pytest.mark.parametrize("nest", ["", "> ", "- ", "10. ", "> 1. - "])
@pytest.mark.parametrize("fence", ["```", "`````", "~~~"])
def test_code_is_closed_and_reopened_with_its_language(nest, fence):
    code = [f"    step({n})" for n in range(40)]
    indent = re.sub(r"[^>]", " ", nest)
    pieces = split_markdown(nest + f"\n{indent}".join([fence + "python", *code, fence]), 200)

    blocks = [block for piece in pieces for block in code_blocks(piece)]
    assert [language for language, _ in blocks] == ["python"] * len(pieces)
    assert "".join(content for _, content in blocks).splitlines() == code
    assert all(piece.endswith(fence) for piece in pieces)


def test_a_fence_shown_inside_code_does_not_end_it():
    [piece] = split_markdown("  ```\n    ```\n  still code\n  ```")
    assert "still code" in code_blocks(piece)[0][1]


def test_a_long_table_repeats_its_header_within_100_rows():
    pieces = split_markdown(table(250))
    assert [len(tokens(piece, "tr_open")) for piece in pieces] == [100, 100, 53]
    assert all(piece.startswith("| Id | Name |\n|---|---|\n") for piece in pieces)


def test_tables_stay_within_10_000_characters_whatever_the_byte_limit():
    assert [size(piece) <= 10_000 for piece in split_markdown(table(55, "x" * 200), 12_000)] == [
        True,
        True,
    ]


def test_a_huge_cell_continues_in_its_own_column():
    pieces = split_markdown(table(1, "word " * 100), 200)
    last_cells = [tokens(piece, "inline")[3].content for piece in pieces]
    assert " ".join(last_cells).split() == ["word"] * 100


def test_a_table_too_wide_for_slack_is_shown_as_code():
    wide = "|a" * 21 + "|\n" + "|-" * 21 + "|\n" + "|b" * 21 + "|\n"
    assert code_blocks(*split_markdown(wide)) == [("", wide)]


def test_a_list_numbered_all_ones_keeps_counting():
    pieces = split_markdown("\n".join(f"1. item {n}" for n in range(1, 31)), 100)
    assert re.findall(r"(\d+)\. item \1\b", "\n".join(pieces)) == [str(n) for n in range(1, 31)]


def test_many_small_blocks_are_spread_but_a_list_counts_once():
    assert list(map(block_count, split_markdown("Hi\n\n" * 100))) == [40, 40, 20]
    assert len(split_markdown("- hi\n" * 100)) == 1


@pytest.mark.parametrize(
    "unit",
    [
        "👨‍👩‍👧‍👦",
        "🇯🇵",
        "e\u0301",
        "क्षि",
        "`a b` ",
        "[a b](https://x.io/a_(b))",
        "**a b** ",
        "語",
    ],
)
def test_what_belongs_together_is_not_cut(unit):
    pieces = split_markdown(unit * 120, 101)
    assert "".join(pieces).strip() == (unit * 120).strip()
    assert {piece.replace(unit.strip(), "").strip() for piece in pieces} == {""}


@pytest.mark.parametrize(
    "text",
    ["word " * 100_000, "字" * 50_000, ">" * 500 + " deep", "e" + "\u0301" * 20_000, "[" * 30_000],
    ids=["one huge line", "no spaces", "deep nesting", "one huge grapheme", "brackets"],
)
def test_extreme_text_arrives_whole(text):
    pieces = split_markdown(text)
    assert max(map(size, pieces)) <= 10_000
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_plain_pieces_are_measured_after_escaping():
    pieces = split_plain("```\n" + "<!here> & co\n" * 900 + "```")
    assert max(map(size, pieces)) <= 3_900
    assert sum(piece.count("&lt;!here&gt; &amp; co") for piece in pieces) == 900
    assert all(piece.startswith("```\n") and piece.endswith("\n```") for piece in pieces)


def test_a_limit_too_small_for_any_text_is_refused():
    with pytest.raises(ValueError, match="at least 48"):
        split_markdown("hi", 5)


def nested(marker, lines):
    indent = marker if marker == "> " else " " * len(marker)
    return [marker + lines[0], *(indent + line for line in lines[1:])]


def joined(blocks):
    return [line for block in blocks for line in [*block, ""]][:-1]


# Each § becomes a word of its own, so that a lost, repeated or moved one shows.
sentences = st.builds(
    lambda word, times: " ".join([word] * times),
    st.sampled_from(["§", "§é語", "`§ §`", "[§](https://x.io)", "§ <&>", "§ - §"]),
    st.sampled_from([1, 2, 5, 40]),
)
bodies = st.lists(sentences, min_size=1, max_size=5)
leaves = st.one_of(
    bodies,
    st.just(["## §"]),
    st.builds(lambda f, body: [f + "py", *body, f], st.sampled_from(["```", "~~~~"]), bodies),
    bodies.map(lambda body: ["| A | B |", "|---|---|", *(f"| § | {it} |" for it in body)]),
)


def containers(blocks):
    contents = st.lists(blocks, min_size=1, max_size=2).map(joined)
    return st.builds(
        lambda marker, items: [line for item in items for line in nested(marker, ["§", "", *item])],
        st.sampled_from(["> ", "- ", "1. ", "9) "]),
        st.lists(contents, min_size=1, max_size=3),
    )


def with_words(blocks):
    numbers = count()
    return re.sub("§", lambda _: f"w{next(numbers)}w", "\n".join(joined(blocks)))


documents = st.lists(st.recursive(leaves, containers, max_leaves=5), min_size=1, max_size=4).map(
    with_words
)
scraps = ["\n", "\n\n", "\r\n", " ", "    ", "\t", "> ", "- ", "1. ", "```", "~~~", "`", "|", "#"]
noise = st.lists(st.sampled_from([*scraps, "\n-|-\n", "語", "&", "x" * 70, "😀"]), max_size=60).map(
    "".join
)


def words_in_place(markdown):
    """Each word, with the language of its code block, or else the tag of its leaf."""
    for before, token in pairwise([None, *tokens(markdown)]):
        if token.type in ("inline", "fence", "code_block"):
            place = before.tag if token.type == "inline" else token.info
            yield from ((word, place) for word in re.findall(r"w\d+w", token.content))


def item_numbers(markdown):
    """The number that a reader sees before the first word of each numbered item."""
    counters, number = [], None
    for token in tokens(markdown):
        if token.type == "ordered_list_open":
            counters.append(count(token.attrs.get("start", 1)))
        elif token.type == "ordered_list_close":
            counters.pop()
        elif token.type == "list_item_open" and token.info:
            number = next(counters[-1])
        elif token.type == "inline" and number is not None:
            yield number, token.content
            number = None


@quick
@given(documents, st.integers(250, 700), st.integers(2, 12))
def test_pieces_fit_and_show_every_word_once_in_its_place(text, max_bytes, max_blocks):
    pieces = split_markdown(text, max_bytes, max_blocks)
    assert all(size(it) <= max_bytes and block_count(it) <= max_blocks for it in pieces)
    assert [word for it in pieces for word in words_in_place(it)] == list(words_in_place(text))
    assert [item for it in pieces for item in item_numbers(it)] == list(item_numbers(text))


@quick
@given(documents, st.integers(250, 500), st.integers(0, 100))
def test_all_but_the_last_two_pieces_are_final(text, max_bytes, percent):
    settled = split_markdown(text[: len(text) * percent // 100], max_bytes)[:-2]
    assert split_markdown(text, max_bytes)[: len(settled)] == settled


@quick
@given(noise, st.integers(48, 200))
def test_malformed_markdown_still_fits_and_loses_nothing(text, max_bytes):
    plain = split_plain(text, max_bytes)
    for pieces in split_markdown(text, max_bytes), plain:
        assert all(piece.strip() and size(piece) <= max_bytes for piece in pieces)
        assert all("".join(pieces).count(letter) >= text.count(letter) for letter in "x語😀")
    assert all(html.escape(html.unescape(piece), quote=False) == piece for piece in plain)
