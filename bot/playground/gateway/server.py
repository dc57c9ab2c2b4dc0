"""The gateway's HTTP face, and the script that it follows."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from typing import Self

from aiohttp import web

from bot.playground.gateway.checks import BadRequest, check
from bot.playground.gateway.dialects import OpenAIDialect, TokenDialect, completion_from
from bot.playground.gateway.playback import Broken, Playback
from bot.playground.gateway.request import Json, Request
from bot.playground.gateway.rules import Rules
from bot.playground.gateway.steps import Fail, Step
from bot.playground.loopback import hang_up, serve

MAX_REQUEST = 64 * 1024**2


class ScriptedGateway:
    """Each request takes the next step of `script`; when there is none, `respond` decides.

    `respond` starts as the playground's rules, which speak at `tokens_per_second`: slowly
    enough to watch, or at once with None.
    """

    api_key = "scripted-gateway-key"
    model = "scripted"

    def __init__(self, *, tokens_per_second: float | None = 25) -> None:
        self.respond: Callable[[Request], Step] = Rules(tokens_per_second)
        self.requests: list[Request] = []
        self.refusals: list[str] = []
        """Why each request that broke a rule was refused. Those are not in `requests`."""
        self.url = self.token_url = ""
        self._script: deque[Step] = deque()
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_REQUEST)
        app.router.add_post("/v1/chat/completions", self._openai)
        app.router.add_post("/api/chat", self._token)
        origin = await self._stack.enter_async_context(serve(app, cancel_on_disconnect=True))
        self.url, self.token_url = f"{origin}/v1", f"{origin}/api/chat"
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    def script(self, *steps: Step) -> None:
        self._script.extend(steps)

    async def _openai(self, http: web.Request) -> web.StreamResponse:
        if http.headers.get("Authorization") != f"Bearer {self.api_key}":
            return self._refuse(401, "Incorrect API key provided.", "invalid_api_key")
        return await self._answer(http, Request("openai", await _body(http), dict(http.headers)))

    async def _token(self, http: web.Request) -> web.StreamResponse:
        if http.headers.get("token") != self.api_key:
            return self._refuse(401, "Incorrect token provided.", "invalid_api_key")
        return await self._answer(http, Request("token", await _body(http), dict(http.headers)))

    async def _answer(self, http: web.Request, request: Request) -> web.StreamResponse:
        try:
            check(request)
        except BadRequest as problem:
            return self._refuse(400, str(problem), "invalid_request_error")
        self.requests.append(request)
        step = self._script.popleft() if self._script else self.respond(request)
        if isinstance(step, Fail):
            return _failure(step)
        dialect = TokenDialect if request.dialect == "token" else OpenAIDialect
        return await _reply(http, request, Playback(request, dialect(request)).play(step))

    def _refuse(self, status: int, message: str, code: str) -> web.Response:
        self.refusals.append(message)
        return _failure(Fail(status, message, code=code))


async def _body(http: web.Request) -> Json:
    try:
        return dict(await http.json())
    except (TypeError, ValueError):
        raise web.HTTPBadRequest(text="The body is not a JSON object.") from None


def _failure(step: Fail) -> web.Response:
    error = {"message": step.message, "type": step.code or "error", "code": step.code}
    return web.json_response({"error": error}, status=step.status, headers=step.headers)


async def _reply(
    http: web.Request, request: Request, batches: AsyncIterator[list[Json]]
) -> web.StreamResponse:
    try:
        if request.dialect == "token" or request.body.get("stream"):
            return await _stream(http, batches)
        return web.json_response(completion_from([e async for batch in batches for e in batch]))
    except Broken:
        hang_up(http)
    except ConnectionError:
        request.closed_early = True
    except asyncio.CancelledError:
        request.closed_early = True
        raise
    return web.Response()


async def _stream(http: web.Request, batches: AsyncIterator[list[Json]]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    async for batch in batches:
        await response.write("".join(f"data: {json.dumps(e)}\n\n" for e in batch).encode())
    await response.write_eof(b"data: [DONE]\n\n")
    return response
