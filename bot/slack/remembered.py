"""`/bobbin memory`: lists and deletes the facts of the place where it is typed."""

from dataclasses import dataclass

from agent.memory import Fact, Memory
from bot.slack.access import Declined
from bot.slack.inert import escape
from bot.slack.notices import respond
from bot.slack.requests import Address
from bot.slack.workspace import Workspace
from bot.turns.runs import Outcome, Run

_CODE_LENGTH = 6


@dataclass(frozen=True)
class Remembered:
    workspace: Workspace

    async def run(self, run: Run) -> Outcome:
        if run.content is None:
            return Outcome("stopped")
        address = Address(**run.address)
        try:
            await self.workspace.gate.admit(address)
            answer = await self._answer(address, run.content["words"]["text"].casefold().split())
        except Declined as declined:
            answer = str(declined)
        await respond(self.workspace.slack, run.content["response_url"], answer)
        return Outcome("done")

    async def _answer(self, address: Address, words: list[str]) -> str:
        memory, scope = Memory(self.workspace.database), self.workspace.ids.memory(address)
        facts = await memory.facts(scope)
        if len(words) == 1:
            return _listing(facts, "in our DMs" if address.is_dm else "in this channel")
        chosen = [fact for fact in facts if words[-1] in ("all", _code(fact))]
        for fact in chosen:
            await memory.delete(scope, fact.id)
        if not chosen:
            return "I have no such fact here. `/bobbin memory` lists them, each with its code."
        return "\n".join(["Forgotten:", *(f"• {escape(fact.text)}" for fact in chosen)])


def _listing(facts: list[Fact], where: str) -> str:
    if not facts:
        return f"I remember nothing {where}. Ask me to remember something and I will."
    lines = [f"• `{_code(fact)}` {escape(fact.text)}" for fact in facts]
    how = "Delete one with `/bobbin memory forget <code>`, or all with `/bobbin memory forget all`."
    return "\n".join([f"What I remember {where}:", *lines, how])


def _code(fact: Fact) -> str:
    """Unlike a place in the list, it stays the same while others come and go."""
    return fact.id[-_CODE_LENGTH:].casefold()
