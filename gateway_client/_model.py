"""The LangChain face of the gateway."""

from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any, Self

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from pydantic import ConfigDict, Field, PrivateAttr

from gateway_client import _chunks as chunks
from gateway_client._connection import Connection
from gateway_client._gateway import Gateway
from gateway_client._options import GatewayOptions
from gateway_client._question import Question
from gateway_client._tools import as_openai_tool


class GatewayChatModel(BaseChatModel, GatewayOptions):
    """A chat model behind a gateway. It takes every field of `GatewayOptions`.

    A call may set `tools`, `tool_choice`, `model`, `temperature`, `max_tokens` and any other
    request parameter. With `restartable=True`, a stream that fails after yielding text starts
    again, after a chunk for which `is_restart` is true; without it, the error is raised.
    """

    model_config = ConfigDict(hide_input_in_errors=True, extra="forbid")

    stop: list[str] | None = None
    streaming: bool = False
    """Whether `invoke` also passes tokens to callbacks. The gateway is asked to stream anyway."""
    transport: httpx.AsyncBaseTransport | None = Field(default=None, exclude=True, repr=False)
    """Takes the place of the network, and so of `proxy` and `ca_file`."""

    _gateway: Gateway = PrivateAttr()

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._gateway = Gateway(Connection(self, self.transport))

    def with_model(self, name: str) -> Self:
        """Another model on the same gateway, sharing this one's connections."""
        return self.model_copy(update={"model": name})

    async def aclose(self) -> None:
        """Close the connections, also for the models made by `with_model`."""
        await self._gateway.connection.aclose()

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: dict[str, Any] | str | bool | None = None,
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        converted = [as_openai_tool(tool, strict) for tool in tools]
        return self.bind(tools=converted, tool_choice=tool_choice, **kwargs)

    @property
    def _llm_type(self) -> str:
        return "gateway"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        """What LangChain's cache tells models apart by. Tracers see it too."""
        url = httpx.URL(self.api_url)
        names = ("model", "dialect", "temperature", "max_tokens", "extra_body")
        gateway = url.netloc.decode() + url.path
        return {"gateway": gateway} | {name: getattr(self, name) for name in names}

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        *,
        restartable: bool = False,
        stream: bool = True,
        **kwargs: Any,
    ) -> AsyncGenerator[ChatGenerationChunk]:
        question = Question(self, messages, stop=stop or self.stop or None, **kwargs)
        async with aclosing(self._gateway.answer(question, restartable)) as answer:
            async for chunk in answer:
                yield ChatGenerationChunk(message=chunk)

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        kept: list[AIMessageChunk] = []
        kwargs["restartable"] = True
        async for generation in self._astream(messages, stop, **kwargs):
            assert isinstance(generation.message, AIMessageChunk)
            if chunks.is_restart(generation.message):
                kept.clear()
            else:
                kept.append(generation.message)
        message = message_chunk_to_message(chunks.total(kept))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        stream = aclosing(self._astream(messages, stop, **kwargs))
        with self._own_loop() as portal, portal.wrap_async_context_manager(stream) as generations:
            while generation := portal.call(_next, generations):
                yield generation

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        with self._own_loop() as portal:
            return portal.call(partial(self._agenerate, messages, stop, **kwargs))

    @contextmanager
    def _own_loop(self) -> Iterator[BlockingPortal]:
        """The blocking calls run the async ones in a thread, so the logic exists once."""
        with start_blocking_portal() as portal:
            try:
                yield portal
            finally:
                portal.call(self.aclose)


async def _next(stream: AsyncGenerator[ChatGenerationChunk]) -> ChatGenerationChunk | None:
    return await anext(stream, None)
