import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.slack.decoding import (
    decode,
    mentioned_users,
    mentions_group,
    without_mention,
)
from bot.slack.inert import escape
from bot.slack.message_text import message_text
from tests.text.judge import quick


def node(kind, **fields):
    return {"type": kind, **fields}


def section(text):
    return node("section", text=node("mrkdwn", text=text))


def run(*elements):
    return node("rich_text_section", elements=list(elements))


def rich(*elements):
    return node("rich_text", elements=list(elements))


def words(text):
    return node("text", text=text)


@pytest.mark.parametrize(
    ("encoded", "expected"),
    [
        ("<@U1>, <@U1|old>, <@U2|bo>, <@U3>", "@Ada, @Ada, @bo, @U3"),
        ("<#C1|ops> <#C2|> <#C3>", "#ops #C2 #general"),
        ("<!here|@here> <!channel> <!subteam^S1|@oncall>", "@here @channel @oncall"),
        ("<https://x.io?a=1&amp;copy=2|the &lt;docs&gt;>", "the <docs> (https://x.io?a=1&copy=2)"),
        ("<https://x.io> <http://x.io|x.io>", "https://x.io x.io"),
        ("<mailto:a@x.io|a@x.io> <mailto:a@x.io|Ada>", "a@x.io Ada (a@x.io)"),
        ("<!date^0^{date} at {time}|Jan 1> <!date^60^{date}>", "Jan 1 1970-01-01 00:01 UTC"),
        ("&lt;@U1&gt; &amp;lt; a < b > c <nil>", "<@U1> &lt; a < b > c <nil>"),
    ],
)
def test_slacks_encoding_is_undone(encoded, expected):
    assert decode(encoded, {"U1": "Ada", "C3": "general"}) == expected


@quick
@given(st.lists(st.sampled_from([*"<>&|@!# ", "&amp;", "&lt;", "<@U1>", "date^"])).map("".join))
def test_typed_text_comes_back_as_typed_and_mentions_nobody(typed):
    assert decode(escape(typed) + "<@U1>", {"U1": "&amp;"}) == typed + "@&amp;"
    assert mentioned_users(escape(typed)) == []
    assert decode(typed + " end", {}).endswith(" end")


def test_mentions_are_found():
    assert mentioned_users("<@U2> <@W1|ada> <@U2> @U3") == ["U2", "W1"]
    assert all(map(mentions_group, ["<!here>", "<!everyone|all>", "<!subteam^S1|@ops>"]))
    assert not mentions_group("<@U1> @here <!date^1^{date}|then>")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" <@UB>, hello", "hello"),
        ("<@UB|bobbin>: <@UB> - hello", "hello"),
        ("<@UB> -5 * 3", "-5 * 3"),
        ("<@UB> .env is missing", ".env is missing"),
        ("<@UB> :wave:", ":wave:"),
        ("What is it, <@UB>?", "What is it?"),
        ("What is it? <@UB>", "What is it?"),
        ("<@UB>?", ""),
        ("Can <@UB> help <@U1>", "Can <@UB> help <@U1>"),
        ("<@UB>'s answer was wrong", "<@UB>'s answer was wrong"),
    ],
)
def test_a_mention_that_only_addresses_the_bot_is_dropped(text, expected):
    assert without_mention(text, "UB") == expected


def test_a_persons_rich_text_is_said_once_and_their_table_is_kept():
    pasted = node("table", rows=[[node("raw_text", text="a<"), None, node("raw_number", value=0)]])
    message = {"user": "U1", "text": "*Look*", "blocks": [rich(run(words("Look"))), pasted]}
    assert message_text(message) == "*Look*\na&lt; |  | 0"


@pytest.mark.parametrize(
    ("fallback", "expected"),
    [
        ("Disk full on db1", "*Disk full* on <https://x.io|db1>"),
        ("Disk fu…", "*Disk full* on <https://x.io|db1>"),
        ("Severity 1", "Severity 1\n*Disk full* on <https://x.io|db1>"),
    ],
)
def test_a_bots_text_is_kept_only_if_it_adds_something(fallback, expected):
    blocks = [section("*Disk full* on <https://x.io|db1>")]
    assert message_text({"bot_id": "B1", "text": fallback, "blocks": blocks}) == expected


def test_a_bots_text_that_says_more_than_its_blocks_stands_alone():
    message = {"bot_id": "B1", "text": "Disk full on db1", "blocks": [section("*Disk full*")]}
    assert message_text(message) == "Disk full on db1"


def test_every_kind_of_block_is_read():
    blocks = [
        node("header", text=node("plain_text", text="A <b>")),
        node("section", fields=[node("mrkdwn", text="*Env:* prod")]),
        node("divider"),
        node("context", elements=[node("image", alt_text="red"), node("mrkdwn", text="now")]),
        node("markdown", text="**Bold**"),
        node("actions", elements=[node("button", text=words("Runbook"), url="https://x.io")]),
        rich(
            run(node("user", user_id="U1"), words(" "), node("emoji", name="fire")),
            node("rich_text_list", style="ordered", offset=2, elements=[run(words("Restart"))]),
            node("rich_text_quote", elements=[node("link", url="https://y.io")]),
            node("rich_text_preformatted", elements=[words("df -h")]),
        ),
    ]
    assert decode(message_text({"blocks": blocks}), {"U1": "Ada"}) == (
        "A <b>\n*Env:* prod\n[image: red] now\n**Bold**\nRunbook (https://x.io)\n"
        "@Ada :fire:\n3. Restart\n> https://y.io\n```\ndf -h\n```"
    )


def test_attachments_are_read_and_link_previews_are_not():
    alert = {
        "fallback": "unused",
        "pretext": "Firing",
        "title": "CPU",
        "title_link": "https://x.io",
        "text": "High",
        "fields": [{"title": "Load", "value": 97}],
        "footer": "Monitor",
    }
    attachments = [
        alert,
        {"fallback": "unused", "blocks": [section("Nested")]},
        {"fallback": "Only this"},
        {"from_url": "https://news.io", "title": "A preview"},
        {"is_share": True, "from_url": "https://x.slack.com", "author_name": "Bo", "text": "Hi"},
    ]
    assert message_text({"attachments": attachments}) == (
        "Firing\n<https://x.io|CPU>\nHigh\nLoad: 97\nMonitor\nNested\nOnly this\n"
        "Forwarded from Bo:\nHi"
    )


def test_a_forwarded_alert_is_read_from_its_blocks():
    original = {"message": {"blocks": [section("Disk full")]}}
    shared = {"is_msg_unfurl": True, "text": "Alert", "message_blocks": [original]}
    assert message_text({"attachments": [shared]}) == "Forwarded:\nAlert\nDisk full"


kinds = ["section", "text", "table", "link", "date", "image", "user", "rich_text_list", "context"]
keys = ["type", "text", "elements", "rows", "fields", "style", "indent", "blocks", "title", "url"]
oddities = st.recursive(
    st.none() | st.integers() | st.sampled_from(kinds),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(
            lambda kind, fields: {"type": kind, **fields},
            st.sampled_from(kinds),
            st.dictionaries(st.sampled_from(keys), inner, max_size=3),
        )
    ),
    max_leaves=8,
)


@quick
@given(oddities)
def test_odd_fields_do_not_hide_the_rest(odd):
    message = {"text": odd, "blocks": [odd, section("Disk full")], "attachments": odd}
    assert "Disk full" in message_text(message)
