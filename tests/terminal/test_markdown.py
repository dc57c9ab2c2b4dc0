import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from bot.terminal.markdown import Blocks, render

CONSOLE = Console(width=40)
BLOCKS = [
    *("# Title", "One line\nand another", "- a\n- b\n  - c", "> quote", "Title\n==="),
    *("```\ncode\n\n# more\n```", "| a | b |\n|--|--|\n| 1 | 2 |", "1. one\n\n2. two"),
]
TRICKS = [
    "\x1b",
    "\x9b",
    "\u202e",
    "&#27;",
    "&#8238;",
    "<a:",
    "a://",
    "%1b",
    ">",
    "`",
    "\n",
    "[",
    "](",
]


def shown(source):
    return [row.plain for row in render(CONSOLE, source)]


@pytest.mark.parametrize(
    "source",
    ["List<String>", "<div>x</div>", "[1]: https://a.example/b", "one\ntwo", "[bold]x[/bold]"],
)
def test_text_that_only_looks_like_markup_is_kept(source):
    assert shown(source) == source.splitlines()


def test_a_link_shows_its_address_and_a_long_cell_is_whole():
    assert shown("[safe](https://a.example)") == ["safe (https://a.example)"]
    assert "".join(shown(f"| a | b |\n|--|--|\n| {'x' * 90} | y |")).count("x") == 90


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TRICKS) | st.characters()).map("".join))
def test_no_control_character_is_shown(source):
    for character in "".join(shown(source)):
        assert character == "\t" or unicodedata.category(character) not in ("Cc", "Cs")
        assert character != "\u202e"


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.sampled_from(BLOCKS), unique=True, max_size=5),
    st.integers(1, 9),
    st.sampled_from(["\n", "\r\n"]),
)
def test_an_answer_in_pieces_looks_like_the_whole(parts, size, newline):
    source, blocks, rows = "\n\n".join(parts).replace("\n", newline), Blocks(), []
    for at in range(0, len(source), size):
        blocks.add(source[at : at + size])
        rows += shown(blocks.take_finished())
    rows += shown(blocks.take_all())
    assert list(filter(None, rows)) == list(filter(None, shown(source)))


@pytest.mark.parametrize(("opening", "piece"), [("```\n", "x = 1\n"), ("", "word ")])
def test_a_frame_of_a_huge_block_draws_only_its_end(opening, piece):
    blocks = Blocks()
    blocks.add(opening + piece * 10_000 + "END")
    tail = blocks.tail(width=80, height=24)
    assert tail.startswith(opening) and tail.endswith("END") and len(tail) < 80 * 30


def test_a_reset_says_whether_printed_text_is_now_wrong():
    blocks = Blocks()
    blocks.add("One.\n\nTwo.\n")
    assert blocks.take_finished() == "One.\n\n"
    assert blocks.reset("One.\n\n") and not blocks.reset("")
    blocks.add("Again.")
    assert blocks.take_all() == "Again."
