"""Runs each `curl` example of docs/api.md, and compares the reply with the one shown under it."""

import asyncio
import json
import os
import re
from pathlib import Path
from unittest.mock import ANY

from bot.playground.gateway import Call, Calls
from tests.api.caller import KEY

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
EXAMPLES = re.findall(r"```sh\n(curl .*?)```\s+```json\n(.*?)```", PAGE, re.DOTALL)


def model(request):
    if "15 * 7" in request.question:
        call, answer = Call("calculator", {"expression": "15 * 7"}), "15 * 7 is **105**."
    else:
        call = Calls(
            Call("write_file", {"path": "totals.csv", "content": "total\n105\n"}),
            Call("complete_checklist_item", {"item": "Write totals.csv"}),
        )
        answer = "The totals are in totals.csv."
    return answer if request.tool_results else call


def objects(text):
    """The page shows the deltas as one, and "…" for an id that is made up."""
    found = []
    for piece in re.split(r"\n(?=\{)", text.strip()):
        each = {key: ANY if value == "…" else value for key, value in json.loads(piece).items()}
        if found and "content" in each and "content" in found[-1]:
            found[-1]["content"] += each["content"]
        else:
            found.append(each)
    return found


async def test_every_curl_example_gives_the_reply_shown(team, api):
    assert len(EXAMPLES) == PAGE.count("\ncurl ") > 0
    team.gateway.respond = model
    for command, shown in EXAMPLES:
        assert "http://localhost:3000/" in command
        curl = await asyncio.create_subprocess_shell(
            command.replace("http://localhost:3000", api.url),
            env={"PATH": os.environ["PATH"], "BOBBIN_API_KEY": KEY},
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await curl.communicate()
        assert objects(output.decode()) == objects(shown)
