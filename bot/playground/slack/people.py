"""What people, and other apps, do in Slack.

Each action returns once the app has acknowledged its events or missed the deadline, so that
consecutive lines of a test arrive in order. Retries go on in the background.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.playground.slack.calls import Json
from bot.playground.slack.delivery import Delivery, first_attempts
from bot.playground.slack.interactions import Interactions
from bot.playground.slack.messages import Message, Version, buttons_in
from bot.playground.slack.records import Account, Channel, File
from bot.playground.slack.workspace import Workspace


@dataclass(eq=False, kw_only=True)
class User(Account):
    workspace: Workspace = field(repr=False)
    interactions: Interactions = field(repr=False)

    @property
    def dm(self) -> Channel:
        """This person's conversation with the bot."""
        return self.workspace.dm_with(self)

    async def say(
        self,
        channel: Channel,
        text: str = "",
        *,
        thread: Message | None = None,
        files: Mapping[str, bytes | str] | None = None,
        blocks: Sequence[Json] = (),
        attachments: Sequence[Json] = (),
        broadcast: bool = False,
        wait: bool = True,
    ) -> Message:
        """`text` is in Slack's own encoding: `<@U1>`, `<https://x|label>`, `&amp;`."""
        message = Message(
            channel=channel,
            author=self,
            versions=[Version(text, list(blocks))],
            root=thread and (thread.root or thread),
            files=[self._upload(name, content) for name, content in (files or {}).items()],
            attachments=list(attachments),
            broadcast=broadcast,
        )
        self.workspace.publish(message)
        if wait:
            await first_attempts(message.deliveries)
        return message

    async def edit(self, message: Message, text: str) -> None:
        await first_attempts(self.workspace.revise(message, Version(text, []), by_hand=True))

    async def delete(self, message: Message) -> None:
        """Anyone's message, as an administrator can."""
        await first_attempts(self.workspace.remove(message))

    async def command(self, channel: Channel, text: str = "", *, name: str = "/bobbin") -> Delivery:
        return await self.interactions.command(self, channel, name, text)

    async def click(self, message: Message, label: str, *, seen: Version | None = None) -> Delivery:
        """Press the button with this label or value. `seen` is a version still on their screen."""
        version = seen or message.versions[-1]
        for button in (button for block in version.blocks for button in buttons_in(block)):
            if label in (button.label, button.action.get("value")):
                return await self.interactions.click(self, message, button)
        raise LookupError(f"{message} has no button {label!r}, only {version.buttons}")

    def _upload(self, name: str, content: bytes | str) -> File:
        data = content.encode() if isinstance(content, str) else content
        return self.workspace.store(File(name, data))
