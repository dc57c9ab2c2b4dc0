"""Whether the gateway streams an answer, and its model can use a tool."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing

from langchain_core import exceptions as core
from langchain_core.messages import HumanMessage, ToolMessage

from bot.operating.checks.findings import Environment, Finding
from bot.settings import read_group
from gateway_client import GatewayChatModel, GatewayOptions

_LONGEST_WAIT_SECONDS = 120
_CALCULATOR = {
    "name": "calculator",
    "description": "Evaluate an arithmetic expression.",
    "parameters": {
        "type": "object",
        "properties": {"expression": {"type": "string"}},
        "required": ["expression"],
    },
}
_TOOL_FIX = (
    "Choose a model that can call tools. If the gateway has no tool calling of its own, set "
    "LLM_GATEWAY_TEXT_TOOL_CALLS=true."
)
_FIXES: dict[type, str] = {
    core.ModelAuthenticationError: "Check LLM_GATEWAY_API_KEY or LLM_GATEWAY_KEY_COMMAND, and "
    "LLM_GATEWAY_AUTH_HEADER if the gateway wants the key in a header of its own.",
    core.ModelPermissionDeniedError: "Check that the key may use this model, and has credit.",
    core.ModelNotFoundError: "Check LLM_GATEWAY_MODEL, LLM_GATEWAY_DIALECT and "
    "LLM_GATEWAY_API_URL, which usually ends in /v1.",
    core.ModelInvalidRequestError: "Check LLM_GATEWAY_MODEL. docs/gateway.md lists the settings "
    "for a gateway that refuses part of a request.",
    core.ModelConnectionError: "Check LLM_GATEWAY_API_URL and the network. A proxy goes in "
    "LLM_GATEWAY_PROXY, and a private certificate authority in LLM_GATEWAY_CA_FILE.",
    core.ModelRateLimitError: "Try again in a minute, or raise the key's rate limit.",
    core.ModelError: "Try again. If it lasts, look in the gateway's own log.",
}

Probe = Callable[[GatewayChatModel, str], Awaitable[Finding]]


async def check_gateway(environment: Environment) -> AsyncIterator[Finding]:
    options = read_group(GatewayOptions, environment)
    streaming = await _try(_streaming, "Gateway", options)
    yield streaming
    if streaming.verdict == "failed":
        yield Finding("skipped", "Tool calls", "The gateway has to answer first.")
    else:
        yield await _try(_tool_call, "Tool calls", options)
    if options.fallback_model:
        fallback = options.model_copy(update={"model": options.fallback_model})
        yield await _try(_streaming, "Fallback model", fallback)


async def _try(probe: Probe, subject: str, options: GatewayOptions) -> Finding:
    """A retry or the fallback model would hide the very failure that this looks for."""
    timeout = min(options.timeout, _LONGEST_WAIT_SECONDS)
    alone = {"max_retries": 0, "fallback_model": None, "timeout": timeout}
    async with aclosing(GatewayChatModel(**dict(options) | alone)) as model:
        try:
            return await probe(model, subject)
        except core.ModelError as error:
            fix = next(_FIXES[kind] for kind in type(error).__mro__ if kind in _FIXES)
            if probe is _tool_call and isinstance(error, core.ModelInvalidRequestError):
                fix = _TOOL_FIX
            return Finding("failed", subject, str(error), fix)


async def _streaming(model: GatewayChatModel, subject: str) -> Finding:
    name = model.model or "The model"
    # Long enough that even a very quick model's answer takes more than one packet.
    stream = model.astream("Count from one to forty, in words.")
    pieces = sum([bool(chunk.text) async for chunk in stream])
    if not pieces:
        fix = "Check LLM_GATEWAY_DIALECT, and raise LLM_GATEWAY_MAX_TOKENS if it is set."
        return Finding("failed", subject, f"{name} answered with no text.", fix)
    if pieces == 1:
        fix = "Turn on streaming in the gateway, so that people see answers as they are written."
        return Finding("warning", subject, f"{name} answered all in one piece.", fix)
    return Finding("ok", subject, f"{name} streamed an answer.")


async def _tool_call(model: GatewayChatModel, subject: str) -> Finding:
    """The result goes back too, since that is the request that gateways most often refuse."""
    with_tool = model.bind_tools([_CALCULATOR])
    question = HumanMessage("Use the calculator tool. What is 1234 * 567?")
    reply = await with_tool.ainvoke([question])
    if not reply.tool_calls:
        return Finding(
            "failed", subject, "The model did not call the tool it was given.", _TOOL_FIX
        )
    results = [ToolMessage("699678", tool_call_id=call["id"]) for call in reply.tool_calls]
    await with_tool.ainvoke([question, reply, *results])
    return Finding("ok", subject, "The model called a tool and took its result.")
