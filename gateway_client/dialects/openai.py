"""OpenAI's chat completions, as gateways really speak it."""

from urllib.parse import urlsplit

from gateway_client._wire import FinishReason, Json, Usage
from gateway_client.dialects import Dialect

# Gateways pass their vendors' own words through. Any other reason is an ordinary stop.
FINISH_REASONS: dict[str, FinishReason] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "content_filter",
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
    "prohibited_content": "content_filter",
    "recitation": "content_filter",
    "refusal": "content_filter",
    "safety": "content_filter",
}
FAILED = ("error", "abort", "insufficient_system_resource", "malformed_function_call")
# Lists of reasoning blocks, streamed in pieces: OpenRouter's, LiteLLM's and Portkey's.
REASONING_BLOCKS = ("reasoning_details", "thinking_blocks", "content_blocks")


class OpenAIDialect(Dialect):
    takes_tools = True
    takes_images = True

    _finishes = 0
    _finished_early = False

    def url(self) -> str:
        parts = urlsplit(self.options.api_url)
        base = parts.path.rstrip("/").removesuffix("/chat/completions")
        return parts._replace(path=f"{base}/chat/completions").geturl()

    def body(self) -> Json:
        request = self.request
        body = {"model": request.model, "messages": self._messages(), "stream": True}
        body |= request.parameters
        if "max_tokens" in body:
            body[self.options.max_tokens_field] = body.pop("max_tokens")
        if self.options.stream_usage:
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = request.tools
            if request.tool_choice != "auto":  # The default, which vLLM may refuse if spelt out.
                body["tool_choice"] = _tool_choice(request.tool_choice)
        return body

    def _messages(self) -> list[Json]:
        if not self.options.reasoning_required:
            return self.request.messages
        return [
            {"reasoning_content": "", **message} if message["role"] == "assistant" else message
            for message in self.request.messages
        ]

    def read(self, event: Json) -> bool:
        self.reply.model = event.get("model") or self.reply.model
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self.reply.usage = _usage(usage)  # Repeats are cumulative, so the last one counts.
        if choices := event.get("choices"):
            self._read_choice(choices[0])
        return "choices" in event

    def is_whole_without_done(self) -> bool:
        # Some proxies put "stop" on every chunk, and then it proves nothing.
        return self._finishes > 0 and not self._finished_early

    def _read_choice(self, choice: Json) -> None:
        if delta := choice.get("delta"):
            self._read_delta(delta)
        elif (message := choice.get("message")) and not self._finishes:
            self._read_delta(message, whole=True)
            self._finishes += 1
        if error := choice.get("error"):
            self.reply.error = error
        elif reason := choice.get("finish_reason"):
            self._read_finish(reason.lower())

    def _read_delta(self, delta: Json, whole: bool = False) -> None:
        if content := delta.get("content"):
            self.reply.text.append(content if isinstance(content, str) else _text_of(content))
            self._finished_early = self._finishes > 0
        if len(delta) == 1 and content:
            return  # Nearly every event.
        if refusal := delta.get("refusal"):
            self.reply.text.append(refusal)
            self.reply.finish_reason = "content_filter"
        for position, call in enumerate(delta.get("tool_calls") or ()):
            self.reply.calls.add(call | {"index": position} if whole else call)
        if legacy_call := delta.get("function_call"):
            self.reply.calls.add({"function": legacy_call})
        self._read_reasoning(delta)

    def _read_reasoning(self, delta: Json) -> None:
        if thought := delta.get("reasoning_content"):
            self.reply.reasoning.add_text("reasoning_content", thought)
        for field in REASONING_BLOCKS:
            for block in delta.get(field) or ():
                self.reply.reasoning.add_block(field, block)

    def _read_finish(self, reason: str) -> None:
        self._finishes += 1
        if reason.endswith(FAILED):
            self.reply.error = {"type": reason}
        elif reason in FINISH_REASONS:
            self.reply.finish_reason = FINISH_REASONS[reason]


def _tool_choice(choice: str) -> Json | str:
    if choice in ("none", "required"):
        return choice
    return {"type": "function", "function": {"name": choice}}


def _text_of(parts: list[Json]) -> str:
    return "".join(part["text"] for part in parts if part.get("type") == "text")


def _usage(usage: Json) -> Usage:
    return Usage(
        input=int(usage.get("prompt_tokens") or 0),
        output=int(usage.get("completion_tokens") or 0),
        cached=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        reasoning=int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
    )


DIALECT = OpenAIDialect
