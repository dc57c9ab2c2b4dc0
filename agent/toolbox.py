"""Which tools exist, and which of them a turn may use."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import psycopg
import structlog

from agent.config import AgentConfig, Policy, is_workspace
from agent.state import Exchange
from agent.tool import Arguments, OutcomeUnknown, Tool, ToolContext, ToolResult
from agent.tools.checklist import complete_checklist_item, set_checklist
from agent.tools.hand_off import hand_off_tool
from agent.tools.memory import forget, remember

MAX_TOOLS = 128
"""OpenAI refuses a request with more."""

_STRICTEST_FIRST: tuple[Policy, ...] = ("block", "ask", "allow")

log = structlog.get_logger()


class ToolFileError(ValueError):
    """A file named in `tools.files` can't be used."""


class Toolbox:
    def __init__(self, outside: Callable[[], Sequence[Tool]], config: AgentConfig) -> None:
        self._outside = outside
        self._config = config
        hand_off = hand_off_tool(config.all_specialists)
        self._built_in = [remember, forget, set_checklist, complete_checklist_item, hand_off]
        self._team = {each.name: each for path in config.tools.files for each in load_tools(path)}

    def usable(self, exchange: Exchange, channel: str | None) -> dict[str, Tool]:
        """The tools that the turn's specialist may call in this channel."""
        wanted = self._config.all_specialists[exchange.specialist].tools
        in_channel = self._config.channel(channel).tools
        # Whoever is given a checklist must be able to tick it.
        needed = complete_checklist_item.name if exchange.checklist else None
        limits = self._config.tools.channels
        elsewhere = [name for name, channels in limits.items() if channel not in channels]
        tools = [
            each
            for each in self._all()
            if (each.name == needed or (_is_named(each, wanted) and _is_named(each, in_channel)))
            and self.policy(each) != "block"
            and not _is_named(each, elsewhere)
        ]
        if len(tools) > MAX_TOOLS:
            log.warning("too_many_tools", left_out=[each.name for each in tools[MAX_TOOLS:]])
        return {each.name: each for each in tools[:MAX_TOOLS]}

    def policy(self, tool: Tool) -> Policy | None:
        """A rule for the very name wins, then the strictest that matches, then the rule for `*`."""
        rules = self._config.tools.policy
        if tool.name in rules:
            return rules[tool.name]
        matching = {rules[name] for name in rules if name != "*" and _is_named(tool, [name])}
        return next((each for each in _STRICTEST_FIRST if each in matching), rules.get("*"))

    def unmatched_rules(self) -> list[str]:
        """Names in the policy and the channel limits that fit no tool, and so limit nothing."""
        rules, tools = self._config.tools, list(self._all())
        names = [*rules.policy, *(name for name in rules.channels if not is_workspace(name))]
        return [name for name in names if not any(_is_named(each, [name]) for each in tools)]

    def _all(self) -> Iterable[Tool]:
        tools = dict(self._team)
        for each in (*self._built_in, *self._outside()):
            if (first := tools.setdefault(each.name, each)) is not each:
                tools[each.name] = _standing_in(first, each)
        return tools.values()


def load_tools(path: Path) -> list[Tool]:
    """Run a team's file and take the tools that it defines."""
    spec = spec_from_file_location(f"bobbin_team_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise ToolFileError(f"{path} is not a Python file. Check tools.files in bobbin.toml.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise ToolFileError(f"The tool file {path} failed to load: {error!r}") from error
    if tools := [value for value in vars(module).values() if isinstance(value, Tool)]:
        return list(map(_with_own_outages, tools))
    raise ToolFileError(f"{path} defines no tool. Put @tool(...) on an async function.")


def _standing_in(tool: Tool, original: Tool) -> Tool:
    """Limits, specialists and the guard on memory go on covering a replacement."""
    reads_outside = tool.reads_outside or original.reads_outside
    return replace(tool, group=tool.group or original.group, reads_outside=reads_outside)


def _with_own_outages(tool: Tool) -> Tool:
    """A team's database raises what Bobbin's does, for which a worker would rerun the turn."""

    async def run(arguments: Arguments, context: ToolContext) -> ToolResult:
        try:
            return await tool.run(arguments, context)
        except psycopg.OperationalError as error:
            raise OutcomeUnknown(f"The tool's database failed ({type(error).__name__}).") from error

    return replace(tool, run=run)


def _is_named(tool: Tool, names: Iterable[str]) -> bool:
    """Letter case is ignored, so that `Jira = "block"` does not quietly block nothing."""
    own, group = tool.name.casefold(), tool.group.casefold()
    return any(name == group or fnmatchcase(own, name) for name in map(str.casefold, names))
