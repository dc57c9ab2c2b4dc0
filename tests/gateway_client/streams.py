"""The pieces that streams are written from, and ways to read the result."""

import json
import operator
from functools import reduce

import httpx

from gateway_client import GatewayChatModel

DONE = b"data: [DONE]\n\n"
KEY = "sk-test-0123456789"


def tool(name, parameters=None):
    schema = parameters or {"type": "object", "properties": {"x": {"type": "string"}}}
    return {
        "type": "function",
        "function": {"name": name, "description": f"Does {name}.", "parameters": schema},
    }


TOOLS = [tool("f"), tool("g")]


def event(payload):
    return f"data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")


def delta(finish_reason=None, **fields):
    return event({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})


def call(name=None, arguments=None, **labels):
    function = {"name": name, "arguments": arguments}
    function = {key: value for key, value in function.items() if value is not None}
    return delta(tool_calls=[{"function": function, **labels}])


def usage(read, written, **details):
    counts = {"prompt_tokens": read, "completion_tokens": written, **details}
    return event({"choices": [], "usage": counts})


def says(*pieces, finish_reason="stop"):
    return [*(delta(content=piece) for piece in pieces), delta(finish_reason), DONE]


def token_says(*pieces, written=7):
    counts = event({"type": "usage", "usage": {"inputTokens": 5, "outputTokens": written}})
    return [*(event({"type": "text", "text": piece}) for piece in pieces), counts, DONE]


def summed(chunks):
    return reduce(operator.add, chunks)


def calls_of(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


def model_reading(reads, **options):
    """A model whose every reply arrives in exactly these reads."""

    async def body():
        for read in reads:
            yield read

    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=body()))
    defaults = {"api_url": "http://127.0.0.1/v1", "model": "main", "max_retries": 0}
    return GatewayChatModel(**defaults | options, transport=transport)
