"""Calls tools as the agent does."""

from dataclasses import dataclass, replace

from agent.files.store import ConversationFiles
from agent.tool import Tool, ToolContext
from agent.turn import Audience, Message, Ownership, Turn


@dataclass(frozen=True)
class Caller:
    tools: dict[str, Tool]
    context: ToolContext

    @property
    def files(self):
        return ConversationFiles(self.context.database, self.context.turn.ownership)

    async def __call__(self, tool, /, **arguments):
        return await self.tools[tool].run(arguments, self.context)

    def needs_approval(self, tool, /, **arguments):
        return self.tools[tool].needs_approval(arguments, self.context)

    def answering(self, message):
        turn = replace(self.context.turn, question=Message(message, ""))
        return replace(self, context=replace(self.context, turn=turn))


async def caller(database, tools, conversation="thread", channel=None):
    await database.execute(
        "INSERT INTO conversations (id, ownership) VALUES (%s, 1) ON CONFLICT DO NOTHING",
        [conversation],
    )
    turn = Turn(Ownership(conversation, 1), Message("question", ""), Audience("memory", channel))
    return Caller({tool.name: tool for tool in tools}, ToolContext(turn, database))
