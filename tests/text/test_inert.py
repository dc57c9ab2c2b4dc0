import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.slack.inert import escape, fenced, inert_markdown, literal, notification_text
from tests.text.judge import code_blocks, quick, shown, tokens

PINGS = ["<!here>", "<!channel|all>", "<!group>", "<!subteam^S1>", "<@U1>", "@here", "_@Everyone_"]
PING = re.compile(r"<@U|<!(here|channel|group|subteam)|(?<![a-z0-9])@(here|everyone)\b", re.I)


def targets(markdown):
    return [link.attrs["href"] for link in tokens(markdown, "link_open")]


@pytest.mark.parametrize("ping", PINGS)
@pytest.mark.parametrize("setting", ["Hi {}!", "`{}`", "```\n{}\n```", "[{}](https://x.io)"])
def test_a_ping_is_broken_invisibly_wherever_it_stands(ping, setting):
    text = setting.format(ping)
    assert ping not in inert_markdown(text)
    assert inert_markdown(text).replace("\u200b", "") == text


@pytest.mark.parametrize(
    "text",
    [
        "<!DOCTYPE html> and <!-- this -->, a < b && c > d, tags <@ array",
        "@decorator, @channel_handler and ops@channel.io",
        "[a](https://x.io/@ada) <https://x.io> <mailto:a@x.io> [b][1]\n\n[1]: HTTP://x.io",
        "Call `handlers[name](event)` or `vec![1]`, with `x[0]: int` and `postgres://db`",
        '- Try:\n  ```html\n  <img src="a.png"> <xs:element> ![a](b.png)\n  [x]: y\n  ```',
        "Sources [1], [2]: both agree.",
    ],
)
def test_harmless_text_and_code_are_untouched(text):
    assert inert_markdown(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "[a](javascript:alert(1))",
        "[a](\n<data:text/html,x>)",
        "[a](java&#115;cript:x)",
        "[a](//x.io)",
        "[a](httpſ://x.io)",
        "<slack://open>",
        "[a]\n\n> - [a]:\n>   file:///etc",
        "x\r\r[a]: tel:1\r\r[a]",
        "[a `]: tel:1`\n\n[a `]",
        "| a | b |\n|-|-|\n| `x | [a](tel:1)` |",
        "<https://x.io/`> [a](tel:1) `",
        "`\ue0009\ue000` [a](tel:1)",
    ],
)
def test_only_web_and_mail_links_survive(text):
    assert any(not it.startswith("https://") for it in targets(text))
    assert all(it.startswith("https://") for it in targets(inert_markdown(text)))


@pytest.mark.parametrize("markup", ["ftp://x.io", "<img src", "<a\nhref", "<slack:open|Open>"])
def test_what_slack_might_link_by_itself_is_broken(markup):
    assert markup not in inert_markdown(f"See {markup}='x'>")


def test_an_address_that_looks_like_a_ping_still_opens():
    assert inert_markdown("https://x.io/@channel") == "https://x.io/%40channel"


def test_an_image_becomes_a_link():
    inert = inert_markdown("![chart](https://x.io/c.png)")
    assert (shown(inert), targets(inert)) == ("\u200bchart", ["https://x.io/c.png"])


scraps = [*"![]()<>`\\|:@ \n", "\n\n", "```", "    ", "> ", "\n-|-\n", "[a]", "[a]: ", "](", "here"]
tricks = st.lists(
    st.sampled_from(
        [*scraps, *PINGS, "tel:1", "https://x.io ", "[a](tel:1)", "![a](https://x.io)"]
    ),
    max_size=25,
).map("".join)


@quick
@given(tricks)
def test_any_text_becomes_inert_and_stays_the_same_after_that(text):
    inert = inert_markdown(text)
    assert not PING.search(inert)
    assert not tokens(inert, "image")
    assert all(target.startswith(("https://", "mailto:")) for target in targets(inert))
    assert inert_markdown(inert) == inert


def test_escape_uses_only_slacks_three_entities():
    assert escape('<!here> &lt; "x"') == '&lt;!here&gt; &amp;lt; "x"'


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Done\n\n**All** [tests](https://x.io)\npass `a<b`", "Done All tests pass a&lt;b"),
        ("@**here**", "@\u200bhere"),
        ("", "…"),
        ("---", "…"),
        ("word " * 999, "word " * 39 + "word…"),
    ],
)
def test_a_notification_is_short_plain_and_never_empty(markdown, expected):
    assert notification_text(markdown) == expected


@quick
@given(tricks)
def test_a_fence_holds_any_text_exactly(text):
    assert code_blocks(fenced(text, "c++`\n")) == [("c++", text + "\n")]


@quick
@given(st.lists(st.text("a1 *_`~[]()<>&#;!|\\-+=:.").map(str.strip).filter(bool), max_size=4))
def test_literal_text_shows_as_typed(lines):
    assert shown(literal("\n".join(lines))) == "\n".join(lines)


def test_literal_text_keeps_its_indent_and_pings_nobody():
    assert shown(literal("a\n    @here <@U1>")) == "a\n" + "\u00a0" * 4 + "@\u200bhere <\u200b@U1>"
