import pytest

from agent.knowledge.base import KnowledgeBase
from agent.knowledge.embedder import Embedder
from tests.programs import DOWNLOADS


@pytest.fixture(scope="session")
def embedder():
    """The real model, downloaded once for each machine and loaded once for each run."""
    return Embedder(DOWNLOADS)


@pytest.fixture
def knowledge(database, embedder):
    knowledge = KnowledgeBase(database, DOWNLOADS)
    knowledge.embedder = embedder
    return knowledge


@pytest.fixture
def folder(tmp_path):
    """`folder("name", {"a.md": "text"})` writes the files and returns the folder."""

    def write(name, files):
        for path, content in files.items():
            file = tmp_path / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
