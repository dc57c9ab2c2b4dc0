"""A conversation's own files. They live in Postgres, so that every replica has them."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from agent.database import Database, storable
from agent.turn import Ownership

_OWNED = "(SELECT assert_owner(%(conversation)s, %(number)s))"
_LATEST = """(
    SELECT max(version) FROM conversation_files
    WHERE conversation = %(conversation)s AND name = %(name)s
)"""
_EXCERPT = """
    SELECT version, name, image_type, characters,
        substr(text, %(offset)s::integer + 1, %(length)s::integer) AS text
    FROM conversation_files
"""


@dataclass(frozen=True)
class Excerpt:
    version: int
    name: str
    image_type: str | None
    characters: int | None
    """The length of the whole text. Like `text`, it is None until the file has been converted."""
    text: str | None


@dataclass(frozen=True)
class ConversationFiles:
    database: Database
    ownership: Ownership

    async def write(self, name: str, data: bytes, source: str) -> None:
        """Make `data` the file's latest version. `source` is the message that it came from."""
        await self._query(
            f"""
            WITH superseded AS (
                DELETE FROM conversation_files
                WHERE version = {_LATEST} AND source = %(source)s AND fingerprint IS NULL
            )
            INSERT INTO conversation_files (conversation, name, source, data)
            SELECT %(conversation)s, %(name)s, %(source)s, %(data)b WHERE {_OWNED}
            """,
            name=storable(name),
            source=source,
            data=data,
        )

    async def read(self, name: str) -> bytes | None:
        query = f"SELECT data FROM conversation_files WHERE version = {_LATEST}"
        rows = await self._query(query, name=storable(name))
        return rows[0]["data"] if rows else None

    async def image(self, name: str) -> bytes | None:
        """An attached image as it arrived, whatever was written over it since."""
        rows = await self._query(
            """SELECT data FROM conversation_files
            WHERE conversation = %(conversation)s AND name = %(name)s AND image_type IS NOT NULL""",
            name=name,
        )
        return rows[0]["data"] if rows else None

    async def erase(self, sources: Collection[str]) -> None:
        """Drop what these messages brought, and every later version, which may repeat it."""
        await self._query(
            f"""
            WITH erased AS (
                DELETE FROM conversation_files later USING conversation_files origin
                WHERE origin.conversation = %(conversation)s AND origin.source = ANY(%(sources)s)
                    AND (later.conversation, later.name) = (origin.conversation, origin.name)
                    AND later.version >= origin.version AND {_OWNED}
            )
            SELECT {_OWNED}
            """,
            sources=list(sources),
        )

    async def sizes(self) -> dict[str, int]:
        """Each file's name, with its size in bytes."""
        rows = await self._query(
            """
            SELECT DISTINCT ON (name) name, length(data) AS size FROM conversation_files
            WHERE conversation = %(conversation)s ORDER BY name, version DESC
            """
        )
        return {row["name"]: row["size"] for row in rows}

    async def excerpt(self, name: str, offset: int, length: int) -> Excerpt | None:
        query = f"{_EXCERPT} WHERE version = {_LATEST}"
        rows = await self._query(query, name=storable(name), offset=offset, length=length)
        return Excerpt(**rows[0]) if rows else None

    async def keep_text(self, version: int, text: str) -> None:
        await self._query(
            f"""UPDATE conversation_files SET text = %(text)b
            WHERE version = %(version)s AND {_OWNED}""",
            version=version,
            text=text,
        )

    async def attach(
        self,
        name: str,
        data: bytes,
        *,
        source: str,
        fingerprint: str,
        text: str | None = None,
        image_type: str | None = None,
    ) -> None:
        await self._query(
            f"""
            INSERT INTO conversation_files
                (conversation, name, source, fingerprint, data, text, image_type)
            SELECT %(conversation)s, %(name)s, %(source)s, %(fingerprint)s, %(data)b, %(text)b,
                %(image_type)s
            WHERE {_OWNED}
            ON CONFLICT DO NOTHING
            """,
            name=name,
            source=source,
            fingerprint=fingerprint,
            data=data,
            text=text,
            image_type=image_type,
        )

    async def attached(self, source: str, fingerprint: str, length: int) -> Excerpt | None:
        """The start of an attachment as it arrived, whatever was written over it since."""
        rows = await self._query(
            f"""{_EXCERPT} WHERE conversation = %(conversation)s
            AND source = %(source)s AND fingerprint = %(fingerprint)s""",
            source=source,
            fingerprint=fingerprint,
            offset=0,
            length=length,
        )
        return Excerpt(**rows[0]) if rows else None

    async def _query(self, query: str, **parameters: object) -> list[dict[str, Any]]:
        return await self.database.rows(query, asdict(self.ownership) | parameters)
