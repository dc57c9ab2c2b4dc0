import pytest
from slack_sdk.web.async_client import AsyncWebClient

from bot.playground.slack import SlackSimulator


@pytest.fixture
async def slack():
    async with SlackSimulator(rate_scale=100, retry_delays=(0, 0, 0)) as slack:
        yield slack


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def alice(slack):
    return slack.add_user("Alice", tz="Europe/Lisbon")


@pytest.fixture
def general(slack):
    return slack.add_channel("general")
