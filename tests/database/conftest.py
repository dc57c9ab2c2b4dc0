import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, it is short and every account can enter it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()
