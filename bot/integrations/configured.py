"""Plans for the servers in MCP_CONFIG: variables filled in, paths resolved, secrets noted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from agent.mcp.server import ServerPlan
from agent.mcp.tools import server_tool
from agent.mcp.types import Address, Program, Remote
from bot.integrations.installs import network_variables
from bot.integrations.mcp_config import McpConfigError, ServerEntry, is_web_address, read_mcp_config

_VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[^{}]*?)(?::-(?P<default>[^{}]*))?\}")
_SECRET_NAME = re.compile(
    r"(?<!project_)(?<!space_)key|token|secret|pass|auth(?!or(?!i[sz]))|credential|cookie|(^|_)pat$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
SHORTEST_SECRET = 8
"""Hiding a shorter value, such as `true`, would garble results."""


def configured_plans(path: Path, environment: Mapping[str, str]) -> list[ServerPlan]:
    planners = [
        _Planner(name, entry, path.parent, environment)
        for name, entry in read_mcp_config(path).items()
    ]
    plans = [planner.plan() for planner in planners]
    problems = [f"{each.name}: {problem}" for each in planners for problem in each.problems]
    if problems:
        raise McpConfigError(path, *dict.fromkeys(problems))
    return plans


@dataclass(repr=False)
class _Planner:
    name: str
    entry: ServerEntry
    folder: Path
    environment: Mapping[str, str]
    problems: list[str] = field(default_factory=list)
    _secrets: set[str] = field(default_factory=set)

    def plan(self) -> ServerPlan:
        address = self._program() if self.entry.command else self._remote()

        async def locate() -> Address:
            return address

        allowed = None if self.entry.tools == ["*"] else self.entry.tools
        secrets = {secret for secret in self._secrets if len(secret) >= SHORTEST_SECRET}
        return ServerPlan(self.name, locate, server_tool, allowed, secrets, self.entry.timeout)

    def _program(self) -> Program:
        command, *args = (self._path(self._fill(w)) for w in [self.entry.command, *self.entry.args])
        command = str(self.folder / command) if "/" in command else command
        own = self._fill_values(self.entry.env)
        return Program([command, *args], network_variables(self.environment) | own)

    def _remote(self) -> Remote:
        url = self._fill(self.entry.url)
        headers = {k: v.strip() for k, v in self._fill_values(self.entry.headers).items()}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                self.problems.append(
                    f"header {name} has a stray or non-ASCII character. Retype it."
                )
        if not is_web_address(url):
            self.problems = self.problems or ["url must start with https:// or http://."]
            return Remote(url, "streamable_http")
        parts = urlsplit(url)
        for name, value in parse_qsl(parts.query):
            self._note(name, value)
        is_sse = (self.entry.type or parts.path.rstrip("/").rpartition("/")[2]) == "sse"
        return Remote(url, "sse" if is_sse else "streamable_http", headers)

    def _path(self, word: str) -> str:
        """A server starts in an empty folder, so `./` means the folder of the file."""
        if word == "." or word.startswith(("./", "../", "~/")):
            return str(self.folder / Path(word).expanduser())
        return word

    def _fill_values(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: self._note(name, self._fill(value)) for name, value in values.items()}

    def _fill(self, text: str) -> str:
        return self._note("", _VARIABLE.sub(self._value, text))

    def _value(self, variable: re.Match[str]) -> str:
        name = variable["name"]
        value = self.environment.get(name) or variable["default"]
        if value is None:
            self.problems.append(f"${{{name}}} is not set. Set it in the environment or in .env.")
        return self._note(name, value or "")

    def _note(self, name: str, value: str) -> str:
        self._secrets.update(_URL_PASSWORD.findall(value))
        if _SECRET_NAME.search(name):
            self._secrets.add(value.strip().removeprefix("Bearer "))
        return value
