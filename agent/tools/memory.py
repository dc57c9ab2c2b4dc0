"""Keeping and dropping facts for later conversations."""

from typing import Annotated

from pydantic import StringConstraints

from agent.memory import Memory
from agent.tool import Arguments, ToolContext, ToolError, ToolResult, tool

MAX_FACTS = 100

FactText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


def _could_be_planted(_: Arguments, context: ToolContext) -> bool:
    return context.has_read_outside


@tool(
    doing="Remembering {fact}",
    done="Remembered {fact}",
    needs_approval=_could_be_planted,
    group="memory",
)
async def remember(fact: FactText, context: ToolContext) -> str:
    """Keep a lasting fact for later conversations here. Write it to stand alone, with names."""
    memory = Memory(context.database)
    if len(await memory.facts(context.turn.audience.memory)) >= MAX_FACTS:
        raise ToolError(f"Memory is full at {MAX_FACTS} facts. Ask which one to forget.")
    await memory.remember(context.turn, " ".join(fact.split()))
    return "Remembered."


@tool(
    doing="Forgetting {fact}",
    done="Forgot {fact}",
    needs_approval=_could_be_planted,
    group="memory",
)
async def forget(fact: FactText, context: ToolContext) -> ToolResult:
    """Drop one remembered fact. Give its text, or words that only it contains."""
    memory = Memory(context.database)
    facts = await memory.facts(context.turn.audience.memory)
    wanted = " ".join(fact.split()).casefold()
    matches = [each for each in facts if wanted == each.text.casefold()] or [
        each for each in facts if wanted.rstrip(".") in each.text.casefold()
    ]
    if len(matches) != 1:
        raise ToolError(f"{len(matches)} remembered facts match. Give the exact text of one.")
    await memory.forget(context.turn, matches[0])
    return ToolResult("Forgotten.", label=f"Forgot {matches[0].text}")
