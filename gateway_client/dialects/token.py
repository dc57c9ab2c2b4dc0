"""A custom gateway: the key in a `token` header, `text` and `usage` events, no native tools."""

from uuid import uuid4

from gateway_client._wire import Json, Usage
from gateway_client.dialects import Dialect

DEFAULT_PARAMETERS = {"temperature": 0.2, "max_tokens": 8000}


class TokenDialect(Dialect):
    auth_header = "token"
    names_model = False

    def body(self) -> Json:
        return {
            "messages": self.request.messages,
            "parameters": DEFAULT_PARAMETERS | self.request.parameters,
            # The server may keep context for each id, and the whole history is sent anyway.
            "threadId": str(uuid4()),
        }

    def read(self, event: Json) -> bool:
        match event:
            case {"type": "text", "text": str(text)}:
                self.reply.text.append(text)
            case {"type": "usage", "usage": dict(usage)}:
                self._read_usage(usage)
            case _:
                return False
        return True

    def _read_usage(self, usage: Json) -> None:
        written = int(usage.get("outputTokens") or 0)
        self.reply.usage = Usage(int(usage.get("inputTokens") or 0), written)
        # The protocol has no finish reason, so only the count shows that an answer was cut.
        if written >= self.request.parameters.get("max_tokens", DEFAULT_PARAMETERS["max_tokens"]):
            self.reply.finish_reason = "length"


DIALECT = TokenDialect
