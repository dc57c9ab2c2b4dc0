"""One request to the gateway, read the same way in both dialects."""

import re
import time
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]

_RESULT_HEADING = re.compile(r"^Tool Result \[[^\]\n]*\]:\n?", re.MULTILINE)
_LISTED_TOOL = re.compile(r'"(?:tool_)?name": ?"([\w-]+)"')


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "text")


@dataclass(eq=False)
class Request:
    dialect: Literal["openai", "token"]
    body: Json = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    at: float = field(default_factory=time.time)
    first_token_at: float | None = None
    last_token_at: float | None = None
    closed_early: bool = False
    """Whether the client hung up before the reply had ended."""

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def model(self) -> str | None:
        return self.body.get("model")

    @property
    def system(self) -> str:
        return "\n\n".join(text_of(m) for m in self.messages if m["role"] == "system")

    @property
    def text(self) -> str:
        """Everything that the model was given to read, the arguments of past calls included."""
        pieces = []
        for message in self.messages:
            pieces.append(text_of(message))
            pieces += (call["function"]["arguments"] for call in message.get("tool_calls") or ())
        return "\n".join(pieces)

    @property
    def questions(self) -> list[str]:
        return [text_of(message) for message in self.messages if self._is_question(message)]

    @property
    def question(self) -> str:
        """The last thing that a person said."""
        return next(reversed(self.questions), "")

    @property
    def tool_results(self) -> list[str]:
        """The results that have come in since the last question."""
        results: list[str] = []
        for message in self.messages:
            if self._is_question(message):
                results.clear()
            elif message["role"] == "tool":
                results.append(text_of(message))
            elif message["role"] == "user":
                results += map(str.rstrip, _RESULT_HEADING.split(text_of(message))[1:])
        return results

    @property
    def tool_names(self) -> list[str]:
        """The tools on offer, which the token dialect can only list in its prompt."""
        if self.dialect == "token":
            return _LISTED_TOOL.findall(text_of(self.messages[0]))
        return [tool["function"]["name"] for tool in self.body.get("tools") or ()]

    def tool(self, ending: str) -> str | None:
        """The full name of an offered tool, to which MCP may have added its server's."""
        return next((name for name in self.tool_names if name.endswith(ending)), None)

    def _is_question(self, message: Json) -> bool:
        is_result = self.dialect == "token" and _RESULT_HEADING.match(text_of(message))
        return message["role"] == "user" and not is_result
