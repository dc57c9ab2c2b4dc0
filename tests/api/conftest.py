import pytest

from tests.api.caller import KEY, open_caller


@pytest.fixture
async def start(team):
    """Start Bobbin with this bobbin.toml and these settings, and give a caller of its API."""
    async with open_caller() as caller:

        async def start(config="", **settings):
            await team.start(config, **{"BOBBIN_API_KEY": KEY} | settings)
            caller.url = team.url
            return caller

        yield start


@pytest.fixture
async def api(start):
    return await start()
