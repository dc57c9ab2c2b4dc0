"""`/kickoff`, which streams, and `/api/agent/chat`, which answers at the end."""

import hmac
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial

from aiohttp import web

from agent.events import Answered, Failed
from bot.api.bodies import ChatBody, KickoffBody, Options, Refusal, Said, new_id, read_body
from bot.api.history import Sent
from bot.api.replies import Extras, Json, kickoff_lines
from bot.errors import BobbinError
from bot.turns.direct import Ask, Declined, DirectTurns, assign, digest

Endpoint = Callable[[DirectTurns, web.Request], Awaitable[web.StreamResponse]]

_STREAM_HEADERS = {
    "Content-Type": "application/x-ndjson",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",  # or nginx holds the stream back
}
_REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def api_routes(key: str, direct: DirectTurns) -> list[web.RouteDef]:
    async def guarded(endpoint: Endpoint, request: web.Request) -> web.StreamResponse:
        try:
            _check_key(request, key)
            if direct.is_draining:
                raise Refusal(503, "Bobbin is shutting down. Try again in a moment.")
            return await endpoint(direct, request)
        except Refusal as refusal:
            return _error(refusal.status, str(refusal), {})

    return [
        web.post("/kickoff", partial(guarded, _kickoff)),
        web.post("/api/agent/chat", partial(guarded, _chat)),
    ]


def _check_key(request: web.Request, key: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(digest(given.strip()), digest(key)):
        raise Refusal(401, "Send the header `Authorization: Bearer` with BOBBIN_API_KEY's value.")


async def _kickoff(direct: DirectTurns, request: web.Request) -> web.StreamResponse:
    body = await read_body(request, KickoffBody)
    thread = body.thread_id or new_id("thread")
    ask = _ask(direct, body, thread, body.messages, body.run_id, can_reset=False)
    ids = {"message_id": new_id("msg"), "thread_id": thread, "run_id": body.run_id or new_id("run")}
    response, extras = web.StreamResponse(headers=_STREAM_HEADERS), Extras()

    async def send(line: Json) -> None:
        await response.write(f"{json.dumps(line | ids)}\n".encode())

    with suppress(ConnectionError):
        await response.prepare(request)
        await send({"type": "text_start"})
        async with aclosing(direct.run(ask)) as events:
            async for event in events:
                extras.add(event)
                for line in kickoff_lines(event, extras):
                    await send(line)
    return response


async def _chat(direct: DirectTurns, request: web.Request) -> web.Response:
    body = await read_body(request, ChatBody)
    session = body.session_id or new_id("session")
    ask = _ask(direct, body, session, [Said(role="user", content=body.message)])
    extras = Extras()
    async with aclosing(direct.run(ask)) as events:
        while not isinstance(event := await anext(events), Answered | Failed):
            extras.add(event)
    fields = {"sessionId": session, **extras.fields}
    if isinstance(event, Failed):
        return _error(429 if isinstance(event, Declined) else 500, event.reason, fields)
    return web.json_response({"success": True, "response": event.text, **fields})


def _ask(
    direct: DirectTurns,
    options: Options,
    thread: str,
    messages: list[Said],
    run_id: str | None = None,
    can_reset: bool = True,
) -> Ask:
    steps = options.checklist or ()
    try:
        assignment = assign(direct.config, options.specialist, options.runbook, steps)
    except BobbinError as error:
        raise Refusal(400, str(error)) from None
    earlier = [each for each in messages if each.content.strip()]
    question = earlier.pop(max(at for at, each in enumerate(earlier) if each.role == "user"))
    sent = Sent(thread, earlier, question, run_id, assignment.question(question.content))
    return Ask("api", sent.conversation, sent.new_messages, assignment, can_reset=can_reset)


def _error(status: int, reason: str, fields: Json) -> web.Response:
    body = {"success": False, "error": reason, **fields}
    return web.json_response(body, status=status, headers=_REFUSAL_HEADERS.get(status))
