"""The page's server: it turns what a visitor does into what a Slack user would have done."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.playground.loopback import HOST, serve
from bot.playground.page.markup import to_slack
from bot.playground.page.scene import SCRIPTED_STARTERS, STARTERS, set_the_scene
from bot.playground.page.views import PICTURES, message_view, names_in, visible_messages
from bot.playground.slack import Delivery, Message, SlackSimulator, User
from bot.playground.slack.calls import Json

STATIC = Path(__file__).with_name("static")
MAX_UPLOAD_MB = 100
FRAME_SECONDS = 0.05
SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src-attr 'unsafe-inline'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

T = TypeVar("T")
Form = Mapping[str, Any]


@asynccontextmanager
async def serve_page(
    slack: SlackSimulator, port: int = 0, *, scripted: bool = True
) -> AsyncIterator[str]:
    """Add the demo's people and channels to `slack`, and yield the page's address."""
    async with serve(Page(slack, scripted).application(), port, cancel_on_disconnect=True) as url:
        yield url


@web.middleware
async def _only_this_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site that the visitor has open can send to loopback, or point its own name at it."""
    own_origin = f"http://{request.host}"
    is_local = request.host.partition(":")[0] in (HOST, "localhost")
    if not is_local or request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="The playground answers only its own page, on this machine.")
    return await handler(request)


async def _add_safety_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(SAFETY_HEADERS)


def _pick(choices: Mapping[str, T], key: object, noun: str) -> T:
    if str(key) not in choices:
        raise web.HTTPNotFound(text=f"That {noun} is no longer there.")
    return choices[str(key)]


def _check_heard(delivery: Delivery) -> None:
    if not delivery.acknowledged:
        raise web.HTTPBadGateway(text="Bobbin did not respond. Look at its terminal, then retry.")


class Page:
    def __init__(self, slack: SlackSimulator, scripted: bool) -> None:
        self._slack = slack
        self._scripted = scripted
        self._people = {person.id: person for person in set_the_scene(slack)}

    def application(self) -> web.Application:
        app = web.Application(middlewares=[_only_this_page], client_max_size=MAX_UPLOAD_MB * 2**20)
        app.on_response_prepare.append(_add_safety_headers)
        app.router.add_get("/", self._index)
        app.router.add_static("/static", STATIC)
        app.router.add_get("/scene", self._scene)
        app.router.add_get("/updates", self._updates)
        app.router.add_get("/files/{id}", self._file)
        app.router.add_post("/say", self._action(self._say))
        app.router.add_post("/click", self._action(self._click))
        app.router.add_post("/delete", self._action(self._delete))
        return app

    async def _index(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _scene(self, request: web.Request) -> web.Response:
        channels = [c for c in self._slack.channels.values() if c.members is None]
        scene = {
            "scripted": self._scripted,
            "starters": STARTERS | (SCRIPTED_STARTERS if self._scripted else {}),
            "people": [{"id": p.id, "name": p.name, "dm": p.dm.id} for p in self._people.values()],
            "channels": [{"id": channel.id, "name": channel.name} for channel in channels],
        }
        return web.json_response(scene)

    async def _file(self, request: web.Request) -> web.Response:
        file = _pick(self._slack.files, request.match_info["id"], "file")
        kind = file.mimetype if file.mimetype in PICTURES else "application/octet-stream"
        return web.Response(body=file.content, content_type=kind)

    async def _updates(self, request: web.Request) -> web.StreamResponse:
        viewer = _pick(self._people, request.query.get("user"), "person")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        changed = asyncio.Event()
        self._slack.watchers.append(changed.set)
        try:
            with suppress(ConnectionError):
                async for update in self._differences(viewer, changed):
                    await response.write(f"data: {json.dumps(update)}\n\n".encode())
        finally:
            self._slack.watchers.remove(changed.set)
        return response

    async def _differences(self, viewer: User, changed: asyncio.Event) -> AsyncIterator[Json]:
        sent: dict[str, Json] = {}
        while True:
            changed.clear()
            names = names_in(self._slack)
            now = {m.ts: message_view(m, names) for m in visible_messages(self._slack, viewer)}
            yield {
                "online": self._slack.connections > 0,
                "changed": [view for ts, view in now.items() if view != sent.get(ts)],
                "removed": list(sent.keys() - now.keys()),
            }
            sent = now
            await asyncio.sleep(FRAME_SECONDS)
            await changed.wait()

    def _action(self, act: Callable[[User, Form], Awaitable[Json | None]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            try:
                form = await request.post()
            except web.HTTPRequestEntityTooLarge as error:
                error.text = f"Files can be {MAX_UPLOAD_MB} MB in all. Attach a smaller one."
                raise
            return web.json_response(
                await act(_pick(self._people, form.get("user"), "person"), form)
            )

        return handle

    async def _say(self, user: User, form: Form) -> Json:
        channel = _pick(self._slack.channels, form.get("channel"), "channel")
        thread = self._message(user, form["thread"]) if form.get("thread") else None
        # A form's line breaks arrive as CRLF.
        typed = form.get("text", "").replace("\r\n", "\n").strip()
        text = to_slack(typed, names_in(self._slack))
        if text.split(maxsplit=1)[:1] == ["/bobbin"]:
            if thread:
                raise web.HTTPBadRequest(text="Slack has no slash commands inside threads.")
            before = self._slack.new_ts()
            _check_heard(await user.command(channel, text.removeprefix("/bobbin").strip()))
            return {"commandTs": before}
        files = {f.filename: f.file.read() for f in form.values() if isinstance(f, web.FileField)}
        message = await user.say(channel, text, thread=thread, files=files, wait=False)
        return {"ts": message.ts, "asksBobbin": self._slack.mention in text}

    async def _click(self, user: User, form: Form) -> None:
        try:
            _check_heard(await user.click(self._message(user, form.get("ts")), form["label"]))
        except LookupError:
            raise web.HTTPNotFound(text="That button is no longer there.") from None

    async def _delete(self, user: User, form: Form) -> None:
        await user.delete(self._message(user, form.get("ts")))

    def _message(self, user: User, ts: object) -> Message:
        return _pick({m.ts: m for m in visible_messages(self._slack, user)}, ts, "message")
