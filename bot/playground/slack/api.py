"""Slack's HTTP face: every call is recorded, then meets auth, rate limits, latency and faults."""

import asyncio
import json
from collections.abc import Callable
from urllib.parse import parse_qsl

from aiohttp import web

from bot.playground.loopback import hang_up
from bot.playground.slack import chat, files, reads
from bot.playground.slack.calls import ApiCall, Json, Refusal
from bot.playground.slack.faults import Fault, Faults
from bot.playground.slack.interactions import Interactions
from bot.playground.slack.limits import RateLimits
from bot.playground.slack.workspace import Workspace

BOT_TOKEN = "xoxb-simulated-bot-token"
APP_TOKEN = "xapp-simulated-app-token"
MAX_UPLOAD = 1024**3

Method = Callable[[Workspace, ApiCall], Json]
Effect = Callable[[], web.Response]


def _methods(uploads: files.Files) -> dict[str, tuple[Method, str | None]]:
    """Each method and its scope. Reads of a channel ask for the scope of that channel's kind."""
    return {
        "auth.test": (reads.auth_test, None),
        "apps.connections.open": (reads.open_connection, None),
        "chat.postMessage": (chat.post_message, "chat:write"),
        "chat.update": (chat.update, "chat:write"),
        "chat.delete": (chat.delete, "chat:write"),
        "chat.postEphemeral": (chat.post_ephemeral, "chat:write"),
        "assistant.threads.setStatus": (chat.set_status, "chat:write"),
        "conversations.replies": (reads.replies, None),
        "conversations.history": (reads.history, None),
        "conversations.info": (reads.channel_info, None),
        "conversations.open": (reads.open_dm, "im:write"),
        "users.info": (reads.user_info, "users:read"),
        "files.getUploadURLExternal": (uploads.begin_upload, "files:write"),
        "files.completeUploadExternal": (uploads.complete_upload, "files:write"),
        "files.info": (files.file_info, "files:read"),
    }


class WebApi:
    def __init__(
        self, slack: Workspace, interactions: Interactions, limits: RateLimits, faults: Faults
    ) -> None:
        self.calls: list[ApiCall] = []
        self.latency = 0.0
        self.revoked = False
        self._slack = slack
        self._interactions = interactions
        self._limits = limits
        self._faults = faults
        self._uploads = files.Files()
        self._methods = _methods(self._uploads)

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MAX_UPLOAD)
        app.router.add_route("*", "/api/{method}", self._method)
        app.router.add_get("/link", self._slack.courier.sockets.accept)
        app.router.add_post("/upload/{file}", self._upload)
        app.router.add_get("/files-pri/{team:[^-/]+}-{file}/{name:.+}", self._download)
        app.router.add_post("/respond/{key}", self._respond)
        return app

    async def _method(self, request: web.Request) -> web.Response:
        call = ApiCall(request.match_info["method"], await _arguments(request))
        token = _bearer(request) or call.arguments.pop("token", "")
        response = await self._serve(request, call, lambda: self._invoke(call, token))
        if self._slack.scopes is not None:
            response.headers["x-oauth-scopes"] = ",".join(sorted(self._slack.scopes))
        return response

    async def _upload(self, request: web.Request) -> web.Response:
        file_id, content = request.match_info["file"], await request.read()
        call = ApiCall("upload", {"file": file_id})
        return await self._serve(request, call, lambda: self._uploads.receive(file_id, content))

    async def _download(self, request: web.Request) -> web.Response:
        file_id = request.match_info["file"]
        signed_in = _bearer(request) == BOT_TOKEN and not self.revoked
        call = ApiCall("download", {"file": file_id})
        return await self._serve(
            request, call, lambda: files.download(self._slack, file_id, signed_in=signed_in)
        )

    async def _respond(self, request: web.Request) -> web.Response:
        call = ApiCall("response_url", await _arguments(request))

        def respond() -> web.Response:
            self._interactions.respond(request.match_info["key"], call)
            return web.json_response({"ok": True})

        return await self._serve(request, call, respond)

    async def _serve(self, request: web.Request, call: ApiCall, effect: Effect) -> web.Response:
        self.calls.append(call)
        retry_after = self._limits.admit(call)
        if self.latency:
            await asyncio.sleep(self.latency)
        if retry_after:
            return _throttled(call, retry_after)
        if fault := self._faults.draw(call):
            return await _misbehave(request, call, effect, fault)
        return _apply(call, effect)

    def _invoke(self, call: ApiCall, token: str) -> web.Response:
        if call.method not in self._methods:
            raise Refusal("unknown_method")
        self._authenticate(call, token)
        method, scope = self._methods[call.method]
        if scope:
            self._slack.require(scope)
        return web.json_response({"ok": True, **method(self._slack, call)})

    def _authenticate(self, call: ApiCall, token: str) -> None:
        expected = APP_TOKEN if call.method == "apps.connections.open" else BOT_TOKEN
        if not token:
            raise Refusal("not_authed")
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise Refusal("invalid_auth")
        if token != expected:
            raise Refusal("not_allowed_token_type")
        if token == BOT_TOKEN and self.revoked:
            raise Refusal("token_revoked")


def _bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme == "Bearer" else ""


async def _arguments(request: web.Request) -> Json:
    body = await request.text()
    if not body or request.content_type != "application/json":
        return {**request.query, **dict(parse_qsl(body, keep_blank_values=True))}
    try:
        return {**request.query, **json.loads(body)}
    except (TypeError, ValueError):
        refusal = json.dumps(Refusal("invalid_json").body)
        raise web.HTTPOk(text=refusal, content_type="application/json") from None


def _apply(call: ApiCall, effect: Effect) -> web.Response:
    try:
        response = effect()
    except Refusal as refusal:
        return _refused(call, refusal)
    call.outcome = "ok" if response.status == 200 else f"http_{response.status}"
    return response


def _refused(call: ApiCall, refusal: Refusal) -> web.Response:
    call.outcome = refusal.body["error"]
    # Only Web API methods, whose names have a dot, report failure under HTTP 200.
    return web.json_response(refusal.body, status=200 if "." in call.method else 404)


def _throttled(call: ApiCall, retry_after: int) -> web.Response:
    call.outcome = "ratelimited"
    headers = {"Retry-After": str(retry_after)}
    return web.json_response(Refusal("ratelimited").body, status=429, headers=headers)


async def _misbehave(
    request: web.Request, call: ApiCall, effect: Effect, fault: Fault
) -> web.Response:
    early = _apply(call, effect) if fault.trigger.get("after_effect") else None
    if fault.kind == "hold":
        await fault.released.wait()
        return _apply(call, effect) if early is None else early
    if fault.kind == "error":
        return _refused(call, Refusal(fault.error))
    if fault.kind == "drop":
        call.outcome = "dropped"
        hang_up(request)
        return web.Response()
    if fault.status == 429:
        return _throttled(call, fault.retry_after)
    call.outcome = f"http_{fault.status}"
    return web.Response(status=fault.status, text="<h1>Server error</h1>", content_type="text/html")
