"""Finds what is new in a request, whether it holds one message, the last few or all of them.

A message's id is `conversation/role and text/attempt`, each part hashed, so the ids that a
conversation has say what it has heard and how often.
"""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent.turn import Message
from bot.api.bodies import Said
from bot.turns.direct import digest


@dataclass(frozen=True)
class Sent:
    conversation: str
    earlier: Sequence[Said]
    question: Said
    run_id: str | None = None
    wording: str | None = None
    """The question as the agent is to read it, if that is more than the client's words."""

    def new_messages(self, known_ids: Sequence[str]) -> list[Message]:
        question = Message(
            self._retried_id(known_ids) or self._id(self.question, self.run_id),
            self.wording or self.question.content,
            author="api",
        )
        heard = Counter(id.split("/")[1] for id in known_ids)
        return [*map(self._message, self._unheard(heard)), question]

    def _retried_id(self, known_ids: Sequence[str]) -> str | None:
        """A whole history with nothing added is a retry. One message alone may be said twice."""
        asked = [id for id in known_ids if id.split("/")[1].startswith("user:")]
        sent = [_content(each) for each in (*self.earlier, self.question) if each.role == "user"]
        has_history = any(each.role != "system" for each in self.earlier)
        return asked[-1] if has_history and sent == [id.split("/")[1] for id in asked] else None

    def _unheard(self, heard: Counter[str]) -> Iterator[Said]:
        """Answers are matched by the question before them, since clients trim and restyle them."""
        follows_unheard = not heard
        for said in self.earlier:
            if said.role == "assistant":
                is_new = follows_unheard
            else:
                heard[content := _content(said)] -= 1
                is_new = heard[content] < 0
                follows_unheard = is_new if said.role == "user" else follows_unheard
            if is_new:
                yield said

    def _message(self, said: Said) -> Message:
        id = self._id(said)
        if said.role == "system":
            # Only the operator instructs the model. This is one more program's message.
            return Message(id, said.content, "The calling app", role="bot", author="api")
        if said.role == "assistant":
            return Message(id, said.content, role="assistant", author="api")
        return Message(id, said.content, author="api")

    def _id(self, said: Said, run_id: str | None = None) -> str:
        attempt = digest(run_id) if run_id else secrets.token_hex(8)
        return f"{self.conversation}/{_content(said)}/{attempt}"


def _content(said: Said) -> str:
    return f"{said.role}:{digest(said.content.strip())}"
