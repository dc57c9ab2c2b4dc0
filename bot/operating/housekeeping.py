"""Clears away spent rows and, if the operator has set a retention, idle conversations."""

from dataclasses import dataclass
from datetime import timedelta

import structlog

from agent.agent import Agent
from agent.database import Database
from bot.operating.owning import try_as_owner
from bot.settings import Settings
from bot.turns.leases import Lease, Leases

SPENT_AFTER = timedelta(days=7)
"""Far longer than Slack goes on retrying, or a catch-up looks back."""

# The API and the terminal can run a turn without waking its conversation, so turns count too.
_IS_IDLE = """
active_at < now() - %(age)s AND wanted <= served AND NOT EXISTS (
    SELECT FROM turns WHERE conversation = conversations.id
    AND (state IN ('queued', 'running', 'waiting') OR asked_at >= now() - %(age)s))
"""
_IS_FREE = "coalesce(lease_until < now(), true)"

_SPENT = {
    "turns": """
        kind IN ('notice', 'opening', 'memory', 'erasure', 'key')
        AND state NOT IN ('queued', 'running') AND asked_at < now() - %(age)s""",
    "conversations": f"""
        (id LIKE 'notices:%%' OR id LIKE 'slack:%%:trigger:%%') AND {_IS_FREE} AND {_IS_IDLE}""",
    # Retry edits a failed turn's messages, and an answer's row lets its deletion be recognised.
    "slack_posts": """
        EXISTS (SELECT FROM turns WHERE id = turn AND asked_at < now() - %(age)s AND (
            conversation IS NULL OR part NOT LIKE 'answer:%%'
            AND state IN ('done', 'stopped', 'declined', 'ignored')))""",
    "slack_calls": "counts_until < now()",
}

# If another replica has just deleted the row, taking the lease has made a blank one.
_FORGET_WORDS_IF_IDLE = f"""
WITH idle AS (
    SELECT id FROM conversations WHERE id = %(conversation)s AND ownership = %(number)s
    AND ({_IS_IDLE} OR ownership = 1 AND wanted = 0) FOR SHARE
), its_turns AS (
    UPDATE turns SET content = NULL FROM idle WHERE conversation = idle.id RETURNING turns.id
), its_approvals AS (
    UPDATE approvals SET request = NULL FROM its_turns WHERE turn = its_turns.id
), its_bystanders AS (
    DELETE FROM slack_overheard USING idle WHERE conversation = idle.id
)
SELECT true FROM idle
"""
_DELETE_UNLESS_WANTED = """
DELETE FROM conversations WHERE id = %(conversation)s AND ownership = %(number)s
AND wanted <= served
"""

log = structlog.get_logger()


@dataclass(frozen=True)
class Housekeeping:
    database: Database
    leases: Leases
    agent: Agent
    settings: Settings

    async def run_once(self) -> None:
        """Any number of replicas may run this at once."""
        for table, is_spent in _SPENT.items():
            # Skipping locked rows means never waiting for, or deadlocking with, anyone.
            await self.database.execute(
                f"DELETE FROM {table} WHERE ctid = ANY(ARRAY("
                f"   SELECT ctid FROM {table} WHERE {is_spent} FOR UPDATE SKIP LOCKED))",
                {"age": SPENT_AFTER},
            )
        if self.settings.bobbin_retention_days:
            await self._expire_idle(timedelta(days=self.settings.bobbin_retention_days))

    async def _expire_idle(self, age: timedelta) -> None:
        # Each replica gets another order, so that they share the work.
        for idle in await self.database.rows(
            f"SELECT id FROM conversations WHERE {_IS_FREE} AND {_IS_IDLE} ORDER BY random()",
            {"age": age},
        ):
            await try_as_owner(self.leases, idle["id"], lambda lease: self._expire(lease, age))

    async def _expire(self, lease: Lease, age: timedelta) -> None:
        """The conversation's row goes last, so that the next run finishes an interrupted one."""
        owner = vars(lease.ownership)
        if await self.database.value(_FORGET_WORDS_IF_IDLE, owner | {"age": age}):
            await self.agent.delete_conversation(lease.ownership)
            self.leases.forget(lease)
            await self.database.execute(_DELETE_UNLESS_WANTED, owner)
            log.info("conversation_expired", conversation=lease.ownership.conversation)
