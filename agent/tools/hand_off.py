"""Passing the rest of a turn to a specialist."""

from collections.abc import Mapping
from dataclasses import replace

from agent.config import Specialist
from agent.tool import Tool, ToolError, ToolResult, tool


def hand_off_tool(specialists: Mapping[str, Specialist]) -> Tool:
    @tool(doing="Handing off to the {specialist}", done="Handed off to the {specialist}")
    async def hand_off(specialist: str) -> ToolResult:
        """Let a specialist, who sees the whole conversation, finish this turn."""
        names = {name.casefold(): name for name in specialists}
        if not (name := names.get(specialist.strip().casefold())):
            raise ToolError(f"No such specialist. Choose from {', '.join(specialists)}.")
        return ToolResult(f"You are now the {name}. Carry on with the job.", specialist=name)

    choices = (f"- {name}: {each.description}" for name, each in specialists.items())
    return replace(hand_off, description="\n".join([hand_off.description, *choices]))
