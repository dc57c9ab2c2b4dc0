"""What was said in a thread apart from the questions to Bobbin, and how much has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from agent.database import Database
from bot.slack.api import SlackApi, SlackRefused, TryLater
from bot.slack.budget import Priority
from bot.slack.ids import Ids
from bot.slack.requests import Address, Said, parse_message, time_of

REPLIES_READ = 1000
"""The root and this many of the latest unread replies reach the agent."""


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

    async def is_one_to_one(self, conversation: str, user: str, ts: str) -> bool:
        """Whether, before `ts`, this person had asked Bobbin here and nobody else had spoken."""
        return bool(
            await self.database.value(
                "SELECT bool_and(person = %(user)s) AND bool_or(asked) FROM ("
                "   SELECT person, true AS asked FROM turns"
                "   WHERE conversation = %(conversation)s AND asked_at < %(time)s"
                "   UNION ALL SELECT person, false FROM slack_overheard"
                "   WHERE conversation = %(conversation)s AND ts < %(ts)s) AS speakers",
                dict(conversation=conversation, user=user, ts=Decimal(ts), time=time_of(ts)),
            )
        )

    async def unread(self, conversation: str, question: Address) -> list[Said]:
        """What was said before the question that the agent has not been told, oldest first."""
        if not (question.thread_ts and question.ts) or question.ts == question.thread_ts:
            return []
        (known,) = await self.database.rows(
            "SELECT max(ts) FILTER (WHERE read) AS last_read,"
            " min(ts) FILTER (WHERE NOT read) AS first_unread,"
            " EXISTS (SELECT FROM turns WHERE id = %(id)s AND conversation = %(id)s) AS ours"
            " FROM slack_overheard WHERE conversation = %(id)s AND ts < %(ts)s",
            {"id": conversation, "ts": Decimal(question.ts)},
        )
        is_known = known["ours"] or known["last_read"]
        must_read = known["first_unread"] or not is_known
        if not (must_read or question.is_mention):
            return []
        oldest = known["last_read"] and min(known["last_read"], known["first_unread"] or 10**12)
        messages = await self._fetch(question, oldest, may_wait=bool(must_read))
        unread = await self._not_yet_told(conversation, messages)
        if unread:
            await self.overhear(conversation, unread)
        return unread[:1] + unread[1:][-REPLIES_READ:]

    async def mark_read(self, conversation: str, before_ts: str) -> None:
        await self.database.execute(
            "UPDATE slack_overheard SET read = true"
            " WHERE conversation = %s AND ts < %s AND NOT read",
            [conversation, Decimal(before_ts)],
        )

    async def _fetch(self, question: Address, oldest: Decimal | None, may_wait: bool) -> list[Said]:
        """When events have told of nothing new, the read is a check that is skipped under load."""
        method = "conversations.replies"
        arguments = {"channel": question.channel, "ts": question.thread_ts, "inclusive": True}
        arguments |= {"oldest": oldest and str(oldest), "latest": question.ts}
        try:
            if may_wait:
                found = [message async for message in self.slack.messages(method, arguments)]
            else:
                found = (await self.slack.attempt(method, arguments, Priority.SPARE))["messages"]
        except (SlackRefused, TryLater):
            return []
        parsed = (parse_message(message, question.channel) for message in found)
        return [said for said in parsed if said and self._is_context(said, question)]

    def _is_context(self, said: Said, question: Address) -> bool:
        is_ours = said.bot == self.slack.me.bot
        is_earlier = Decimal(said.ts) < Decimal(question.ts or 0)
        return is_earlier and (not is_ours or said.ts == question.thread_ts)

    async def _not_yet_told(self, conversation: str, messages: list[Said]) -> list[Said]:
        if not messages:
            return []
        rows = await self.database.rows(
            "SELECT ts FROM unnest(%(ids)s::text[], %(times)s::text[]) AS said (id, ts)"
            " WHERE NOT EXISTS (SELECT FROM turns WHERE id = said.id"
            "   AND (erased OR conversation = %(conversation)s AND state <> 'ignored'))"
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
