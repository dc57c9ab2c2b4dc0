"""Telling one person something in private."""

from contextlib import suppress

import aiohttp

from bot.slack.api import SlackApi, SlackRefused, Unclear, persist
from bot.slack.requests import Address


async def tell(slack: SlackApi, address: Address, text: str) -> None:
    """`text` is mrkdwn. A notice is not worth a duplicate, so an unclear one is not repeated."""
    arguments = {"channel": address.channel, "user": address.user, "text": text}

    async def attempt() -> None:
        with suppress(Unclear, SlackRefused):
            await slack.attempt("chat.postEphemeral", arguments | {"thread_ts": address.thread_ts})

    await persist(attempt)


async def respond(slack: SlackApi, response_url: str, text: str) -> None:
    """Answer a slash command, which works even where Bobbin can't post."""
    body = dict(text=text, replace_original=False, unfurl_links=False, unfurl_media=False)
    with suppress(aiohttp.ClientError, TimeoutError):
        async with slack.session.post(response_url, json=body, proxy=slack.client.proxy):
            pass
