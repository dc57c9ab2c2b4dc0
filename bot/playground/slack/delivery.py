"""Carry events, commands and clicks to the app, with Slack's deadline and retries."""

import asyncio
import hashlib
import hmac
import json
import random
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from bot.playground.slack.calls import Json
from bot.playground.slack.records import APP_ID

SIGNING_SECRET = "simulated-signing-secret"
MAX_CONNECTIONS = 10

Kind = Literal["events_api", "slash_commands", "interactive"]


@dataclass(eq=False)
class Delivery:
    kind: Kind
    payload: Json = field(repr=False)
    attempts: int = 0
    ack_latency: float | None = None
    response: Json = field(default_factory=dict)
    """What the app sent with its acknowledgement."""
    tried: asyncio.Event = field(default_factory=asyncio.Event, repr=False)
    """Set once the first attempt has ended, either way."""

    @property
    def acknowledged(self) -> bool:
        return self.ack_latency is not None


async def first_attempts(deliveries: Sequence[Delivery]) -> None:
    for delivery in deliveries:
        await delivery.tried.wait()


class Sockets:
    """The server's side of Socket Mode."""

    def __init__(self, chance: random.Random) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.open: list[web.WebSocketResponse] = []
        self.changed = asyncio.Condition()
        self._chance = chance
        self._tickets: set[str] = set()
        self._acks: dict[str, asyncio.Future[Json]] = {}

    def ticket(self) -> str:
        ticket = secrets.token_hex(8)
        self._tickets.add(ticket)
        return ticket

    async def accept(self, request: web.Request) -> web.StreamResponse:
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(compress=False, timeout=0.1)
        await socket.prepare(request)
        if len(self.open) >= MAX_CONNECTIONS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
        else:
            await self._listen(socket)
        return socket

    async def send(self, delivery: Delivery) -> Json:
        if not self.open:
            raise ConnectionError("no socket is open")
        envelope = _envelope(delivery)
        ack = self._acks[envelope["envelope_id"]] = asyncio.Future[Json]()
        try:
            await self._chance.choice(self.open).send_json(envelope)
            return await ack
        finally:
            del self._acks[envelope["envelope_id"]]

    async def disconnect(self, reason: str | None) -> None:
        for socket in list(self.open):
            self.open.remove(socket)
            with suppress(ConnectionError):
                if reason:
                    await socket.send_json({"type": "disconnect", "reason": reason})
                else:
                    await socket.close()

    async def _listen(self, socket: web.WebSocketResponse) -> None:
        hello = {"num_connections": len(self.open) + 1, "connection_info": {"app_id": APP_ID}}
        await socket.send_json({"type": "hello", **hello})
        async with self.changed:
            self.open.append(socket)
            self.changed.notify_all()
        self.on_change()
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    self._acknowledge(frame.json())
        finally:
            if socket in self.open:
                self.open.remove(socket)
            self.on_change()

    def _acknowledge(self, frame: Json) -> None:
        ack = self._acks.get(frame.get("envelope_id", ""))
        if ack and not ack.done():
            ack.set_result(frame.get("payload") or {})


def _envelope(delivery: Delivery) -> Json:
    is_event = delivery.kind == "events_api"
    retry = delivery.attempts - 1
    return {
        "envelope_id": secrets.token_hex(16),
        "type": delivery.kind,
        "payload": delivery.payload,
        "accepts_response_payload": not is_event,
        **(
            {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""} if is_event else {}
        ),
    }


def _signed_request(delivery: Delivery) -> tuple[bytes, dict[str, str]]:
    body, content_type = json.dumps(delivery.payload), "application/json"
    if delivery.kind != "events_api":
        form = delivery.payload if delivery.kind == "slash_commands" else {"payload": body}
        body, content_type = urlencode(form), "application/x-www-form-urlencoded"
    now = str(int(time.time()))
    digest = hmac.new(SIGNING_SECRET.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256)
    headers = {
        "content-type": content_type,
        "x-slack-request-timestamp": now,
        "x-slack-signature": f"v0={digest.hexdigest()}",
    }
    if retry := delivery.attempts - 1:
        headers |= {"x-slack-retry-num": str(retry), "x-slack-retry-reason": "http_timeout"}
    return body.encode(), headers


class Courier:
    def __init__(self, seed: int, ack_deadline: float, retry_delays: Sequence[float]) -> None:
        self.chance = random.Random(seed)
        self.sockets = Sockets(self.chance)
        self.ack_deadline = ack_deadline
        self.retry_delays = retry_delays
        self.request_urls: Sequence[str] = ()
        self.deliveries: list[Delivery] = []
        self.under_way: set[asyncio.Task[None]] = set()
        self._http: aiohttp.ClientSession | None = None

    def send(self, kind: Kind, payload: Json) -> Delivery:
        delivery = Delivery(kind, payload)
        self.deliveries.append(delivery)
        task = asyncio.create_task(self._deliver(delivery))
        self.under_way.add(task)
        task.add_done_callback(self.under_way.discard)
        return delivery

    async def close(self) -> None:
        for task in self.under_way:
            task.cancel()
        await asyncio.gather(*self.under_way, return_exceptions=True)
        await self.sockets.disconnect(None)
        if self._http:
            await self._http.close()

    async def _deliver(self, delivery: Delivery) -> None:
        try:
            await self._attempt(delivery)
        finally:
            delivery.tried.set()
        for delay in self.retry_delays if delivery.kind == "events_api" else ():
            if delivery.acknowledged:
                return
            await asyncio.sleep(delay)
            await self._attempt(delivery)

    async def _attempt(self, delivery: Delivery) -> None:
        delivery.attempts += 1
        started = time.monotonic()
        with suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
            async with asyncio.timeout(self.ack_deadline):
                send = self._post if self.request_urls else self.sockets.send
                delivery.response = await send(delivery)
            delivery.ack_latency = time.monotonic() - started

    async def _post(self, delivery: Delivery) -> Json:
        self._http = self._http or aiohttp.ClientSession(raise_for_status=True)
        body, headers = _signed_request(delivery)
        url = self.chance.choice(self.request_urls)
        async with self._http.post(url, data=body, headers=headers) as response:
            text = await response.text()
        if text and response.content_type == "application/json":
            return dict(json.loads(text))
        return {"text": text} if text else {}
