"""Turns a stored question into the agent's `Turn`, with what is new to it in the thread."""

import re
from collections.abc import Sequence

from agent.turn import Audience, Message, Ownership, Turn
from bot.slack.decoding import decode, without_mention
from bot.slack.directory import Person
from bot.slack.requests import Address, Said, Words
from bot.slack.transcript import Transcriber
from bot.slack.workspace import Workspace
from bot.turns.approvals import Approval

_NAMED_SPECIALIST = re.compile(r"as\s+(?:the\s+)?([\w-]+)[\s:,]+|([\w-]+):\s+", re.IGNORECASE)


class Briefing:
    def __init__(
        self, workspace: Workspace, ownership: Ownership, address: Address, words: Words
    ) -> None:
        self._workspace = workspace
        self._ownership = ownership
        self._address = address
        self._words = words
        self._audience = Audience(workspace.ids.memory(address), address.team_channel)
        self._has_read_thread = False

    async def turn(self, asker: Person, approvals: Sequence[Approval]) -> Turn:
        workspace, address = self._workspace, self._address
        unread = await workspace.threads.unread(self._ownership.conversation, address)
        transcriber = Transcriber(workspace.slack, workspace.directory, workspace.ids)
        *earlier, question = await transcriber.messages([*(unread or ()), self._said(asker.name)])
        self._has_read_thread = unread is not None
        return Turn(
            ownership=self._ownership,
            question=question,
            audience=self._audience,
            earlier=earlier,
            time_zone=asker.time_zone,
            specialist=self._words.specialist or self._named_specialist(question.text),
            checklist=self._words.checklist,
            decisions={
                known.request.id: known.decision == "approved"
                for known in approvals
                if known.decision in ("approved", "denied")
            },
        )

    def bare_turn(self, asker: Person) -> Turn:
        """The question's words alone, for a turn that ends before anything could be read."""
        workspace, address = self._workspace, self._address
        text = decode(without_mention(self._words.text, workspace.slack.me.user), {})
        message = workspace.ids.message(address.channel, address.ts)
        question = Message(message, text, speaker=asker.name, author=address.user)
        return Turn(self._ownership, question, self._audience)

    async def mark_told(self) -> None:
        """The agent has saved the turn, and with it what was read."""
        if self._has_read_thread:
            await self._workspace.threads.mark_read(self._ownership.conversation, self._address.ts)

    async def leave_for_later(self) -> None:
        """The agent never saw it, so it will be read like any other reply."""
        await self._workspace.threads.overhear(self._ownership.conversation, [self._said(None)])

    def _said(self, name: str | None) -> Said:
        address, words = self._address, self._words
        return Said(
            address.channel, address.ts, address.thread_ts, address.user, None, name, "", words
        )

    def _named_specialist(self, text: str) -> str | None:
        match = _NAMED_SPECIALIST.match(text)
        name = (match[1] or match[2]).casefold() if match else None
        names = self._workspace.config.specialist_names
        return next((known for known in names if known.casefold() == name), None)
