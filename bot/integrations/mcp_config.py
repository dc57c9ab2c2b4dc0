"""Reads the file that MCP_CONFIG names, in the form that other MCP clients use."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from agent.mcp.types import LONGEST_CALL

# Keys of other clients that are safe to pass over. Any other could be a misspelt `tools`.
_IGNORED = {"alwaysAllow", "autoApprove", "description", "name"}
_ADVICE = {
    "extra_forbidden": "unknown key. Use command, args, env, url, type, headers, tools, timeout "
    "or disabled",
    "less_than_equal": f"give it in seconds, at most {LONGEST_CALL}",
    "model_type": "must be an object, in braces",
}


class McpConfigError(ValueError):
    def __init__(self, path: Path, *problems: str) -> None:
        super().__init__("\n".join(f"MCP_CONFIG ({path}): {problem}" for problem in problems))


class ServerEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    type: (
        Literal["stdio", "sse", "http", "streamable-http", "streamable_http", "streamableHttp"]
        | None
    ) = Field(None, validation_alias=AliasChoices("type", "transport"))
    headers: dict[str, str] = {}
    tools: list[str] | None = None
    timeout: float = Field(60, gt=0, le=LONGEST_CALL)
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _drop_ignored(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if k not in _IGNORED and v is not None}

    @model_validator(mode="after")
    def _check_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f'type {self.type} needs "{"url" if self.command else "command"}"')
        return self


class _File(BaseModel):
    servers: dict[str, ServerEntry]


def read_mcp_config(path: Path) -> dict[str, ServerEntry]:
    """The servers that are not disabled, by name, with `${VAR}` still as written."""
    match _read_json(path):
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)}:
            try:
                entries = _File(servers=servers).servers
            except ValidationError as error:
                raise McpConfigError(path, *map(_describe, error.errors())) from None
            return {name: entry for name, entry in entries.items() if not entry.disabled}
    raise McpConfigError(path, 'the file must have the form {"mcpServers": {"name": {...}}}.')


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        problem = f"{error.strerror}. Give the path of a JSON file."
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: {_json_cause(error)}."
    except UnicodeDecodeError:
        problem = "the file is not UTF-8. Save it as UTF-8."
    except ValueError as error:
        problem = str(error)
    raise McpConfigError(path, problem)


def _json_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments. Remove this one"
    if re.match(r",\s*[]}]", before[-1:] + after):
        return "remove the comma before this bracket"
    return f"this is not valid JSON ({error.msg})"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key}" appears twice in one object. Rename or remove one.')
    return dict(pairs)


def _describe(problem: Any) -> str:
    cause = _ADVICE.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{'.'.join(map(str, problem['loc'][1:]))}: {cause}."
