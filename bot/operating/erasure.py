"""Erases one person, whether or not a Bobbin is running."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import httpx

from agent.agent import Agent
from agent.config import AgentConfig
from agent.database import Database
from agent.memory import Memory
from bot.background import running
from bot.operating.owning import Work, try_as_owner
from bot.turns.inbox import Inbox
from bot.turns.leases import WATCH_SECONDS, Lease, Leases
from gateway_client import GatewayChatModel

NOBODY = "erased"
"""Stands for the person in rows that must stay: a null would be taken for a bot."""

_IS_THEIRS = "(person = %(person)s OR address ->> 'user' = %(person)s)"

_FORGET_WORDS = f"""
WITH theirs AS (
    UPDATE turns SET content = NULL, erased = true, stop_requested = true WHERE {_IS_THEIRS}
    RETURNING id
)
UPDATE approvals SET request = NULL FROM theirs WHERE turn = theirs.id
"""

# Searching the saved histories also finds a message that no other table has a trace of.
_CONVERSATIONS = f"""
SELECT conversation, bool_or(is_dm) AS is_dm, array_remove(array_agg(turn), NULL) AS turns FROM (
    SELECT conversation, address ->> 'is_dm' = 'true', id FROM turns WHERE {_IS_THEIRS}
    UNION SELECT conversation, false, NULL FROM slack_overheard WHERE person = %(person)s
    UNION SELECT conversation, false, NULL FROM folded_exchanges WHERE author = %(person)s
    UNION SELECT thread_id, false, NULL FROM checkpoint_blobs
        WHERE position(convert_to('"' || %(person)s || '"', 'UTF8') IN blob) > 0
) AS traces (conversation, is_dm, turn)
WHERE conversation IS NOT NULL GROUP BY conversation
"""

_FORGET_ID = (
    # What was overheard stays marked as read, or the next mention would fetch it from Slack again.
    "UPDATE slack_overheard SET person = %(nobody)s, read = true WHERE person = %(person)s",
    "UPDATE approvals SET decided_by = %(nobody)s WHERE decided_by = %(person)s",
    "DELETE FROM feedback WHERE person = %(person)s",
    "DELETE FROM slack_fresh_starts WHERE person = %(person)s",
    "DELETE FROM procrastinate_jobs WHERE args ->> 'conversation' = %(notices)s"
    " AND status = 'todo'",
    "DELETE FROM turns WHERE conversation = %(notices)s",
    "DELETE FROM conversations WHERE id = %(notices)s",
    "UPDATE turns SET person = CASE WHEN person IS NOT NULL THEN %(nobody)s END,"
    " address = jsonb_set(address::jsonb, '{user}', to_jsonb(%(nobody)s::text), false)::json"
    f" WHERE erased AND {_IS_THEIRS}",
)


@dataclass(frozen=True)
class Erased:
    questions: int
    conversations: int


async def erase_person(database: Database, person: str) -> Erased:
    """Their id goes last, so running this again finishes an erasure that was cut short."""
    leases = Leases(database)
    async with _agent_without_gateway(database) as agent, running(leases.keep()):
        return await _Erasure(database, leases, agent, person).run()


@dataclass(frozen=True)
class _Erasure:
    database: Database
    leases: Leases
    agent: Agent
    person: str

    async def run(self) -> Erased:
        questions = await self._count("kind = 'question'")
        conversations = await self._sweep()
        # A slash command that was under way has become a question by now.
        while await self._count("true"):
            conversations |= await self._sweep()
        return Erased(questions, len(conversations))

    async def _sweep(self) -> set[str]:
        await self._stop_and_forget_words()
        found = await self.database.rows(_CONVERSATIONS, self._names)
        for each in found:
            work = self._delete if each["is_dm"] else partial(self._erase, each["turns"])
            await self._once_free(each["conversation"], work)
        await Memory(self.database).erase_author(self.person)
        for statement in _FORGET_ID:
            await self.database.execute(statement, self._names)
        return {each["conversation"] for each in found if not _is_helper(each["conversation"])}

    async def _stop_and_forget_words(self) -> None:
        await self.database.execute(_FORGET_WORDS, self._names)
        for waiting in await self.database.rows(
            f"SELECT id FROM turns WHERE state = 'waiting' AND {_IS_THEIRS}", self._names
        ):
            await Inbox(self.database).stop(waiting["id"])

    async def _once_free(self, conversation: str, work: Work) -> None:
        while not await try_as_owner(self.leases, conversation, work):  # noqa: ASYNC110
            await asyncio.sleep(WATCH_SECONDS)

    async def _delete(self, lease: Lease) -> None:
        await self.agent.delete_conversation(lease.ownership)

    async def _erase(self, turns: list[str], lease: Lease) -> None:
        said = await self.agent.messages_by(lease.ownership.conversation, self.person)
        await self.agent.erase(lease.ownership, [*turns, *said])

    async def _count(self, condition: str) -> int:
        query = f"SELECT count(*) FROM turns WHERE {condition} AND {_IS_THEIRS}"
        return int(await self.database.value(query, self._names))

    @property
    def _names(self) -> dict[str, str]:
        return {"person": self.person, "nobody": NOBODY, "notices": f"notices:{self.person}"}


def _is_helper(conversation: str) -> bool:
    """Notices and slash commands are queued in conversations that nobody would call one."""
    return conversation.startswith("notices:") or ":trigger:" in conversation


@asynccontextmanager
async def _agent_without_gateway(database: Database) -> AsyncIterator[Agent]:
    """It drops a summary that held erased words, and leaves the new one to the next turn."""
    model = GatewayChatModel(
        api_url="http://gateway.invalid", model="none", max_retries=0, transport=_Unplugged()
    )
    try:
        yield Agent(model, database, list, AgentConfig())
    finally:
        await model.aclose()


class _Unplugged(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        raise httpx.ConnectError("An erasure sends nothing to the gateway.")
