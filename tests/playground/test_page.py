"""The page, in front of a small Bolt app that echoes."""

from html.parser import HTMLParser

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect
from slack_bolt.async_app import AsyncApp

from bot.playground.page import markup, serve_page
from tests.playground.browser import open_page
from tests.playground.test_delivery import STOP, socket_to

NAMES = {"U1": "@Bobbin", "C1": "#general"}


@pytest.fixture
async def url(slack):
    async with serve_page(slack) as url:
        yield url


def echo_app(client):
    app = AsyncApp(client=client, signing_secret="unused")

    @app.event("app_mention")
    async def echo(event):
        blocks = [
            {"type": "markdown", "text": f"**Echo** {event['text']}"},
            {"type": "actions", "elements": [STOP]},
        ]
        place = {"channel": event["channel"], "thread_ts": event["ts"]}
        await client.chat_postMessage(**place, text="Echo", blocks=blocks)
        await client.assistant_threads_setStatus(
            channel_id=event["channel"], thread_ts=event["ts"], status="is thinking"
        )

    @app.event("message")
    async def ignore():
        pass

    @app.action("stop")
    async def stop(ack, respond):
        await ack()
        await respond("Stopped")

    @app.command("/bobbin")
    async def command(ack, command):
        await ack(f"You ran {command['text']}")

    return app


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_visitor_asks_clicks_attaches_and_deletes(slack, client, url):
    async with socket_to(slack, echo_app(client)), open_page(url) as page:
        channel, thread = page.get_by_role("main"), page.get_by_role("complementary")
        await expect(channel).to_contain_text("Replies are scripted")

        await page.get_by_role("button", name="What is 15 * 7?").click()
        await expect(thread).to_contain_text("Echo @Bobbin What is 15 * 7?")
        await expect(thread).to_contain_text("Bobbin is thinking")
        await thread.get_by_role("button", name="Stop").click()
        await expect(thread).to_contain_text("Stopped")

        notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"hello"}
        await thread.locator("[type=file]").set_input_files(notes)
        await thread.get_by_role("textbox").fill("<b>as typed</b>")
        await thread.get_by_role("button", name="Send").click()
        upload = thread.get_by_role("article").filter(has_text="<b>as typed</b>")
        async with page.expect_download() as download:
            await upload.get_by_role("link").click()
        assert (await (await download.value).path()).read_bytes() == b"hello"
        await upload.get_by_role("button", name="Delete").click()
        await expect(upload).to_have_count(0)

        await channel.get_by_role("textbox").fill("/bobbin help")
        await channel.get_by_role("textbox").press("Enter")
        await expect(channel).to_contain_text("You ran help")
        await page.get_by_label("You are").select_option("Bob")
        await expect(channel).not_to_contain_text("You ran help")


@pytest.mark.parametrize("headers", [{"Origin": "https://other.test"}, {"Host": "other.test"}])
async def test_other_sites_are_refused(url, headers):
    async with aiohttp.ClientSession(url) as http:
        assert (await http.get("/scene", headers={"Origin": url})).status == 200
        assert (await http.get("/scene", headers=headers)).status == 403
        assert (await http.post("/say", headers=headers)).status == 403


def test_typing_is_encoded_as_slack_encodes_it():
    typed = "@bobbin is 1 < 2 in #general? See https://a.test/?b&c=@Bobbin."
    encoded = "<@U1> is 1 &lt; 2 in <#C1>? See <https://a.test/?b&amp;c=@Bobbin>."
    assert markup.to_slack(typed, NAMES) == encoded


def test_mrkdwn_is_rendered():
    html = markup.mrkdwn("*See <https://a.test/_x_|this>* `_y_` 2 * 3 * 4", NAMES)
    link = '<a href="https://a.test/_x_">this</a>'
    assert html == f"<strong>See {link}</strong> <code>_y_</code> 2 * 3 * 4"


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "img", "iframe")
        for name, value in attributes:
            assert name in ("class", "href", "title", "start", "style")
            assert name != "href" or value.startswith(("https://", "mailto:")) or not value


FRAGMENTS = [
    *("<script>", "<img src=x onerror=y>", "&lt;iframe&gt;", "![a](https://a.test)", "<@U1>"),
    *("[a](javascript:b)", "<javascript:b|a>", '[a](https://a.test "', '")', "<https://a.test"),
    *'"*_`<>| \n',
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_no_text_becomes_a_script_or_an_image(text):
    Inert().feed(markup.markdown(text, NAMES))
    Inert().feed(markup.mrkdwn(text, NAMES))
