from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.mcp.figma_links import Place, find_place
from agent.tool import ToolError


@pytest.mark.parametrize(
    "link",
    [
        "https://www.figma.com/design/Abc123/Card?node-id=1-2&t=xyz-0",
        "https://www.figma.com/file/Abc123/Card?type=design&node-id=1%3A2",
        "https://www.figma.com/proto/Abc123/Card?starting-point-node-id=7-7&node-id=1-2",
        "https://www.figma.com/design/Main99/branch/Abc123/Card?node-id=1-2",
        "<https://www.figma.com/board/Abc123/Card?m=dev&amp;node-id=1-2|Card>",
        "see [the card](https://embed.figma.com/design/Abc123?node-id=1-2).",
        "https://www.figma.com/embed?url=" + quote("figma.com/file/Abc123/C?node-id=1%3A2", ""),
        "figma.com/slides/Abc123?node-id=1:2.",
        "design/Abc123/Card?node-id=1-2",
        " Abc123/Card?node-id=1-2 ",
    ],
)
def test_every_form_of_link_gives_its_file_and_node(link):
    assert find_place(link) == Place("Abc123", "1:2")


@pytest.mark.parametrize("node", ["3:4", "3-4", "3%3A4", "#3:4", "node-id=3-4"])
def test_a_given_node_wins_over_the_links(node):
    assert find_place("figma.com/design/Abc123?node-id=1-2", node) == Place("Abc123", "3:4")


def test_a_node_inside_an_instance_is_kept_whole():
    assert find_place("figma.com/design/A/B?node-id=I1-2%3B3-4").node_id == "I1:2;3:4"


@pytest.mark.parametrize(
    "given", [None, "", "Card Demo", "https://example.com/design/A", "figma.com/files/recent"]
)
def test_anything_else_is_refused(given):
    with pytest.raises(ToolError, match="link to a Figma file"):
        find_place(given)


@settings(derandomize=True, deadline=None)
@given(
    key=st.from_regex(r"[A-Za-z0-9]{22}", fullmatch=True),
    title=st.text(max_size=20),
    node=st.tuples(st.integers(0, 99_999), st.integers(0, 99_999)),
    separator=st.sampled_from(["-", ":", "%3A"]),
)
def test_a_title_never_changes_the_place(key, title, node, separator):
    link = (
        f"https://figma.com/design/{key}/{quote(title, '')}?node-id={node[0]}{separator}{node[1]}"
    )

    assert find_place(link) == Place(key, f"{node[0]}:{node[1]}")
