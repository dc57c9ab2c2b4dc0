"""LangGraph's Postgres checkpointer, fenced by ownership and pruned as it writes."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    empty_checkpoint,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.types.json import Jsonb
from pydantic import TypeAdapter

from agent.database import Database
from agent.state import Exchange, History, State, Update
from agent.turn import Ownership

_CHANNELS: dict[str, TypeAdapter[Any]] = {
    "history": TypeAdapter(History),
    "current": TypeAdapter(Exchange | None),
}
_CHECKPOINT_FORMAT = 4

_REPLACE = """
WITH old_checkpoints AS (
    DELETE FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id <> %(id)s
), old_blobs AS (
    DELETE FROM checkpoint_blobs
    WHERE thread_id = %(thread)s AND channel = ANY(%(channels)s::text[])
), new_blobs AS (
    INSERT INTO checkpoint_blobs (thread_id, channel, version, type, blob)
    SELECT %(thread)s, channel, version, 'json', blob
    FROM unnest(%(channels)s::text[], %(versions)s::text[], %(blobs)b::bytea[])
        AS changed (channel, version, blob)
)
INSERT INTO checkpoints (thread_id, checkpoint_id, checkpoint, metadata)
SELECT %(thread)s, %(id)s, %(checkpoint)s, %(metadata)s WHERE assert_owner(%(thread)s, %(owner)s)
ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
"""


class Checkpoints(AsyncPostgresSaver):
    """One conversation's latest checkpoint, for as long as one piece of work lasts.

    Each save is a single statement that checks ownership and drops what it replaces. So a paused
    process holds no lock, and no older copy of an erased message is left behind.
    """

    def __init__(self, database: Database, ownership: Ownership) -> None:
        super().__init__(database.pool)
        self._database = database
        self._owner = {"thread": ownership.conversation, "owner": ownership.number}
        self._latest: CheckpointTuple | None = None
        self.config: RunnableConfig = {"configurable": {"thread_id": ownership.conversation}}

    async def load(self) -> State:
        query = f"{self.SELECT_SQL} WHERE thread_id = %(thread)s"
        async with self._database.pool.connection() as connection:
            cursor = await connection.execute(query, self._owner, binary=True)
            row = await cursor.fetchone()
        self._latest = await self._load_checkpoint_tuple(row) if row else None
        return self.state

    @property
    def state(self) -> State:
        values = self._latest.checkpoint["channel_values"] if self._latest else {}
        return State(history=values.get("history", History()), current=values.get("current"))

    async def edit(self, update: Update) -> None:
        """Change the state between runs. The node that was to run next still is."""
        blank = empty_checkpoint()
        blank["v"] = _CHECKPOINT_FORMAT
        checkpoint = (self._latest.checkpoint if self._latest else blank).copy()
        known: dict[str, Any] = checkpoint["channel_versions"]
        versions = {channel: self.get_next_version(known.get(channel), None) for channel in update}
        checkpoint["id"] = blank["id"]
        checkpoint["channel_versions"] = known | versions
        checkpoint["channel_values"] = {**checkpoint["channel_values"], **update}
        step = self._latest.metadata["step"] if self._latest else -1
        await self.aput(self.config, checkpoint, {"source": "update", "step": step}, {**versions})

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Only the owner writes, so what it loaded or saved last is still the latest."""
        return self._latest

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        place = {**self.config["configurable"], "checkpoint_ns": ""}
        saved: RunnableConfig = {"configurable": {**place, "checkpoint_id": checkpoint["id"]}}
        # The input's checkpoint is followed at once, before any node runs, by one that holds it.
        if metadata["source"] != "input":
            await self._replace(checkpoint, metadata, new_versions)
            self._latest = CheckpointTuple(saved, checkpoint, metadata, None, [])
        return saved

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        """Keep nothing: a step has one task, so its checkpoint comes next and says the same.

        Progress within the tools step is in the ledger, from which its interrupt also follows.
        """

    async def _replace(
        self, checkpoint: Checkpoint, metadata: CheckpointMetadata, versions: ChannelVersions
    ) -> None:
        values = checkpoint["channel_values"]
        changed = [channel for channel in _CHANNELS if channel in versions]
        triggers = {name: value for name, value in values.items() if name not in _CHANNELS}
        parameters = {
            "id": checkpoint["id"],
            "checkpoint": Jsonb({**checkpoint, "channel_values": triggers}),
            "metadata": Jsonb(metadata),
            "channels": changed,
            "versions": [versions[channel] for channel in changed],
            "blobs": [_CHANNELS[c].dump_json(values[c], exclude_defaults=True) for c in changed],
        }
        await self._database.execute(_REPLACE, self._owner | parameters)

    def _load_blobs(self, blob_values: list[tuple[bytes, bytes, bytes]]) -> dict[str, Any]:
        named = ((channel.decode(), blob) for channel, _, blob in blob_values or ())
        return {channel: _CHANNELS[channel].validate_json(blob) for channel, blob in named}
