"""The values that the knowledge base takes and gives. Importing them is cheap."""

from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote

DEFAULT_COLLECTION = "default"

Progress = Callable[[str, int, int], None]
"""Receives a stage's name, how much of it is done, and its total."""


class KnowledgeError(Exception):
    """Nothing was changed. The message names the cause and the next step."""


@dataclass(frozen=True)
class Hit:
    document: int
    name: str
    base_url: str | None
    section: str
    text: str

    @property
    def title(self) -> str:
        return f"{self.name} › {self.section}" if self.section else self.name

    @property
    def url(self) -> str | None:
        return f"{self.base_url.rstrip('/')}/{quote(self.name)}" if self.base_url else None


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    channels: list[str] | None
    """The only channels that may read it; None for everyone."""


@dataclass(frozen=True)
class Listed:
    collection: str
    channels: list[str] | None
    name: str
    passages: int


@dataclass
class Report:
    collection: Collection
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Each file's path, with the reason."""
    also_open_in: list[str] = field(default_factory=list)
    """Collections that show everyone some of this limited collection's documents."""
    without_vectors: str | None = None
    """Why some passages can be found only by keyword for now, and what to do about it."""
