"""Decides what each message means for Bobbin, and stores that. It never calls Slack."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from bot.slack.decoding import mentioned_users, mentions_group, without_mention
from bot.slack.deletions import forget
from bot.slack.requests import Address, Deleted, Edited, Said, Words, time_of
from bot.slack.workspace import Workspace
from bot.turns.inbox import BACKLOG_LIMIT, NewTurn

LONGEST_MESSAGE = 32_000

TOO_LONG = (
    f"Sorry, that message is over my limit of {LONGEST_MESSAGE:,} characters. "
    "Attach the text as a file and ask again."
)
TOO_MANY = (
    f"Sorry, I already have {BACKLOG_LIMIT} of your messages to answer, so I'm skipping this one. "
    "Send it again once I have caught up."
)


@dataclass(frozen=True)
class Intake:
    """Everything here is safe to repeat, since Slack delivers an event at least once."""

    workspace: Workspace

    async def receive(self, event: Said | Edited | Deleted) -> None:
        match event:
            case Said() if not event.is_from(self.workspace.slack.me):
                await self._said(event)
            case Edited(said) if len(said.words.text) <= LONGEST_MESSAGE:
                turn = self.workspace.ids.message(said.channel, said.ts)
                await self.workspace.inbox.reword(turn, said.words.stored())
            case Deleted():
                await forget(self.workspace, event)

    async def ask(self, conversation: str, address: Address, words: Words) -> None:
        """Queue a question, or the notice that it is refused."""
        turn = NewTurn(
            id=self.workspace.ids.message(address.channel, address.ts),
            conversation=conversation,
            kind="question",
            asked_at=time_of(address.ts),
            address=asdict(address),
            content=words.stored(),
            person=address.user,
            channel=address.team_channel,
        )
        if len(words.text) > LONGEST_MESSAGE:
            await self.notify(turn.id, address, TOO_LONG)
        elif not await self.workspace.inbox.accept(turn):
            await self.notify(turn.id, address, TOO_MANY)

    async def notify(self, key: str, address: Address, text: str) -> None:
        """Queue a private notice. Each person's have a line of their own, behind nothing slow."""
        if address.thread_ts == address.ts:
            # Slack shows a private notice in a thread only once the thread has replies.
            address = replace(address, thread_ts=None)
        line = f"notices:{address.user}"
        notice = NewTurn(key, line, "notice", datetime.now(UTC), asdict(address), {"text": text})
        await self.workspace.inbox.accept(notice)

    async def _said(self, said: Said) -> None:
        me = self.workspace.slack.me
        is_direct = said.is_addressed_to(me)
        if not (is_direct or said.thread_ts):
            return
        conversation, address = await self._conversation(said), said.address(is_direct)
        is_stop = without_mention(said.typed, me.user).strip().rstrip(".!").casefold() == "stop"
        if address and is_stop:
            where = conversation if said.thread_ts else self.workspace.ids.channel(said.channel)
            await self.workspace.inbox.stop_all(where, address.user, time_of(said.ts))
        elif address and (is_direct or await self._follows_up(conversation, said, address)):
            await self.ask(conversation, address, said.words)
        elif said.thread_ts:
            await self._overhear(conversation, said)

    async def _conversation(self, said: Said) -> str:
        if said.thread_ts or not said.is_dm:
            return self.workspace.ids.thread(said.channel, said.thread_ts or said.ts)
        fresh_starts = await self.workspace.database.value(
            "SELECT number FROM slack_fresh_starts WHERE person = %s", [said.user]
        )
        return self.workspace.ids.dm(said.channel, fresh_starts or 0)

    async def _follows_up(self, conversation: str, said: Said, address: Address) -> bool:
        if mentioned_users(said.typed) or mentions_group(said.typed):
            return False
        return await self.workspace.threads.is_one_to_one(conversation, address)

    async def _overhear(self, conversation: str, said: Said) -> None:
        await self.workspace.threads.overhear(conversation, [said])
        if said.user:
            await self.workspace.approvals.withdraw(conversation, time_of(said.ts))
