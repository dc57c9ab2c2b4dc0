"""The chunks of a stream that are not text, and how chunks add up."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessageChunk,
    BaseMessage,
    InvalidToolCall,
    ToolCall,
    UsageMetadata,
)
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import tool_call_chunk

from gateway_client._wire import Usage

_RESTART = "gateway_restart"


def restart() -> AIMessageChunk:
    return AIMessageChunk(content="", response_metadata={_RESTART: True})


def is_restart(chunk: BaseMessage) -> bool:
    """Whether the reply starts again after this chunk, so that all up to here must be dropped."""
    return _RESTART in chunk.response_metadata


def ending(
    calls: list[ToolCall], broken: list[InvalidToolCall], usage: Usage | None, **fields: Any
) -> list[AIMessageChunk]:
    # LangChain parses `args` again at every sum, and would repair cut-off JSON into a call that
    # runs. So a broken call carries its error there, which can never be read as arguments.
    written = [(call["name"], json.dumps(call["args"]), call["id"]) for call in calls]
    written += [(call["name"] or "", call["error"] or "", call["id"]) for call in broken]
    fields |= {
        "chunk_position": "last",
        "usage_metadata": _usage_metadata(usage) if usage else None,
        "tool_call_chunks": [
            tool_call_chunk(name=name, args=args, id=call_id, index=index)
            for index, (name, args, call_id) in enumerate(written)
        ],
    }
    if not broken:
        return [AIMessageChunk(content="", **fields)]
    # The empty chunk makes sure that there is a sum, and so a plain AIMessageChunk.
    return [AIMessageChunk(content=""), _with_errors(_BrokenCallsChunk(content="", **fields))]


def total(chunks: Sequence[AIMessageChunk]) -> AIMessageChunk:
    return _with_errors(add_ai_message_chunks(*chunks))


class _BrokenCallsChunk(AIMessageChunk):
    """Keeps each invalid call's `error` through `+`, where LangChain would blank it."""

    def __radd__(self, left: AIMessageChunk) -> AIMessageChunk:
        return total([left, self])


def _with_errors(chunk: AIMessageChunk) -> AIMessageChunk:
    for call in chunk.invalid_tool_calls:
        call["error"] = call["args"]
    return chunk


def _usage_metadata(usage: Usage) -> UsageMetadata:
    metadata = UsageMetadata(
        input_tokens=usage.input,
        output_tokens=usage.output,
        total_tokens=usage.input + usage.output,
    )
    if usage.cached:
        metadata["input_token_details"] = {"cache_read": usage.cached}
    if usage.reasoning:
        metadata["output_token_details"] = {"reasoning": usage.reasoning}
    return metadata
