"""What one call asks of the model, and the request that this makes for a given gateway."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from gateway_client import _history as history
from gateway_client import _text_prompt as text_prompt
from gateway_client import dialects
from gateway_client._options import GatewayOptions
from gateway_client._tools import Toolbox, placeholder
from gateway_client._wire import Json, Request


class Question:
    def __init__(
        self,
        options: GatewayOptions,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] | None = None,
        tool_choice: object = None,
        model: str | None = None,
        **parameters: Any,
    ) -> None:
        self.options = options
        self.model = model or options.model
        self.toolbox = Toolbox(tools or (), tool_choice, options.simple_schemas)
        self._dialect = dialects.load(options.dialect)
        self.has_text_calls = options.text_tool_calls or not self._dialect.takes_tools
        self._messages = messages
        self._history = history.prepare(messages, options.images and self._dialect.takes_images)
        given = {"temperature": options.temperature, "max_tokens": options.max_tokens} | parameters
        self._parameters = {name: value for name, value in given.items() if value is not None}

    def addressed_to(self, model: str) -> dialects.Dialect:
        tools, choice = self._native_tools()
        request = Request(model, self._turns(), self._parameters, tools, choice)
        return self._dialect(request, self.options)

    def drop_images(self) -> bool:
        """Put notes in place of the images, and say whether there were any."""
        before, self._history = self._history, history.prepare(self._messages, images=False)
        return self._history != before

    def call_ids(self) -> set[str]:
        return {call["id"] for call in history.calls_in(self._history)}

    def _turns(self) -> list[Json]:
        system, *turns = self._history
        turns = [system | {"role": self.options.system_role}, *turns]
        return text_prompt.rewrite(turns, self.toolbox) if self.has_text_calls else turns

    def _native_tools(self) -> tuple[list[Json], str]:
        if self.has_text_calls:
            return [], "auto"
        if self.toolbox.tools:
            return self.toolbox.tools, self.toolbox.choice
        # Bedrock refuses a history with calls unless the request has tools.
        called = {call["function"]["name"] for call in history.calls_in(self._history)}
        return [placeholder(name) for name in sorted(called)], "none"
