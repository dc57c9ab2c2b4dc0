"""Handing the agent's files back to the thread, each once."""

import json
from functools import partial

import aiohttp

from agent.events import FileShared
from bot.slack.api import TRANSFER, SlackApi, SlackRefused, Unclear, persist
from bot.slack.inert import escape
from bot.slack.posts import Content, Posts

_TRIES = 3
"""Files go to another host than the API, so a firewall may block them and nothing else."""
_ALREADY_COMPLETED = "file_not_found"


async def share(slack: SlackApi, posts: Posts, file: FileShared) -> None:
    """Upload the file, or say in the thread why that failed."""
    if (part := f"file:{file.call_id}:{file.name}") in posts.ts:
        return
    try:
        await _upload(slack, posts, file)
        await posts.note_upload(part)
        return
    except SlackRefused as refusal:
        problem = f"Slack refused the file {file.name} ({refusal.code})."
    except Unclear:
        problem = f"I couldn't reach Slack's file server to upload {file.name}."
    await posts.ensure(part, Content(escape(problem)))


async def _upload(slack: SlackApi, posts: Posts, file: FileShared) -> None:
    # Slack takes no empty file.
    data = file.data or b"\n"
    size = {"filename": file.name, "length": len(data)}
    slot = await slack.call("files.getUploadURLExternal", size)
    await persist(partial(_send_bytes, slack, slot["upload_url"], data), _TRIES)
    place = {"channel_id": posts.channel, "thread_ts": posts.thread_ts}
    arguments = place | {"files": json.dumps([{"id": slot["file_id"]}])}
    method, check = "files.completeUploadExternal", posts.check_ownership
    complete = partial(slack.attempt, method, arguments, before=check)
    try:
        await persist(complete, tries=1)
    except Unclear:
        try:
            await persist(complete)
        except SlackRefused as refusal:
            if refusal.code != _ALREADY_COMPLETED:
                raise


async def _send_bytes(slack: SlackApi, url: str, data: bytes) -> None:
    try:
        async with slack.session.post(
            url, data=data, timeout=TRANSFER, proxy=slack.client.proxy
        ) as response:
            if response.status >= 500:
                raise Unclear
            if response.status != 200:
                raise SlackRefused(f"HTTP {response.status}")
    except (aiohttp.ClientError, TimeoutError):
        raise Unclear from None
