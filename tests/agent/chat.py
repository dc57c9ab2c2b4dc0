"""A front end for tests: it asks, collects the events, and checks that they keep their contract."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import count

from agent.agent import Agent
from agent.config import AgentConfig
from agent.events import Answered, Ending, TextAdded, TextReset, ToolFinished, ToolStarted
from agent.tool import tool
from agent.tools.calculator import calculator
from agent.tools.files import file_tools
from agent.turn import Audience, Message, Ownership, Turn

_message_ids = count(1)


def message(text, speaker="Ana", **fields):
    return Message(f"m{next(_message_ids)}", text, speaker, author=speaker.lower(), **fields)


@dataclass
class Reply:
    turn: Turn
    events: list = field(default_factory=list)

    @property
    def ending(self):
        return self.events[-1]

    @property
    def text(self):
        text = ""
        for event in self.all(TextAdded | TextReset):
            text = event.text if isinstance(event, TextReset) else text + event.text
        return text

    @property
    def outcomes(self):
        return [(event.name, event.outcome) for event in self.all(ToolFinished)]

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def check(self):
        assert self.all(Ending) == [self.ending]
        started = [event.call_id for event in self.all(ToolStarted)]
        assert len(set(started)) == len(started)
        assert sorted(started) == sorted(event.call_id for event in self.all(ToolFinished))
        if isinstance(self.ending, Answered):
            assert self.ending.text == self.text


class Chat:
    """Every run has a new `Agent`, as after a restart."""

    def __init__(self, model, database, tools=(), conversation="thread", audience=None):
        self.model = model
        self.database = database
        self.tools = [calculator, *file_tools(None), *tools]
        self.config = AgentConfig()
        self.ownership = Ownership(conversation, 0)
        self.audience = audience or Audience("channel:C1", "C1")

    @property
    def agent(self):
        return Agent(self.model, self.database, lambda: self.tools, self.config)

    def configure(self, **settings):
        self.config = AgentConfig(**settings)

    async def take_over(self):
        number = await self.database.value(
            "INSERT INTO conversations (id) VALUES (%s) ON CONFLICT (id)"
            " DO UPDATE SET ownership = conversations.ownership + 1 RETURNING ownership",
            [self.ownership.conversation],
        )
        self.ownership = replace(self.ownership, number=number)
        return self

    async def elsewhere(self, conversation, audience=None):
        return await Chat(self.model, self.database, (), conversation, audience).take_over()

    def turn(self, question, **fields):
        question = message(question) if isinstance(question, str) else question
        return Turn(self.ownership, question, self.audience, **fields)

    async def ask(self, question, **fields):
        return await self.run(self.turn(question, **fields))

    async def run(self, turn):
        turn = replace(turn, ownership=self.ownership)
        reply = Reply(turn, [event async for event in self.agent.run(turn)])
        reply.check()
        return reply

    async def decide(self, reply, approved):
        decisions = {**reply.turn.decisions, reply.ending.id: approved}
        return await self.run(replace(reply.turn, decisions=decisions))

    async def cut_off(self, turn, when):
        """Run the turn until an event for which `when` is true, and abandon it there."""
        reply = Reply(turn)
        async with aclosing(self.agent.run(turn)) as events:
            async for event in events:
                reply.events.append(event)
                if when(event):
                    return reply
        raise AssertionError(f"the turn ran to its end: {reply.events}")

    async def tidy(self):
        return await self.agent.tidy(self.ownership)

    async def erase(self, *messages):
        await self.agent.erase(self.ownership, [each.id for each in messages])

    async def tables_holding(self, text):
        tables = await self.database.rows(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        )
        query = "SELECT true FROM {} t WHERE strpos(t::text, %s) + strpos(t::text, %s) > 0"
        return [
            name
            for name in (row["tablename"] for row in tables)
            if await self.database.value(query.format(name), [text, text.encode().hex()])
        ]


class Tracker:
    """An outside service whose calls can be counted, held and broken."""

    def __init__(self):
        self.tickets = []
        self.lookups = []
        self.errors = []
        self.responding = asyncio.Event()
        self.responding.set()

    def tools(self):
        @tool(doing="Filing {title}", done="Filed {title}", needs_approval=True, group="tracker")
        async def create_ticket(title: str) -> str:
            """File a ticket."""
            self.tickets.append(title)
            await self.responding.wait()
            if self.errors:
                raise self.errors.pop()
            return f"T-{len(self.tickets)}"

        @tool(doing="Finding {key}", done="Found {key}", group="tracker", reads_outside=True)
        async def find_ticket(key: str) -> str:
            """Read a ticket."""
            self.lookups.append(key)
            if key == "slow":
                await self.responding.wait()
            if self.errors:
                raise self.errors.pop()
            return f"{key} is open"

        return [create_ticket, find_ticket]
