"""`bobbin playground` as a newcomer meets it: the real process, in real Chromium."""

import asyncio
import os
import re
import sys

import pytest
from playwright.async_api import expect

from bot.errors import BobbinError
from bot.playground.run import play
from tests.playground.browser import open_page


@pytest.fixture
async def playground_url(bobbin_home, tmp_path):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot", "playground", "--no-browser", "--port", "0"),
        cwd=tmp_path,
        env={**os.environ, "BOBBIN_HOME": str(bobbin_home)},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        async for line in process.stdout:
            if address := re.search(r"http://127\.0\.0\.1:\d+", line.decode()):
                yield address[0]
                break
        else:
            pytest.fail("The playground ended without giving its address.")
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()
    assert process.returncode == 0


async def test_a_first_visit(playground_url, bobbin_home, tmp_path, monkeypatch):
    async with open_page(playground_url) as page:
        await expect(page.get_by_text("Replies are scripted")).to_be_visible()
        thread = page.get_by_role("complementary")
        await a_question_gets_an_answer_with_its_context_block(page, thread)
        await a_figma_link_becomes_a_jira_ticket(page, thread)
        await a_long_answer_streams_and_stops(page, thread)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BOBBIN_HOME", str(bobbin_home))
    monkeypatch.setattr("bot.playground.run.configure_logs", lambda quiet: None)
    with pytest.raises(BobbinError, match="already running"):
        await play(port=0, browser=False)


async def say(pane, text):
    await pane.get_by_role("textbox").fill(text)
    await pane.get_by_role("textbox").press("Enter")


async def a_question_gets_an_answer_with_its_context_block(page, thread):
    await page.get_by_role("button", name="What is 15 * 7?").click()

    await expect(thread).to_contain_text("15 * 7 is 105.")
    await expect(thread).to_contain_text("or try another example.")
    await expect(thread.locator(".context").filter(has_text="15 * 7")).to_be_visible()
    await expect(thread.get_by_role("button", name="Stop")).to_have_count(0)


async def a_figma_link_becomes_a_jira_ticket(page, thread):
    link = "https://www.figma.com/design/Visitors0wn/Checkout?node-id=12-7"
    await page.get_by_role("navigation").get_by_role("button", name="design").click()
    await say(page.get_by_role("main"), f"@Bobbin {link}")
    await expect(thread).to_contain_text("I opened its own design instead")
    await expect(thread).to_contain_text("Start free trial (text)")

    await say(thread, "Create a Jira ticket about it")
    await expect(thread.locator("pre")).to_contain_text(link)
    await thread.get_by_role("button", name="Approve").click()
    await expect(thread).to_contain_text("I created DEMO-7.")


async def a_long_answer_streams_and_stops(page, thread):
    """Only an answer this long is sure to be caught half written, however busy the machine."""
    await page.get_by_role("navigation").get_by_role("button", name="alerts").click()
    await page.get_by_role("button", name="A long answer").click()
    await expect(thread).to_contain_text("A tour of Markdown")
    await thread.get_by_role("button", name="Stop").click()
    await expect(thread.locator(".context").filter(has_text="Stopped")).to_be_visible()
