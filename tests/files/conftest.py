import pytest

from agent.tools.files import file_tools
from tests.files.calling import caller


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "team").mkdir()
    return tmp_path / "team"


@pytest.fixture
async def call(database, workspace):
    return await caller(database, file_tools(workspace))


@pytest.fixture
def files(call):
    return call.files
