"""Puts tools, calls and results into plain text, for a model without native tools."""

import json

from gateway_client._tools import Toolbox
from gateway_client._wire import Json

HOW_TO_CALL = """\
# Tools

To use a tool, reply with only this, and then stop:

```json
{"tool_name": "<name>", "tool_input": {<arguments>}}
```

To use several at once, put them in a JSON array. Each result comes back in a message that \
starts "Tool Result"; never write one yourself. When you need no tool, answer as usual. \
These are the only tools:
"""


def rewrite(history: list[Json], toolbox: Toolbox) -> list[Json]:
    system, *turns = history
    prompt = "\n\n".join(filter(None, [system["content"], _instructions(toolbox)]))
    return [system | {"content": prompt}, *map(_plain, turns)]


def _instructions(toolbox: Toolbox) -> str:
    if not toolbox.tools:
        return ""
    if toolbox.choice == "none":
        return "You can't use tools in this reply. Answer in words, from what you have."
    lines = [HOW_TO_CALL, *(_json(tool["function"]) for tool in toolbox.tools)]
    if toolbox.choice != "auto":
        tool = "a tool" if toolbox.choice == "required" else f"the tool {toolbox.choice}"
        lines.append(f"\nYou must use {tool} in this reply.")
    return "\n".join(lines)


def _plain(turn: Json) -> Json:
    if turn["role"] == "tool":
        heading = f"Tool Result [{turn['tool_call_id']}]:"
        return {"role": "user", "content": f"{heading}\n{turn['content']}"}
    if "tool_calls" not in turn:
        return turn
    calls = [_written(call) for call in turn["tool_calls"]]
    fenced = f"```json\n{_json(calls if len(calls) > 1 else calls[0])}\n```"
    return {
        "role": "assistant",
        "content": f"{(turn['content'] or '').rstrip()}\n\n{fenced}".lstrip(),
    }


def _written(call: Json) -> Json:
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"tool_name": name, "tool_input": arguments, "id": call["id"]}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
