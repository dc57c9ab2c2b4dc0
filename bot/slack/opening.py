"""Opens a thread for `/bobbin <question>`: posts the root, which then is a question like any."""

from dataclasses import dataclass, replace

from bot.slack import layout
from bot.slack.access import Declined
from bot.slack.api import SlackRefused
from bot.slack.decoding import decode, mentioned_users
from bot.slack.intake import Intake
from bot.slack.notices import respond
from bot.slack.posts import Content, Posts
from bot.slack.requests import Address, Words
from bot.slack.workspace import Workspace
from bot.turns.runs import Outcome, Run

_MOVED = "I can't post here, so I've answered in our DM. To ask here, invite me to the channel."


@dataclass(frozen=True)
class Opening:
    workspace: Workspace

    async def run(self, run: Run) -> Outcome:
        if run.content is None:
            return Outcome("stopped")
        slack, response_url = self.workspace.slack, run.content["response_url"]
        try:
            if await self._open(run, Address(**run.address), Words(**run.content["words"])):
                await respond(slack, response_url, _MOVED)
            return Outcome("done")
        except Declined as declined:
            await respond(slack, response_url, str(declined))
        except SlackRefused as refusal:
            await respond(slack, response_url, f"Sorry, Slack won't let me post ({refusal.code}).")
        return Outcome("declined")

    async def _open(self, run: Run, address: Address, words: Words) -> bool:
        """True if the thread had to go to the asker's DM."""
        directory = self.workspace.directory
        asker = await self.workspace.gate.admit(address)
        await self.workspace.gate.check_caps(address)
        names = await directory.names(mentioned_users(words.text))
        root = layout.question(decode(words.text, names), asker.name)
        try:
            await self._ask(run, address, root, words)
        except SlackRefused:
            dm = await self.workspace.slack.call("conversations.open", {"users": address.user})
            await self._ask(
                run, Address(dm["channel"]["id"], address.user, is_dm=True), root, words
            )
            return True
        return False

    async def _ask(self, run: Run, address: Address, root: Content, words: Words) -> None:
        workspace = self.workspace
        posts = Posts(workspace.slack, workspace.database, run, address.channel, None)
        await posts.recall()
        ts = await posts.ensure(f"root:{address.channel}", root)
        # The gate has just looked at the channel, and needn't look again.
        address = replace(address, ts=ts, thread_ts=ts, is_shared=False)
        await Intake(workspace).ask(workspace.ids.thread(address.channel, ts), address, words)
