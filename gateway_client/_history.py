"""Turns LangChain messages into a history, in OpenAI's form, that strict backends accept."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    SystemMessage,
    ToolMessage,
)

from gateway_client._text import clean
from gateway_client._tools import legal_name
from gateway_client._wire import Json

SEND_BACK = "gateway_send_back"
"""The key in `additional_kwargs` for what the backend needs to see again."""

DEFAULT_SYSTEM_PROMPT = "You are a helpful assistant."
NO_OPENING = "(The conversation continues.)"
NO_OUTPUT = "(no output)"
NO_RESULT = "No result was recorded for this call, so its outcome is unknown."


def prepare(messages: Sequence[BaseMessage], images: bool) -> list[Json]:
    """One system prompt, then a user's turn; no empty turns; each call followed by its result."""
    leading = list(takewhile(_is_system, messages))
    prompt = "\n\n".join(text for message in leading if (text := _text(message)).strip())
    rest = messages[len(leading) :]
    turns = [turn for group in _with_results(rest) for turn in _turns(*group, images)]
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": NO_OPENING})
    return [{"role": "system", "content": prompt or DEFAULT_SYSTEM_PROMPT}, *turns]


def calls_in(history: list[Json]) -> list[Json]:
    return [call for turn in history for call in turn.get("tool_calls", ())]


def _is_system(message: BaseMessage) -> bool:
    return isinstance(message, SystemMessage) or _role(message) in ("system", "developer")


def _role(message: BaseMessage) -> str | None:
    return message.role if isinstance(message, ChatMessage) else None


def _with_results(messages: Sequence[BaseMessage]) -> list[tuple[BaseMessage, dict[str, str]]]:
    """Give each result to the latest message that made its call. One without a call is dropped."""
    groups: list[tuple[BaseMessage, dict[str, str]]] = []
    results_by_call: dict[str | None, dict[str, str]] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            results = results_by_call.get(message.tool_call_id, {})
            results[message.tool_call_id] = _text(message)
            continue
        groups.append((message, {}))
        if isinstance(message, AIMessage):
            for call in (*message.tool_calls, *message.invalid_tool_calls):
                results_by_call[call["id"]] = groups[-1][1]
    return groups


def _turns(message: BaseMessage, results: dict[str, str], images: bool) -> Iterator[Json]:
    if isinstance(message, AIMessage) and (calls := _calls(message)):
        text = _text(message)
        reasoning = message.additional_kwargs.get(SEND_BACK, {}).get("message", {})
        content = text if text.strip() else None
        yield {"role": "assistant", "content": content, "tool_calls": calls, **reasoning}
        for call in calls:
            result = results.get(call["id"], NO_RESULT)
            content = result if result.strip() else NO_OUTPUT
            yield {"role": "tool", "tool_call_id": call["id"], "content": content}
    elif isinstance(message, AIMessage) or _role(message) == "assistant":
        if (text := _text(message)).strip():
            yield {"role": "assistant", "content": text}
    # Many chat templates refuse a second system message, so a later one goes as the user's.
    elif parts := _parts(message, images):
        yield {"role": "user", "content": parts if any(map(_is_image, parts)) else _joined(parts)}


def _calls(message: AIMessage) -> list[Json]:
    extras = message.additional_kwargs.get(SEND_BACK, {}).get("calls", {})
    # Broken arguments, if replayed, would make every later request fail.
    written = [(call["id"], call["name"], call["args"]) for call in message.tool_calls]
    written += [(call["id"], call["name"] or "unknown", {}) for call in message.invalid_tool_calls]
    calls = {
        call_id: {
            "id": call_id,
            "type": "function",
            "function": {"name": legal_name(name), "arguments": _json(arguments)},
            **extras.get(call_id, {}),
        }
        for call_id, name, arguments in written
        if call_id
    }
    return list(calls.values())


def _json(arguments: Json) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)


def _text(message: BaseMessage) -> str:
    return _joined(_parts(message, images=False))


def _joined(parts: list[Json]) -> str:
    return "\n\n".join(part["text"] for part in parts)


def _is_image(part: Json) -> bool:
    return "image_url" in part


def _parts(message: BaseMessage, images: bool) -> list[Json]:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    parts = [_part(block, images) for block in blocks]
    return [part for part in parts if _is_image(part) or part["text"].strip()]


def _part(block: Json | str, images: bool) -> Json:
    match block:
        case str(text) | {"type": "text" | "text-plain", "text": str(text)}:
            return {"type": "text", "text": clean(text)}
        case {"type": "image" | "image_url"} if images and (image := _image(block)):
            return {"type": "image_url", "image_url": image}
        case {"type": "image" | "image_url"}:
            return {"type": "text", "text": "[An image is attached, but you cannot see it.]"}
        case {"type": "file" | "audio" | "input_audio" | "video"}:
            return {"type": "text", "text": "[A file is attached, but you cannot open it.]"}
    return {"type": "text", "text": ""}  # Reasoning, or another provider's copy of a tool call.


def _image(block: object) -> Json | None:
    match block:
        case {"image_url": dict(image)}:
            return image
        case {"image_url": str(url)} | {"url": str(url)}:
            return {"url": url}
        case (
            {"base64": data, "mime_type": kind}
            | {"data": data, "mime_type": kind}
            | {"source": {"data": data, "media_type": kind}}
        ):
            return {"url": f"data:{kind};base64,{data}"}
    return None
