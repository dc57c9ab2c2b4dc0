"""`/bobbin`: what can be answered at once is; the rest is queued."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from bot import wording
from bot.slack.inert import escape
from bot.slack.intake import LONGEST_MESSAGE, TOO_LONG, TOO_MANY
from bot.slack.requests import Command, Words
from bot.slack.workspace import Workspace
from bot.turns.inbox import NewTurn

_HELP = """\
*Mention me* in a channel and I answer in a thread, or *send me a DM*. \
While a thread is just you and me, you needn't mention me again.
• `/bobbin <question>` opens a thread with your question
• `/bobbin new` starts our DM afresh
• `/bobbin memory` lists what I remember here
• `/bobbin run <name>` works through a runbook{runbooks}
• Begin with `as <name>` to choose a specialist: {specialists}
• Say `stop`, or press Stop, to cut an answer short"""


@dataclass(frozen=True)
class Commands:
    workspace: Workspace

    async def receive(self, command: Command) -> str:
        """What to say to the person in private; nothing if the answer is on its way."""
        if len(command.text) > LONGEST_MESSAGE:
            return TOO_LONG
        match command.text.casefold().split():
            case [] | ["help"]:
                return self._help()
            case ["new"]:
                return await self._start_afresh(command)
            case ["memory"] | ["memory", "forget" | "delete", _]:
                return await self._queue(command, "memory", Words(command.text))
            case ["run"]:
                return f"Name a runbook: `/bobbin run <name>`. {self._runbooks()}"
            case ["run", name, *details] if name in self._runbook_names() or not details:
                return await self._run(command, name)
        return await self._queue(command, "opening", Words(command.text))

    def _help(self) -> str:
        config = self.workspace.config
        runbooks = f": {escape(', '.join(config.runbooks))}" if config.runbooks else ""
        return _HELP.format(
            runbooks=runbooks, specialists=escape(", ".join(config.specialist_names))
        )

    async def _start_afresh(self, command: Command) -> str:
        if not command.address.is_dm:
            return "`/bobbin new` is for our DM. In a channel, each thread starts afresh by itself."
        await self.workspace.database.execute(
            "INSERT INTO slack_fresh_starts AS known VALUES (%s, 1)"
            " ON CONFLICT (person) DO UPDATE SET number = known.number + 1",
            [command.address.user],
        )
        return "Done. Your next message to me starts a new conversation."

    async def _run(self, command: Command, name: str) -> str:
        if name not in self._runbook_names():
            return f"I have no runbook called `{escape(name)}`. {self._runbooks()}"
        runbook = self.workspace.config.runbooks[self._runbook_names()[name]]
        details = "".join(command.text.split(maxsplit=2)[2:])
        text = wording.runbook_question(name, escape(runbook.prompt), details)
        words = Words(text, specialist=runbook.specialist, checklist=runbook.steps)
        return await self._queue(command, "opening", words)

    def _runbook_names(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.workspace.config.runbooks}

    def _runbooks(self) -> str:
        if names := ", ".join(self.workspace.config.runbooks):
            return f"I have: {escape(names)}."
        return "None is set up yet; they go in `bobbin.toml`."

    async def _queue(self, command: Command, kind: str, words: Words) -> str:
        key = self.workspace.ids.trigger(command.id)
        content = {"words": words.stored(), "response_url": command.response_url}
        turn = NewTurn(
            *(key, key, kind, datetime.now(UTC), asdict(command.address), content),
            person=command.address.user,
        )
        return "" if await self.workspace.inbox.accept(turn) else TOO_MANY
