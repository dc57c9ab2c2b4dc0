"""From a Figma link to a Jira ticket through the whole agent, which is killed on the way."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

from agent.agent import Agent
from agent.config import AgentConfig
from agent.database import open_database
from agent.events import Answered, ToolFinished
from agent.turn import Audience, Message, Ownership, Turn
from bot.playground.gateway import ScriptedGateway
from bot.playground.services import CARD_DEMO_URL, FigmaStandIn, JiraStandIn
from gateway_client import GatewayChatModel
from tests.integrations.kit import connected, owned_context
from tests.waiting import eventually

LINK = Turn(Ownership("one", 1), Message("1", f"What is in {CARD_DEMO_URL}"), Audience("one"))
TICKET = replace(LINK, question=Message("2", "Make a Jira ticket about it"))


@asynccontextmanager
async def running(database_url, gateway, services):
    async with open_database(database_url) as database, connected(**services) as integrations:
        model = GatewayChatModel(**gateway)
        agent = Agent(model, database, integrations.tools, AgentConfig())

        async def ask(turn):
            return [event async for event in agent.run(turn)]

        yield ask
        await model.aclose()


def labels(events):
    return [event.label for event in events if isinstance(event, ToolFinished)]


async def test_a_bot_killed_in_mid_write_writes_once_and_asks_before_writing_again(
    database, database_url
):
    await owned_context(database, "one")
    async with (
        ScriptedGateway() as gateway,
        FigmaStandIn().running() as figma,
        JiraStandIn().running() as jira,
    ):
        model = {"api_url": gateway.url, "api_key": gateway.api_key, "model": gateway.model}
        async with running(database_url, model, figma.settings | jira.settings) as ask:
            assert labels(await ask(LINK)) == ["Looked up Card Demo in Figma"]
            *_, approval = await ask(TICKET)
            assert (approval.tool, jira.writes) == ("jira_create_issue", [])

            await approve_in_a_bot_that_is_killed(jira, approval.id, database_url, model)

            *_, doubt = await ask(replace(TICKET, decisions={approval.id: True}))
            assert (doubt.outcome_unknown, len(jira.writes)) == (True, 1)
            assert "CardDemo123" in jira.writes[0].body["fields"]["description"]

            repeated = await ask(replace(TICKET, decisions={approval.id: True, doubt.id: True}))

    assert labels(repeated)[-1] == "Created DEMO-8 in Jira"
    assert isinstance(repeated[-1], Answered) and "DEMO-8" in repeated[-1].text


async def approve_in_a_bot_that_is_killed(jira, approval, database_url, model):
    orders = json.dumps([approval, database_url, model, jira.settings])
    with jira.holding_writes():
        module = "tests.integrations.test_conversation"
        bot = await asyncio.create_subprocess_exec(sys.executable, "-m", module, orders)
        try:
            await eventually(lambda: jira.writes, timeout=60)
        finally:
            bot.kill()
            await bot.wait()


async def approve(approval, *setup):
    async with running(*setup) as ask:
        await ask(replace(TICKET, decisions={approval: True}))


if __name__ == "__main__":
    asyncio.run(approve(*json.loads(sys.argv[1])))
