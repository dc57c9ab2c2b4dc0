"""A program that uses Bobbin's HTTP API."""

import json
from contextlib import asynccontextmanager

import httpx

KEY = "a-test-key"


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def text_of(events):
    return "".join(event["content"] for event in events if event["type"] == "text_delta")


def seen_by_model(team):
    """The conversation in the gateway's latest request, without the system prompt."""
    return [message["content"] for message in team.gateway.requests[-1].messages[1:]]


class Caller:
    def __init__(self, http, url):
        self.http = http
        self.url = url

    async def post(self, path, body):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return await self.http.post(self.url + path, content=content)

    async def chat(self, message, **fields):
        return await self.post("/api/agent/chat", {"message": message, **fields})

    async def kickoff(self, *messages, thread_id="thread", **fields):
        body = {"messages": messages, "thread_id": thread_id, **fields}
        response = await self.post("/kickoff", body)
        assert response.status_code == 200, response.text
        return [json.loads(line) for line in response.text.splitlines()]

    @asynccontextmanager
    async def stream(self, *messages, thread_id="thread"):
        body = {"messages": messages, "thread_id": thread_id}
        async with self.http.stream("POST", f"{self.url}/kickoff", json=body) as response:
            yield (json.loads(line) async for line in response.aiter_lines())


@asynccontextmanager
async def open_caller(url=None):
    headers = {"Authorization": f"Bearer {KEY}"}
    async with httpx.AsyncClient(headers=headers, timeout=30, verify=False) as http:
        yield Caller(http, url)
