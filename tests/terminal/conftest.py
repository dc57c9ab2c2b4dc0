import os
import sys
from pathlib import Path

import pytest

from tests.terminal.window import Window


@pytest.fixture
async def shell(team, tmp_path):
    """Run a shell command in a terminal. Bobbin has a gateway and a database, and no Slack."""
    windows = []
    (tmp_path / "workspace").mkdir()

    def shell(command, config="", **settings):
        given = team.environment(config, WORKSPACE_DIR=tmp_path / "workspace", **settings)
        environment = {name: value for name, value in given.items() if "SLACK" not in name} | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }
        windows.append(Window(command, environment, tmp_path))
        return windows[-1]

    yield shell
    for window in windows:
        window.close()
