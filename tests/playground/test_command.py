"""`bobbin playground` as a newcomer meets it: the real process, in real Chromium."""

import asyncio
import os
import re
import sys

import pytest
from playwright.async_api import expect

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


async def test_the_first_question_streams_an_answer_with_its_context_block(playground_url):
    async with open_page(playground_url) as page:
        thread = page.get_by_role("complementary")
        await expect(page.get_by_text("Replies are scripted")).to_be_visible()

        await page.get_by_role("button", name="What is 15 * 7?").click()

        await expect(thread).to_contain_text("15 * 7 is 105.")
        await expect(thread).to_contain_text("or try another example.")
        await expect(thread.locator(".context").filter(has_text="15 * 7")).to_be_visible()
        await expect(thread.get_by_role("button", name="Stop")).to_have_count(0)

        # Only an answer this long is sure to be caught half written, however busy the machine.
        await page.get_by_role("button", name="A long answer").click()
        await expect(thread).to_contain_text("A tour of Markdown")
        await thread.get_by_role("button", name="Stop").click()
        await expect(thread.locator(".context").filter(has_text="Stopped")).to_be_visible()
