"""The simulator as a test sees it: set the scene, then read what the app did."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Self

from bot.playground.loopback import serve
from bot.playground.slack.api import APP_TOKEN, BOT_TOKEN, WebApi
from bot.playground.slack.calls import ApiCall
from bot.playground.slack.delivery import SIGNING_SECRET, Courier, Delivery, first_attempts
from bot.playground.slack.faults import Faults
from bot.playground.slack.interactions import Interactions
from bot.playground.slack.limits import RateLimits
from bot.playground.slack.messages import Message, Version
from bot.playground.slack.people import User
from bot.playground.slack.records import TEAM_ID, Account, Channel, ChannelKind
from bot.playground.slack.workspace import Workspace


class SlackSimulator(Workspace):
    """One workspace with one installed app. Without `scopes`, the app has them all."""

    bot_token = BOT_TOKEN
    app_token = APP_TOKEN
    signing_secret = SIGNING_SECRET
    team_id = TEAM_ID

    def __init__(
        self,
        *,
        latency: float = 0,
        rate_scale: float = 1,
        scopes: Iterable[str] | None = None,
        ack_deadline: float = 3,
        retry_delays: Sequence[float] = (1, 60, 300),
        seed: int = 0,
    ) -> None:
        super().__init__(Courier(seed, ack_deadline, retry_delays), scopes)
        self.faults = Faults(seed)
        self.limits = RateLimits(rate_scale)
        self._interactions = Interactions(self)
        self.api = WebApi(self, self._interactions, self.limits, self.faults)
        self.api.latency = latency
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self.origin = await self._stack.enter_async_context(serve(self.api.application()))
        self._stack.push_async_callback(self.courier.close)
        self._stack.callback(self.faults.clear)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    @property
    def api_url(self) -> str:
        return f"{self.origin}/api/"

    @property
    def mention(self) -> str:
        return self.bot.mention

    # Setting the scene

    def add_user(
        self, name: str, *, tz: str = "UTC", guest: bool = False, team: str = TEAM_ID
    ) -> User:
        user = User(id=self.new_id("U"), name=name, workspace=self, interactions=self._interactions)
        user.tz, user.guest, user.team = tz, guest, team
        self.users[user.id] = user
        return user

    def add_bot(self, name: str) -> User:
        """Another app, which can `say` things with blocks and attachments."""
        bot = self.add_user(name)
        bot.bot_id = self.new_id("B")
        return bot

    def add_channel(
        self,
        name: str,
        *,
        private: bool = False,
        joined: bool = True,
        shared: bool = False,
        members: list[Account] | None = None,
        kind: ChannelKind | None = None,
    ) -> Channel:
        """`kind="mpim"` makes a group DM, and `kind="im", joined=False` other people's DM."""
        kind = kind or ("group" if private else "channel")
        channel_id = self.new_id("D" if kind == "im" else "C")
        self.channels[channel_id] = Channel(
            id=channel_id, name=name, kind=kind, joined=joined, shared=shared, members=members
        )
        return self.channels[channel_id]

    def revoke_token(self) -> None:
        self.api.revoked = True

    # Delivery

    def deliver_to(self, *urls: str) -> None:
        """Send signed HTTP requests, each to one of these, instead of using Socket Mode."""
        self.courier.request_urls = urls

    @property
    def connections(self) -> int:
        return len(self.courier.sockets.open)

    async def connected(self, count: int = 1) -> None:
        """Wait until this many sockets are open."""
        async with self.courier.sockets.changed:
            await self.courier.sockets.changed.wait_for(lambda: self.connections >= count)

    async def disconnect(self, reason: str | None = "refresh_requested") -> None:
        """Tell every socket to reconnect; with no reason, just close them."""
        await self.courier.sockets.disconnect(reason)

    async def redeliver(self, subject: Message | Delivery) -> None:
        """Send a message's events, or one delivery, again under the same ids."""
        originals = subject.deliveries if isinstance(subject, Message) else [subject]
        await first_attempts([self.courier.send(each.kind, each.payload) for each in originals])

    async def add_link_preview(self, message: Message, url: str, title: str = "A page") -> None:
        message.attachments = [{"from_url": url, "title": title, "title_link": url}]
        unchanged = Version(message.text, message.blocks)
        await first_attempts(self.revise(message, unchanged, by_hand=False))

    async def settled(self) -> None:
        """Wait until every delivery has been acknowledged or has run out of retries."""
        while self.courier.under_way:
            await asyncio.wait(self.courier.under_way)

    # What happened

    def thread(self, root: Message) -> list[Message]:
        """The replies under a root, oldest first."""
        return list(root.replies)

    def replies_to(self, question: Message) -> list[Message]:
        """The bot's messages since this one, in its thread or at the top level of its DM."""
        around = (question.root or question).replies
        if question.channel.kind == "im" and not question.root:
            around = question.channel.messages
        return [m for m in around if m.author is self.bot and m.ts > question.ts]

    def ephemerals(self, user: Account) -> list[Message]:
        return [message for message in self.whispers if message.only_for is user]

    @property
    def calls(self) -> list[ApiCall]:
        return self.api.calls

    def calls_to(self, method: str) -> list[ApiCall]:
        return [call for call in self.calls if call.method == method]

    @property
    def rate_limited(self) -> int:
        """The 429s that the app earned, without the injected ones."""
        return sum(call.outcome == "ratelimited" and not call.injected for call in self.calls)

    @property
    def deliveries(self) -> list[Delivery]:
        return self.courier.deliveries

    @property
    def ack_latencies(self) -> list[float]:
        return [each.ack_latency for each in self.deliveries if each.ack_latency is not None]
