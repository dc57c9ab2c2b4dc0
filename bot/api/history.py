"""Finds what is new in a request, whether it holds one message, the last few or all of them.

A message's id is `conversation/role and text/attempt`, each part hashed, so the ids that a
conversation has say what it has heard and how often.
"""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.turn import Message
from bot.api.bodies import Said
from bot.turns.direct import conversation_id, digest


@dataclass(frozen=True)
class Sent:
    thread: str
    earlier: Sequence[Said]
    question: Said
    run_id: str | None = None
    wording: str | None = None
    """The question as the agent is to read it, if that is more than the client's words."""

    @cached_property
    def conversation(self) -> str:
        return conversation_id("api", self.thread)

    def new_messages(self, known_ids: Sequence[str]) -> list[Message]:
        heard = [id.split("/")[1] for id in known_ids]
        id = self._id(self.question, self._attempt(heard))
        question = Message(id, self.wording or self.question.content, author="api")
        return [*map(self._message, self._unheard(Counter(heard))), question]

    def _attempt(self, heard: Sequence[str]) -> str | None:
        """What a retry has in common with its original. None if a retry can't be told apart.

        A whole history never comes twice by chance. One message, or the last few, may.
        """
        history = [self._content(each) for each in self.earlier if each.role != "system"]
        opening = _first_question(history)
        if opening and _first_question(heard) in (None, opening):
            return digest(" ".join(history))
        return self.run_id and digest(" ".join([self.run_id, *history]))

    def _unheard(self, heard: Counter[str]) -> Iterator[Said]:
        """Answers are matched by the question before them, since clients trim and restyle them."""
        follows_unheard = not heard
        for said in self.earlier:
            if said.role == "assistant":
                is_new = follows_unheard
            else:
                heard[content := self._content(said)] -= 1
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

    def _id(self, said: Said, attempt: str | None = None) -> str:
        return f"{self.conversation}/{self._content(said)}/{attempt or secrets.token_hex(8)}"

    def _content(self, said: Said) -> str:
        """Ids are logged and outlive retention. The thread's name keeps guesses from matching."""
        return f"{said.role}:{digest(f'{self.thread} {said.content.strip()}')}"


def _first_question(contents: Sequence[str]) -> str | None:
    return next((each for each in contents if each.startswith("user:")), None)
