"""What was said in a thread apart from the questions to Bobbin, and how much has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import structlog

from agent.database import Database
from bot.slack.api import SlackApi, SlackRefused
from bot.slack.ids import Ids
from bot.slack.requests import Address, Said, parse_message, time_of

REPLIES_READ = 1000
"""The root and this many of the latest unread replies reach the agent."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Threads:
    database: Database
    slack: SlackApi
    ids: Ids

    async def overhear(self, conversation: str, messages: Sequence[Said]) -> None:
        """Note who spoke and when. Their words are read from Slack if they are ever needed."""
        await self.database.execute(
            "INSERT INTO slack_overheard (conversation, ts, person)"
            " SELECT id, ts, person FROM conversations, unnest(%s::numeric[], %s::text[])"
            " AS said (ts, person) WHERE id = %s ON CONFLICT DO NOTHING",
            [[said.ts for said in messages], [said.user for said in messages], conversation],
        )

    async def is_one_to_one(self, conversation: str, reply: Address) -> bool:
        """Whether, before this reply, its author had asked Bobbin here and nobody else spoken."""
        return bool(
            await self.database.value(
                "SELECT bool_and(person = %(user)s) AND bool_or(asked) FROM ("
                "   SELECT person, state <> 'declined' AS asked FROM turns"
                "   WHERE conversation = %(id)s AND kind = 'question' AND asked_at < %(time)s"
                "   UNION ALL SELECT person, false FROM slack_overheard"
                "   WHERE conversation = %(id)s AND ts < %(ts)s) AS speakers",
                dict(
                    id=conversation, user=reply.user, ts=Decimal(reply.ts), time=time_of(reply.ts)
                ),
            )
        )

    async def unread(self, conversation: str, question: Address) -> list[Said] | None:
        """What the agent has not been told, up to the question. None if Slack was not read."""
        if question.thread_ts in (None, question.ts):
            return None
        (known,) = await self.database.rows(
            "SELECT EXISTS (SELECT FROM turns WHERE conversation = %(id)s"
            "   AND kind = 'question' AND state = 'done') AS has_answered,"
            " (SELECT min(ts) FROM slack_overheard"
            "   WHERE conversation = %(id)s AND ts < %(ts)s AND NOT read) AS first_unread",
            {"id": conversation, "ts": Decimal(question.ts)},
        )
        oldest = known["first_unread"] if known["has_answered"] else Decimal(0)
        if oldest is None:
            return None
        try:
            messages = await self._fetch(question, oldest)
        except SlackRefused as refusal:
            log.warning("thread_unreadable", code=refusal.code)
            return None
        if unread := await self._not_yet_told(conversation, messages):
            await self.overhear(conversation, unread)
        return unread[:1] + unread[1:][-REPLIES_READ:]

    async def mark_read(self, conversation: str, before_ts: str) -> None:
        await self.database.execute(
            "UPDATE slack_overheard SET read = true"
            " WHERE conversation = %s AND ts < %s AND NOT read",
            [conversation, Decimal(before_ts)],
        )

    async def _fetch(self, question: Address, oldest: Decimal) -> list[Said]:
        arguments = {"channel": question.channel, "ts": question.thread_ts, "inclusive": True}
        arguments |= {"oldest": str(oldest), "latest": question.ts}
        found = self.slack.messages("conversations.replies", arguments)
        # The root can head every page.
        parsed = {each["ts"]: parse_message(each, question.channel) async for each in found}
        return [said for said in parsed.values() if said and self._is_context(said, question)]

    def _is_context(self, said: Said, question: Address) -> bool:
        is_ours = said.is_from(self.slack.me)
        is_earlier = Decimal(said.ts) < Decimal(question.ts)
        return is_earlier and (not is_ours or said.ts == question.thread_ts)

    async def _not_yet_told(self, conversation: str, messages: list[Said]) -> list[Said]:
        if not messages:
            return []
        rows = await self.database.rows(
            "SELECT ts FROM unnest(%(ids)s::text[], %(times)s::text[]) AS said (id, ts)"
            " WHERE NOT EXISTS (SELECT FROM turns WHERE id = said.id"
            "   AND (erased OR conversation = %(conversation)s"
            "     AND state NOT IN ('ignored', 'declined')))"
            " AND NOT EXISTS (SELECT FROM slack_overheard"
            "   WHERE conversation = %(conversation)s AND ts = said.ts::numeric AND read)",
            {
                "conversation": conversation,
                "ids": [self.ids.message(said.channel, said.ts) for said in messages],
                "times": [said.ts for said in messages],
            },
        )
        new = {row["ts"] for row in rows}
        return [said for said in messages if said.ts in new]
