"""How text, calls and the ending look on the wire."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Protocol

from bot.playground.gateway.request import Json, Request
from bot.playground.gateway.steps import Call

_TOKEN = re.compile(r"\s*\S{1,16}|\s+")


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def _prompt_tokens(request: Request) -> int:
    return len(request.text) // 4 + 1


def _arguments(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(dict(call.arguments))


class Dialect(Protocol):
    def text(self, token: str) -> Json: ...

    def calls(self, calls: Sequence[Call]) -> list[Json]: ...

    def ending(self, finish_reason: str, tokens: int) -> list[Json]: ...


class TokenDialect:
    def __init__(self, request: Request) -> None:
        self._request = request

    def text(self, token: str) -> Json:
        return {"type": "text", "text": token}

    def calls(self, calls: Sequence[Call]) -> list[Json]:
        objects = [f'{{"tool_name": "{c.name}", "tool_input": {_arguments(c)}}}' for c in calls]
        fenced = objects[0] if len(objects) == 1 else f"[{', '.join(objects)}]"
        return [self.text(token) for token in tokens_of(f"\n```json\n{fenced}\n```")]

    def ending(self, finish_reason: str, tokens: int) -> list[Json]:
        if finish_reason == "length":
            # Reaching the cap is this dialect's only sign of a cut.
            tokens = self._request.body["parameters"].get("max_tokens", tokens)
        usage = {"inputTokens": _prompt_tokens(self._request), "outputTokens": tokens}
        return [{"type": "usage", "usage": usage}]


class OpenAIDialect:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._identity = {
            "id": f"chatcmpl-{secrets.token_hex(8)}",
            "object": "chat.completion.chunk",
            "created": int(request.at),
            "model": request.model,
        }
        self._opening = {"role": "assistant"}

    def text(self, token: str) -> Json:
        return self._chunk({"content": token})

    def calls(self, calls: Sequence[Call]) -> list[Json]:
        deltas: list[Json] = []
        for index, call in enumerate(calls):
            identity = {"id": f"call_{secrets.token_hex(8)}", "type": "function"}
            deltas.append({"index": index, **identity, "function": {"name": call.name}})
            pieces = tokens_of(_arguments(call))
            deltas += ({"index": index, "function": {"arguments": piece}} for piece in pieces)
        return [self._chunk({"tool_calls": [delta]}) for delta in deltas]

    def ending(self, finish_reason: str, tokens: int) -> list[Json]:
        body, prompt = self._request.body, _prompt_tokens(self._request)
        chunks = [self._chunk({}, finish_reason)]
        if not body.get("stream") or (body.get("stream_options") or {}).get("include_usage"):
            usage = {"prompt_tokens": prompt, "completion_tokens": tokens}
            usage["total_tokens"] = prompt + tokens
            chunks.append({**self._identity, "choices": [], "usage": usage})
        return chunks

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": self._opening | delta, "finish_reason": finish_reason}
        self._opening = {}
        return {**self._identity, "choices": [choice]}


def completion_from(chunks: list[Json]) -> Json:
    """The same reply in one piece, for a client that did not ask for a stream."""
    *body, finish, usage = chunks
    deltas = [chunk["choices"][0]["delta"] for chunk in body]
    content = "".join(delta.get("content", "") for delta in deltas)
    message: Json = {"role": "assistant", "content": content or None}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", ())):
        if "id" in piece:
            function = {**piece["function"], "arguments": ""}
            call = {"id": piece["id"], "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        else:
            function["arguments"] += piece["function"]["arguments"]
    reason = finish["choices"][0]["finish_reason"]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**usage, "object": "chat.completion", "choices": [choice]}
