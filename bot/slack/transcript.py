"""Slack's messages as the agent's: names for ids, plain text for tokens, bytes for files."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agent.turn import Attachment, Message
from bot.slack.api import Payload, SlackApi
from bot.slack.decoding import decode, mentioned_users, without_mention
from bot.slack.directory import Directory
from bot.slack.downloads import download
from bot.slack.ids import Ids
from bot.slack.requests import Said

FILES_PER_TURN = 10


@dataclass(frozen=True)
class Transcriber:
    slack: SlackApi
    directory: Directory
    ids: Ids

    async def messages(self, said: Sequence[Said]) -> list[Message]:
        names, attachments = await asyncio.gather(self._names(said), self._attachments(said))
        return [
            Message(
                id=self.ids.message(each.channel, each.ts),
                text=decode(without_mention(each.words.text, self.slack.me.user), names),
                speaker=names.get(each.user or "") or each.name or each.user or "A bot",
                attachments=[attachments[file["id"]] for file in each.words.files],
                role=self._role(each),
                author=each.user or "",
            )
            for each in said
        ]

    async def _names(self, said: Sequence[Said]) -> dict[str, str]:
        latest_first = [
            user
            for each in reversed(said)
            for user in (None if each.name else each.user, *mentioned_users(each.words.text))
            if user and user != self.slack.me.user
        ]
        return await self.directory.names(latest_first) | {self.slack.me.user: "Bobbin"}

    async def _attachments(self, said: Sequence[Said]) -> dict[str, Attachment]:
        files = {file["id"]: file for each in said for file in each.words.files}
        latest = list(files)[-FILES_PER_TURN:]
        fetched = await asyncio.gather(*(download(self.slack, files[id]) for id in latest))
        left_out = {id: _left_out(file) for id, file in files.items()}
        return left_out | dict(zip(latest, fetched, strict=True))

    def _role(self, said: Said) -> Literal["person", "bot", "assistant"]:
        if said.is_from(self.slack.me):
            return "assistant"
        return "person" if said.user else "bot"


def _left_out(file: Payload) -> Attachment:
    problem = f"only the latest {FILES_PER_TURN} files are read at a time; attach it again"
    return Attachment(file.get("name") or "attachment", problem=problem)
