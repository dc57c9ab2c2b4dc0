"""Finds a question that a later one has overtaken, because Slack has yet to deliver it again."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from bot.slack.api import NoRoom, Payload, SlackRefused, Unclear
from bot.slack.budget import Priority
from bot.slack.catch_up import LOOK_BACK
from bot.slack.intake import Intake
from bot.slack.requests import Address, Said, parse_message, time_of
from bot.slack.workspace import Workspace

_PATIENCE_SECONDS = 2
_TRIES = 3


@dataclass(frozen=True)
class Stragglers:
    workspace: Workspace

    async def come_first(self, conversation: str, question: Address) -> bool:
        """Take in what was said since the last question; true if some of it must be answered first.

        Events almost always tell the whole story, so this read is skipped under load.
        """
        opens_thread = question.reply_thread == question.ts
        if opens_thread or not question.ts:
            return False
        asked_at = time_of(question.ts)
        (known,) = await self.workspace.database.rows(
            "SELECT max(asked_at) AS previous, greatest(max(asked_at), %(asked_at)s - %(back)s,"
            "   (SELECT max(first_start) FROM slack_listening)) AS since"
            " FROM turns WHERE conversation = %(id)s AND kind = 'question'"
            " AND asked_at < %(asked_at)s",
            {"id": conversation, "asked_at": asked_at, "back": LOOK_BACK},
        )
        found = await self._read(question, f"{known['since'].timestamp():.6f}")
        # At first contact the whole thread is about to be read, so only questions matter here.
        missed = [
            said
            for said in sorted(found, key=lambda said: time_of(said.ts))
            if known["since"] < time_of(said.ts) < asked_at
            and (known["previous"] or said.is_addressed_to(self.workspace.slack.me))
        ]
        for said in missed:
            await Intake(self.workspace).receive(said)
        return bool(missed) and await self.workspace.inbox.has_queued(conversation, asked_at)

    async def _read(self, question: Address, oldest: str) -> list[Said]:
        found: list[Payload] = []
        with suppress(NoRoom, SlackRefused, TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                found = await self._one_page(question, oldest)
        parsed = (
            parse_message(message, question.channel, question.is_dm, question.is_shared)
            for message in found
        )
        return [said for said in parsed if said and not said.is_from(self.workspace.slack.me)]

    async def _one_page(self, question: Address, oldest: str) -> list[Payload]:
        method = "conversations.replies" if question.thread_ts else "conversations.history"
        arguments = {"channel": question.channel, "ts": question.thread_ts, "limit": 200}
        arguments |= {"oldest": oldest, "latest": question.ts}
        for _ in range(_TRIES):
            with suppress(Unclear):
                page = await self.workspace.slack.attempt(method, arguments, Priority.SPARE)
                return list(page["messages"])
        return []
