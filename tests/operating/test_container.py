"""No engine builds the image here, so this runs the commands that the Dockerfile names."""

import asyncio
import json
import re
import sys
from pathlib import Path

from tests.team import free_port

DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text()


def command(instruction):
    return json.loads(re.search(rf"(?m)^{instruction} .*?(\[.*)", DOCKERFILE)[1])


async def test_its_command_refuses_to_start_without_a_database(team, bobbin):
    result = await bobbin(*command("CMD")[1:], **team.environment(DATABASE_URL=None))

    assert result.exit_code == 1
    assert "DATABASE_URL: is required" in result.stderr


async def test_its_health_check_passes_only_while_bobbin_runs(team):
    async def health():
        check = await asyncio.create_subprocess_exec(
            sys.executable, *command("HEALTHCHECK")[1:], env={"PORT": str(port)}
        )
        return await check.wait()

    port = free_port()
    assert await health() == 1
    await team.start(PORT=port)
    assert await health() == 0
