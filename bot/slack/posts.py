"""The messages that one turn has in Slack. Each is posted once, however often the turn runs."""

from contextlib import suppress
from dataclasses import dataclass, field

from agent.database import Database
from bot.slack.api import NoRoom, Payload, SlackApi, SlackRefused, persist
from bot.slack.budget import EDIT, POST, Priority
from bot.turns.runs import Run

_EVENT_TYPE = "bobbin_reply"
_ROOT_DELETED = "thread_not_found"
_CLOCK_SKEW_SECONDS = 60
_UPLOADED = "uploaded"


@dataclass(frozen=True)
class Content:
    """One Slack message. Without blocks, `text` is what shows."""

    text: str
    blocks: list[Payload] = field(default_factory=list)


class Posts:
    """Each message has a name within its turn, its part, such as `answer:0`.

    The methods make one attempt, and raise what `SlackApi.attempt` raises.
    """

    def __init__(
        self, slack: SlackApi, database: Database, run: Run, channel: str, thread_ts: str | None
    ) -> None:
        self._slack = slack
        self._database = database
        self._run = run
        self._owner = vars(run.lease.ownership) | {"turn": run.id}
        self.channel = channel
        self.thread_ts = thread_ts
        self.ts: dict[str, str] = {}
        self._unclear: set[str] = set()
        self._may_be_doubled = False

    async def recall(self) -> None:
        """Learn what earlier runs of the turn posted."""
        if self._run.number == 1:
            return
        rows = await self._database.rows(
            "SELECT part, ts FROM slack_posts WHERE turn = %s", [self._run.id]
        )
        self.ts = {row["part"]: row["ts"] for row in rows if row["ts"]}
        self._unclear = {row["part"] for row in rows if not row["ts"]}
        await self.settle()

    async def settle(self) -> None:
        """Look in Slack for the posts whose outcome is unclear, so that none is repeated."""
        if not self._unclear:
            return
        for part, message in await self._in_slack():
            if part in self._unclear:
                await self._keep(part, message)
        self._may_be_doubled |= bool(self._unclear)
        self._unclear.clear()

    async def remove_doubles(self) -> None:
        """A post that was not found may have landed after all, later than its repeat."""
        if self._may_be_doubled:
            for _, message in await self._in_slack():
                if message["ts"] not in self.ts.values():
                    await self._delete(message["ts"])

    async def post(self, part: str, content: Content, priority: Priority) -> None:
        """Call `settle` first, and post only a part that has no ts."""
        arguments = {
            "channel": self.channel,
            "thread_ts": self.thread_ts,
            "text": content.text,
            "blocks": content.blocks or None,
            "unfurl_links": False,
            "unfurl_media": False,
            "metadata": {
                "event_type": _EVENT_TYPE,
                "event_payload": {"turn": self._run.id, "part": part},
            },
        }
        try:
            answer = await self._slack.attempt(
                POST, arguments, priority, before=lambda: self._announce(part)
            )
        except (NoRoom, SlackRefused):
            self._unclear.discard(part)
            raise
        await self._keep(part, answer["message"] | {"ts": answer["ts"]})

    async def ensure(self, part: str, content: Content) -> str:
        """Post a message that never changes, trying until it is there; give its ts."""

        async def attempt() -> None:
            await self.settle()
            if part not in self.ts:
                await self.post(part, content, Priority.ESSENTIAL)

        await persist(attempt)
        return self.ts[part]

    async def edit(
        self, part: str, content: Content, priority: Priority, reservation: str | None = None
    ) -> None:
        arguments = {"channel": self.channel, "ts": self.ts[part], **vars(content)}
        await self._slack.attempt(
            EDIT, arguments, priority, reservation=reservation, before=self.check_ownership
        )

    async def delete(self, part: str) -> None:
        if (ts := self.ts[part]) != _UPLOADED:
            # With its ts off the record, the news of this deletion is not taken for a person's.
            await self._record(part, None)
            await self._delete(ts)
        await self._forget(part)

    async def note_upload(self, part: str) -> None:
        await self._record(part, _UPLOADED)

    async def make_way(self, part: str) -> None:
        """Let the part be posted anew. Forgotten first, its deletion won't stop the turn."""
        ts = self.ts[part]
        await self._forget(part)
        await self._delete(ts)

    async def _forget(self, part: str) -> None:
        await self._database.execute(
            "DELETE FROM slack_posts WHERE turn = %(turn)s AND part = %(part)s"
            " AND assert_owner(%(conversation)s, %(number)s)",
            self._owner | {"part": part},
        )
        del self.ts[part]

    async def _record(self, part: str, ts: str | None) -> None:
        await self._database.execute(
            "INSERT INTO slack_posts SELECT %(turn)s, %(part)s, %(ts)s"
            " WHERE assert_owner(%(conversation)s, %(number)s)"
            " ON CONFLICT (turn, part) DO UPDATE SET ts = excluded.ts",
            self._owner | {"part": part, "ts": ts},
        )
        if ts:
            self.ts[part] = ts

    async def _announce(self, part: str) -> None:
        await self._record(part, None)
        self._unclear.add(part)
        await self.check_ownership()

    async def _keep(self, part: str, message: Payload) -> None:
        # Slack puts a reply to a deleted root at channel level, and reports no error.
        if self.thread_ts and not message.get("thread_ts"):
            await self._delete(message["ts"])
            self._unclear.discard(part)
            raise SlackRefused(_ROOT_DELETED)
        await self._record(part, message["ts"])
        self._unclear.discard(part)

    async def _delete(self, ts: str) -> None:
        arguments = {"channel": self.channel, "ts": ts}
        with suppress(SlackRefused):
            await persist(
                lambda: self._slack.attempt("chat.delete", arguments, before=self.check_ownership)
            )

    async def _in_slack(self) -> list[tuple[str, Payload]]:
        """The turn's messages as Slack has them, each with its part."""
        tagged = (
            ((message.get("metadata") or {}).get("event_payload") or {}, message)
            for message in await self._recent_messages()
            if message.get("bot_id") == self._slack.me.bot
        )
        return [(tag["part"], each) for tag, each in tagged if tag.get("turn") == self._run.id]

    async def _recent_messages(self) -> list[Payload]:
        """The thread; and the channel, where a post lands if there is no thread or no root."""
        found: list[Payload] = []
        if self.thread_ts:
            try:
                found = await self._read("conversations.replies", ts=self.thread_ts)
                if not any(message.get("subtype") == "tombstone" for message in found):
                    return found
            except SlackRefused as refusal:
                if refusal.code != _ROOT_DELETED:
                    raise
        return found + await self._read("conversations.history")

    async def _read(self, method: str, **arguments: object) -> list[Payload]:
        since = int(self._run.asked_at.timestamp()) - _CLOCK_SKEW_SECONDS
        arguments |= {"channel": self.channel, "oldest": since, "include_all_metadata": True}
        return [message async for message in self._slack.messages(method, arguments)]

    async def check_ownership(self) -> None:
        self._run.lease.check()
