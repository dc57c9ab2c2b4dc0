"""Fetching people's attachments from Slack."""

from urllib.parse import urlsplit

import aiohttp

from agent.database import storable
from agent.files.attachments import SIZE_LIMIT
from agent.turn import Attachment
from bot.slack.api import TRANSFER, Payload, SlackApi, SlackRefused

_TOO_LARGE = f"it is larger than {SIZE_LIMIT // 10**6} MB"
_SIGN_IN = "Slack sent its sign-in page instead; the app may lack the files:read scope"


class _Unavailable(Exception):
    pass


async def download(slack: SlackApi, file: Payload) -> Attachment:
    """The file's bytes, or the reason why they can't be had."""
    problem, data = "", b""
    try:
        if file.get("file_access") == "check_file_info":
            file = (await slack.call("files.info", {"file": file["id"]}))["file"]
        data = await _fetch(slack, file)
    except _Unavailable as error:
        problem = str(error)
    except SlackRefused as refusal:
        problem = f"Slack refused it ({refusal.code})"
    except (aiohttp.ClientError, TimeoutError):
        problem = "the download from Slack failed"
    return Attachment(storable(file.get("name") or "attachment"), data, problem)


async def _fetch(slack: SlackApi, file: Payload) -> bytes:
    url = file.get("url_private_download") or ""
    if file.get("mode") == "external" or not _is_slacks(url, slack.client.base_url):
        raise _Unavailable("it is not stored in Slack")
    if (file.get("size") or 0) > SIZE_LIMIT:
        raise _Unavailable(_TOO_LARGE)
    async with slack.session.get(
        url,
        headers={"Authorization": f"Bearer {slack.client.token}"},
        allow_redirects=False,
        timeout=TRANSFER,
        proxy=slack.client.proxy,
    ) as response:
        response.raise_for_status()
        data = await _read_within_limit(response)
        # A web page that was really attached has the size that Slack announced.
        is_other_page = response.content_type == "text/html" and len(data) != file.get("size")
        if response.status != 200 or is_other_page:
            raise _Unavailable(_SIGN_IN)
    return data


async def _read_within_limit(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > SIZE_LIMIT:
            raise _Unavailable(_TOO_LARGE)
    return bytes(data)


def _is_slacks(url: str, api_url: str) -> bool:
    """The token goes only to the API's own origin and to Slack's file servers."""
    origin = urlsplit(url)[:2]
    return origin in (
        urlsplit(api_url)[:2],
        ("https", "files.slack.com"),
        ("https", "files.slack-gov.com"),
    )
