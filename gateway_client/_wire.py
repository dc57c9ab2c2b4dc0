"""What a dialect is given, and what it fills in."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gateway_client._calls import CallAssembler
from gateway_client._reasoning import KeptReasoning

Json = dict[str, Any]
FinishReason = Literal["stop", "length", "tool_calls", "content_filter"]


@dataclass(frozen=True)
class Request:
    """A request, with messages and tools in OpenAI's form.

    For a dialect without tools or images, each message is only a role and a string.
    """

    model: str
    messages: list[Json]
    parameters: Json
    tools: list[Json]
    tool_choice: str
    """`auto`, `none`, `required` or a tool's name."""


class Usage(NamedTuple):
    input: int
    output: int
    cached: int = 0
    reasoning: int = 0


@dataclass
class Reply:
    """A reply so far."""

    text: list[str] = field(default_factory=list)
    """Pieces that have not been passed on yet."""
    calls: CallAssembler = field(default_factory=CallAssembler)
    reasoning: KeptReasoning = field(default_factory=KeptReasoning)
    usage: Usage | None = None
    finish_reason: FinishReason = "stop"
    model: str = ""
    error: object = None
    """A failure that the gateway reported under HTTP 200, in its own words."""
