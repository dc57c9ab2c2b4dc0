"""Decides what each message means for Bobbin, and stores that. It never calls Slack."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from bot.slack.decoding import mentioned_users, mentions_group, without_mention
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
            case Said() if event.bot != self.workspace.slack.me.bot:
                await self._said(event)
            case Edited(said) if len(said.words.text) <= LONGEST_MESSAGE:
                turn = self.workspace.ids.message(said.channel, said.ts)
                await self.workspace.inbox.reword(turn, said.words.stored())
            case Deleted():
                await self._deleted(event)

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
        line = f"notices:{address.user}"
        notice = NewTurn(key, line, "notice", datetime.now(UTC), asdict(address), {"text": text})
        await self.workspace.inbox.accept(notice)

    async def _said(self, said: Said) -> None:
        me = self.workspace.slack.me.user
        is_direct = said.is_dm or me in mentioned_users(said.typed)
        if not (is_direct or said.thread_ts):
            return
        conversation, address = await self._conversation(said), said.address(is_direct)
        is_stop = without_mention(said.typed, me).strip().rstrip(".!").casefold() == "stop"
        if address and is_stop:
            await self.workspace.inbox.stop_all(conversation, address.user, time_of(said.ts))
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

    async def _deleted(self, deleted: Deleted) -> None:
        workspace = self.workspace
        message = workspace.ids.message(deleted.channel, deleted.ts)
        asked_in = await workspace.inbox.erase(message)
        thread = workspace.ids.thread(deleted.channel, deleted.thread_ts or deleted.ts)
        for known in await workspace.database.rows(
            "SELECT id FROM conversations WHERE id IN (%s, %s)", [asked_in, thread]
        ):
            # Dated like the message, it runs before any question that was asked later.
            key, time = f"erase:{known['id']}:{deleted.ts}", time_of(deleted.ts)
            await workspace.inbox.accept(
                NewTurn(key, known["id"], "erasure", time, {"messages": [message]})
            )
        for answered in await workspace.database.rows(
            "SELECT turn FROM slack_posts JOIN turns ON id = turn"
            " WHERE ts = %s AND part = 'answer:0' AND address ->> 'channel' = %s",
            [deleted.ts, deleted.channel],
        ):
            await workspace.inbox.stop(answered["turn"])
