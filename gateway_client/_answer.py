"""Makes a message of a dialect's reply: the text fit to show, and the calls fit to run."""

from secrets import token_hex

from langchain_core.messages import AIMessageChunk
from langchain_core.messages.tool import invalid_tool_call, tool_call

from gateway_client import _chunks as chunks
from gateway_client._calls import Call
from gateway_client._history import SEND_BACK
from gateway_client._question import Question
from gateway_client._reasoning import ReasoningFilter
from gateway_client._text import Cleaner, clean, clean_json
from gateway_client._text_calls import TextCallFilter
from gateway_client._wire import Json, Reply

CUT_OFF = "The call was cut off by the token limit and did not run. Try it with shorter arguments."
BROKEN = "The arguments were not one whole JSON object, so the call did not run. Try it again."
UNKNOWN = "There is no tool of that name, so the call did not run. Use a listed tool."


class Answer:
    def __init__(self, question: Question, reply: Reply, model: str) -> None:
        self._question = question
        self._reply = reply
        self._model = model
        self._names = question.toolbox.real_names
        self._cleaner = Cleaner()
        self._reasoning = ReasoningFilter(question.options.reasoning_closing_tag_only)
        self._text_calls = TextCallFilter(self._names)

    def take_text(self, final: bool = False) -> str:
        """The text that has become safe to show since the last time."""
        arrived = "".join(self._reply.text)
        self._reply.text.clear()
        text = self._reasoning.feed(self._cleaner.feed(arrived, final))
        if final:
            text += self._reasoning.finish(was_cut=self._reply.finish_reason == "length")
        if self._question.has_text_calls and self._names:
            return self._text_calls.feed(text, final)
        return text

    def ending(self) -> list[AIMessageChunk]:
        calls, valid, broken = self._calls(), [], []
        for call in calls:
            name = self._names.get(call.name) or clean(call.name) or "unknown"
            arguments = call.arguments()
            if error := self._problem(call, arguments, is_last=call is calls[-1]):
                broken.append(invalid_tool_call(name=name, id=call.id, error=error))
            else:
                valid.append(tool_call(name=name, args=arguments or {}, id=call.id))
        return chunks.ending(
            valid,
            broken,
            self._reply.usage,
            response_metadata=self._metadata(calls),
            additional_kwargs=self._send_back(calls),
        )

    def _calls(self) -> list[Call]:
        """The calls, each with an id that is its own in the whole conversation."""
        if self._question.toolbox.choice == "none":  # Some backends call tools regardless.
            return []
        calls = [call for call in self._reply.calls.calls if call.name or call.text]
        calls += self._text_calls.calls
        taken = self._question.call_ids() if calls else set()
        for call in calls:
            call.id = clean(call.id)
            if not call.id or call.id in taken:
                call.id = token_hex(5)[:9]  # Mistral takes exactly nine letters and digits.
            taken.add(call.id)
        return calls

    def _problem(self, call: Call, arguments: Json | None, is_last: bool) -> str | None:
        was_cut = is_last and self._reply.finish_reason == "length"
        if was_cut and not (arguments is not None and call.text):
            return CUT_OFF
        if arguments is None:
            return BROKEN
        is_unbound = self._question.has_text_calls and call.name not in self._names
        return UNKNOWN if is_unbound or not call.name else None

    def _metadata(self, calls: list[Call]) -> Json:
        reason = self._reply.finish_reason
        return {
            "finish_reason": "tool_calls" if calls and reason == "stop" else reason,
            "model_name": clean(str(self._reply.model or self._model)),
        }

    def _send_back(self, calls: list[Call]) -> Json:
        """Backends need their reasoning again only beside calls, so no other is stored."""
        extras = {c.id: {"extra_content": c.extra_content} for c in calls if c.extra_content}
        reasoning = self._reply.reasoning.fields() if calls else {}
        if not (extras or reasoning):
            return {}
        return {SEND_BACK: clean_json({"message": reasoning, "calls": extras})}
