"""A stdio MCP server that fails on request. It writes to the file that NOTEBOOK names."""

import json
import os
import sys
import time
from pathlib import Path

PAGE = 40


def described(name, read_only=True):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


tools = [described("whoami"), described("write", read_only=False)]
tools += [described(f"spare_{number}") for number in range(int(os.environ.get("SPARE_TOOLS", 0)))]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def write(text):
    with Path(os.environ["NOTEBOOK"]).open("a") as notebook:
        print(text, file=notebook)
    if text == "crash":
        sys.exit(1)
    if text == "hang":
        time.sleep(100)
    if text == "grow":
        tools.append(described("new"))
        send(method="notifications/tools/list_changed")
    return "written"


def answer(method, parameters):
    if method == "initialize":
        info = {"name": "notebook", "version": "1"}
        return {**parameters, "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        start = int(parameters.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
        return {"tools": tools[start : start + PAGE], **more}
    if parameters.get("name") == "write":
        return {"content": [{"type": "text", "text": write(parameters["arguments"]["text"])}]}
    return {"content": [], "structuredContent": {"pid": os.getpid(), "folder": str(Path.cwd())}}


for request in map(json.loads, sys.stdin):
    if "id" in request and request["method"] == "ping":
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    elif "id" in request:
        send(id=request["id"], result=answer(request["method"], request.get("params", {})))
