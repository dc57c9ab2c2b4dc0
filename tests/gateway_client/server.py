"""A loopback gateway that sends exactly the bytes it is given, and refuses what strict ones do."""

import json
import re
import select
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()
"""A step that closes the connection in the middle of the body."""
HANG = threading.Event()
"""A step that sends nothing until the client leaves."""
PING_FOREVER = object()


@dataclass
class Response:
    steps: list
    """Bytes to send, a `threading.Event` to wait for, or one of the steps above."""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


@dataclass
class Received:
    path: str
    headers: Message
    body: dict
    client_port: int
    was_abandoned: bool = False


class Gateway(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, tls=None, is_strict=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.is_strict = is_strict
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests = []
        self._script = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def will(self, *responses):
        """Queue responses, lists of steps, or functions of the body. The last one repeats."""
        self._script = list(responses)

    @property
    def body(self):
        return self.requests[-1].body

    def respond(self, body):
        if self.is_strict and (problem := objection(body)):
            return failure(400, problem)
        response = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        response = response(body) if callable(response) else response
        return response if isinstance(response, Response) else Response(response)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        received = Received(self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(received)
        try:
            self.send(self.server.respond(body))
        except ConnectionError:
            received.was_abandoned = self.close_connection = True

    def send(self, response):
        self.send_response(response.status)
        for name, value in {**response.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        unsent = b""
        for step in response.steps:
            if isinstance(step, bytes):
                unsent += b"%x\r\n%s\r\n" % (len(step), step)
                continue
            self.wfile.write(unsent)
            unsent = b""
            self.pause(step)
        self.wfile.write(unsent + b"0\r\n\r\n")

    def pause(self, step):
        while step is PING_FOREVER or step is DROP or not step.is_set():
            if step is DROP or select.select([self.connection], [], [], 0.01)[0]:
                raise ConnectionAbortedError
            if step is PING_FOREVER:
                self.wfile.write(b"8\r\n: ping\n\n\r\n")

    def log_message(self, *arguments):
        pass


def objection(body):
    """The first thing that OpenAI, Bedrock or the token gateway would refuse in this body."""
    unanswered = []
    for position, message in enumerate(body["messages"]):
        calls = message.get("tool_calls", [])
        content = message["content"] or ""
        if not calls and not (content.strip() if isinstance(content, str) else content):
            return "empty content"
        if "\0" in content or (message["role"] == "system" and position):
            return "a NUL or a late system message"
        if message["role"] == "tool":
            if not unanswered or unanswered.pop(0) != message["tool_call_id"]:
                return "a result without its call"
        elif unanswered:
            return "a call without its result"
        if calls and not body.get("tools"):
            return "calls in the history, but no tools"
        for call in calls:
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            unanswered.append(call["id"])
    for tool in body.get("tools", []):
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", tool["function"]["name"]):
            return "an illegal tool name"
    return "a call without its result" if unanswered else None


def failure(status, message="It went wrong.", headers=None, **details):
    body = json.dumps({"error": {"message": message, **details}}).encode()
    return Response([body], status, {"Content-Type": "application/json", **(headers or {})})
