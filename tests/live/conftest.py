import pytest

from gateway_client import GatewayChatModel
from tests.gateway_client.server import Gateway
from tests.live.servers import LITELLM_KEY, SMOL, litellm_proxy, transformers_serve


@pytest.fixture(scope="session")
def transformers_url(tmp_path_factory):
    with transformers_serve(tmp_path_factory.mktemp("transformers")) as url:
        yield url


@pytest.fixture(scope="session")
def anthropic():
    """Scripted Anthropic events behind LiteLLM, whose translation of them is the real thing."""
    with Gateway(is_strict=False) as server:
        yield server


@pytest.fixture(scope="session")
def litellm_url(tmp_path_factory, transformers_url, anthropic):
    models = {
        "smol": {"model": f"openai/{SMOL}", "api_base": transformers_url, "api_key": "none"},
        "claude": {
            "model": "anthropic/claude-sonnet-4-5",
            "api_base": anthropic.origin,
            "api_key": "none",
        },
    }
    with litellm_proxy(tmp_path_factory.mktemp("litellm"), models) as url:
        yield url


@pytest.fixture
async def connect():
    models = []

    def connect(**options):
        models.append(GatewayChatModel(**{"max_tokens": 24, "max_retries": 0} | options))
        return models[-1]

    yield connect
    for model in models:
        await model.aclose()


@pytest.fixture
def litellm(connect, litellm_url):
    defaults = {"preset": "litellm", "api_url": litellm_url, "api_key": LITELLM_KEY}
    return lambda **options: connect(**defaults | options)
