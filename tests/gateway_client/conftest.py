import pytest

from gateway_client import GatewayChatModel
from tests.gateway_client.server import Gateway
from tests.gateway_client.streams import KEY, says

# LangChain's standard tests for what this model doesn't offer, and those that only time it.
NOT_APPLICABLE = {
    *("test_audio_inputs", "test_pdf_inputs", "test_pdf_tool_message", "test_image_tool_message"),
    *("test_json_mode", "test_init_from_env", "test_serdes", "test_init_time", "test_stream_time"),
}


def pytest_collection_modifyitems(config, items):
    unwanted = [
        item
        for item in items
        if item.path.name == "test_langchain_standard.py" and item.name in NOT_APPLICABLE
    ]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.fixture
def gateway():
    with Gateway() as server:
        server.will(says("Hello"))
        yield server


@pytest.fixture
async def connect(gateway):
    """Makes models that talk to `gateway`."""
    models = []

    def connect(**options):
        defaults = {"api_url": gateway.url, "api_key": KEY, "model": "main"}
        models.append(GatewayChatModel(**defaults | options))
        return models[-1]

    yield connect
    for model in models:
        await model.aclose()
