"""What a tool is, and the decorator that makes one from a function."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError, create_model

from agent.database import Database
from agent.events import ChecklistItem, TokensUsed
from agent.turn import Turn

Arguments = dict[str, Any]

RESULT_CAP = 12_000
"""Characters of a result that reach the prompt. A longer one is kept as a conversation file."""


class ToolError(Exception):
    """The call failed and changed nothing. The message goes to the model: keep secrets out."""


class OutcomeUnknown(ToolError):
    """The connection was lost after the request left, so a write may have taken effect."""


@dataclass(frozen=True)
class Source:
    """Something that an answer may cite. The agent numbers it and shows it to the model."""

    title: str
    text: str
    url: str | None = None


@dataclass(frozen=True)
class ToolResult:
    text: str = ""
    sources: Sequence[Source] = ()
    shared_files: Sequence[str] = ()
    """Names of conversation files to hand to the people in the conversation."""
    label: str | None = None
    """Replaces the tool's `done` label, for a subject that only the result reveals."""
    checklist: tuple[ChecklistItem, ...] | None = None
    """Replaces the turn's checklist."""
    specialist: str | None = None
    """Who takes the turn over."""
    usage: TokensUsed | None = None
    """What the tool's own calls of the model cost."""


@dataclass(frozen=True)
class ToolContext:
    turn: Turn
    database: Database
    known_urls: frozenset[str] = frozenset()
    """Addresses that a person or a search result gave in this conversation."""
    has_read_outside: bool = False
    """Whether this turn has read text that could carry planted instructions."""
    checklist: tuple[ChecklistItem, ...] = ()


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    run: Callable[[Arguments, ToolContext], Awaitable[ToolResult]]
    doing: Callable[[Arguments], str]
    """The label of a running call. Like the next two, it gets arguments that nobody has checked."""
    done: Callable[[Arguments], str]
    needs_approval: Callable[[Arguments, ToolContext], bool]
    """Whether this call changes something outside the conversation."""
    group: str = ""
    """Lets `bobbin.toml` name several tools at once: `files`, `web` or an MCP server's name."""
    reads_outside: bool = False
    timeout: float = 60


ToolFunction = Callable[..., Awaitable[str | ToolResult]]


def tool(
    *,
    doing: str,
    done: str,
    needs_approval: bool | Callable[[Arguments, ToolContext], bool] = False,
    group: str = "",
    reads_outside: bool = False,
    timeout: float = 60,
) -> Callable[[ToolFunction], Tool]:
    """Make a tool from an async function, its docstring and its annotated parameters.

    `doing` and `done` are labels with `{parameter}` in them. A parameter named `context` receives
    the `ToolContext`.
    """

    def decorate(function: ToolFunction) -> Tool:
        if not inspect.iscoroutinefunction(function):
            raise TypeError(f"{function.__name__} must be an `async def`")
        signature = inspect.signature(function).parameters
        schema = _schema(function)

        async def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            try:
                # An invented argument, such as `append`, would otherwise seem to have been obeyed.
                values = dict(schema.model_validate(arguments, extra="forbid"))
            except ValidationError as error:
                raise ToolError(_name_problems(error)) from error
            if "context" in signature:
                values["context"] = context
            result = await function(**values)
            return result if isinstance(result, ToolResult) else ToolResult(str(result))

        return Tool(
            name=function.__name__,
            description=inspect.getdoc(function) or "",
            parameters=schema.model_json_schema(),
            run=run,
            doing=label(doing),
            done=label(done),
            needs_approval=(
                needs_approval if callable(needs_approval) else lambda *_: bool(needs_approval)
            ),
            group=group,
            reads_outside=reads_outside,
            timeout=timeout,
        )

    return decorate


def label(template: str) -> Callable[[Arguments], str]:
    """Fill `{parameter}` from a call's arguments, leaving out any that the model did not give."""
    return lambda arguments: template.format_map(_Blanks(arguments)).strip()


class _Blanks(dict[str, Any]):
    def __missing__(self, key: str) -> str:
        return ""


def _schema(function: ToolFunction) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, given in inspect.signature(function).parameters.items():
        if name == "context":
            continue
        if name not in hints:
            raise TypeError(f"{function.__name__} needs a type for {name}, such as `{name}: str`")
        fields[name] = hints[name], ... if given.default is given.empty else given.default
    return create_model(function.__name__, **fields)


def _name_problems(error: ValidationError) -> str:
    problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return f"Invalid arguments. {'; '.join(problems)}"
