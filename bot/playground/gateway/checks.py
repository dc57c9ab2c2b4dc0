"""The requests that real gateways refuse."""

import json
import re

from bot.playground.gateway.request import Json, Request, text_of

MAX_TOOLS = 128
_LEGAL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class BadRequest(Exception):
    pass


def check(request: Request) -> None:
    try:
        _need(request.messages, "messages must not be empty")
        if request.dialect == "openai":
            _check_openai(request)
        else:
            _check_token(request)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise BadRequest(f"malformed request: {error!r}") from error


def _need(condition: object, rule: str) -> None:
    if not condition:
        raise BadRequest(rule)


def _check_token(request: Request) -> None:
    _need(request.body.keys() == {"messages", "parameters", "threadId"}, "unexpected body fields")
    for message in request.messages:
        _need(message["role"] in ("system", "user", "assistant"), "unknown role")
        _need(isinstance(message["content"], str), "content must be a string")
        _need(message["content"].strip(), f"a {message['role']} message is empty")


def _check_openai(request: Request) -> None:
    _need(request.model, "model is required")
    _need(request.body.get("tools") != [], "tools must not be an empty list")
    _need(request.tool_names or not request.body.get("tool_choice"), "tool_choice needs tools")
    names = request.tool_names
    _need(len(names) <= MAX_TOOLS, f"at most {MAX_TOOLS} tools")
    _need(len(set(names)) == len(names), "tool names must be unique")
    for name in names:
        _check_name(name)
    for message in request.messages:
        _check_message(message)
    _check_pairs(request.messages)


def _check_name(name: str) -> None:
    _need(_LEGAL_NAME.fullmatch(name), f"{name!r} is not a legal name")


def _check_message(message: Json) -> None:
    role, calls = message["role"], message.get("tool_calls")
    _need(role in ("system", "developer", "user", "assistant", "tool"), "unknown role")
    has_image = isinstance(message.get("content"), list) and any(
        part["type"] == "image_url" for part in message["content"]
    )
    _need(text_of(message).strip() or calls or has_image, f"a {role} message is empty")
    _need(calls != [], "tool_calls must not be an empty list")
    if "name" in message:
        _check_name(message["name"])
    for call in calls or ():
        _check_name(call["function"]["name"])
        _need(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments: no object")


def _check_pairs(messages: list[Json]) -> None:
    awaited: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            _need(message["tool_call_id"] in awaited, "a tool result answers no open call")
            awaited.remove(message["tool_call_id"])
            continue
        _need(not awaited, "a tool call has no result")
        calls = message.get("tool_calls") or ()
        awaited = {call["id"] for call in calls if call["id"]}
        _need(len(awaited) == len(calls), "each tool call needs an id of its own")
    _need(not awaited, "a tool call has no result")
