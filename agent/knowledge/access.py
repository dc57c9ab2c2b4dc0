"""Who may read which collection. Every query that reads documents starts from here."""

from dataclasses import asdict, dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Reader:
    channel: str | None = None
    """The Slack channel that will see the answer. None sees only collections without a limit."""
    collection: str | None = None
    """Narrows the reader to one collection."""
    is_operator: bool = False
    """The command line holds the database's address, so it sees everything."""

    COLLECTIONS: ClassVar[str] = """
        SELECT * FROM knowledge_collections
        WHERE (channels IS NULL OR %(channel)s::text = ANY(channels) OR %(is_operator)s)
            AND name = coalesce(%(collection)s::text, name)
    """

    def asking(self, **parameters: object) -> dict[str, object]:
        """The parameters of a query that includes `COLLECTIONS`."""
        return asdict(self) | parameters
