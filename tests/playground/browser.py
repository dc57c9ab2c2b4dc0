from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.programs import chromium

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=30_000)


@asynccontextmanager
async def open_page(url):
    """The page in real Chromium. A script error fails the test."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium(), args=[LOOPBACK_ONLY])
        page = await browser.new_page(viewport={"width": 1280, "height": 720})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto(url)
        yield page
        await browser.close()
        assert errors == []
