"""How a server is reached and what it says, without the cost of importing the MCP library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

LONGEST_CALL = 3600
"""The most seconds that a server's calls may be given."""


@dataclass(frozen=True, repr=False)
class Program:
    """A server that runs as a child process and speaks over stdio."""

    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Remote:
    url: str
    transport: Literal["streamable_http", "sse"]
    headers: Mapping[str, str] = field(default_factory=dict)


Address = Program | Remote


@dataclass(frozen=True)
class Listing:
    """A tool as its server describes it."""

    name: str
    title: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Reply:
    text: str
    images: Sequence[Image] = ()
    failed: bool = False
    may_have_run: bool = False
    """Whether a call that failed could have taken effect all the same."""


class Unavailable(Exception):
    """A server cannot be used. The message gives the operator the cause and the fix."""

    def __init__(self, problem: str, output: str = "") -> None:
        super().__init__(problem)
        self.output = output
        """What the program last printed. It could hold anything, so it is never logged."""


class LinkLost(Exception):
    """The connection ended before the answer came."""
