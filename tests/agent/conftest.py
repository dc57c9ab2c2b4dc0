import pytest

from bot.playground.gateway import ScriptedGateway
from gateway_client import GatewayChatModel
from tests.agent.chat import Chat, Tracker


@pytest.fixture
async def gateway():
    async with ScriptedGateway() as gateway:
        gateway.respond = lambda request: "Noted."
        yield gateway
    assert gateway.refusals == []


@pytest.fixture
async def model(gateway):
    model = GatewayChatModel(
        api_url=gateway.url, api_key=gateway.api_key, model=gateway.model, max_retries=1
    )
    yield model
    await model.aclose()


@pytest.fixture
def tracker():
    return Tracker()


@pytest.fixture
async def chat(model, database, tracker):
    return await Chat(model, database, tracker.tools()).take_over()
