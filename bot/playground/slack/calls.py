"""One Web API call: its arguments in any of Slack's encodings, and how it ended."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


class Refusal(Exception):
    """Slack's `{"ok": false}`. The detail tells a developer which rule was broken."""

    def __init__(self, error: str, detail: str = "", **fields: Any) -> None:
        super().__init__(error)
        self.body: Json = {"ok": False, "error": error, **fields}
        if detail:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {detail}"]}


@dataclass(eq=False)
class ApiCall:
    method: str
    arguments: Json
    at: float = field(default_factory=time.time)
    outcome: str = "pending"
    """`ok`, an error code, `http_503` or `dropped`."""
    injected: bool = False
    """Whether a fault met this call."""

    def required(self, name: str) -> str:
        if self.arguments.get(name) is None:
            raise Refusal("invalid_arguments", f"missing required field: {name}")
        return self.text(name)

    def text(self, name: str) -> str:
        value = self.arguments.get(name) or ""
        if not isinstance(value, str):
            raise Refusal("invalid_arguments", f"{name} must be a string")
        return value

    def number(self, name: str, default: int = 0) -> int:
        try:
            return int(self.arguments.get(name) or default)
        except (TypeError, ValueError):
            raise Refusal("invalid_arguments", f"{name} must be a number") from None

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.arguments.get(name)
        return default if value is None else value in (True, "1", "true")

    def structure(self, name: str, kind: type, error: str) -> Any:
        """A list or object, which forms and query strings carry as JSON text."""
        value = self.arguments.get(name)
        try:
            value = json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise Refusal(error, f"{name} is not JSON") from None
        if value is not None and not isinstance(value, kind):
            raise Refusal(error, f"{name} must be a {kind.__name__}")
        return value
