"""The state of one Slack workspace, and the events that changes to it raise."""

import itertools
import time
from collections.abc import Callable, Iterable

from bot.playground.slack.calls import Json, Refusal
from bot.playground.slack.delivery import Courier, Delivery
from bot.playground.slack.messages import Message, Version
from bot.playground.slack.records import APP_ID, TEAM_ID, Account, Channel, File


class Workspace:
    def __init__(self, courier: Courier, scopes: Iterable[str] | None) -> None:
        self.courier = courier
        self.origin = ""
        self.bot = Account(id="U0BOBBIN", name="Bobbin", bot_id=f"B{APP_ID[1:]}")
        self.users: dict[str, Account] = {self.bot.id: self.bot}
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.whispers: list[Message] = []
        self.scopes = None if scopes is None else set(scopes)
        self.scopes_needed: set[str] = set()
        self.pings: list[str] = []
        self.unfurls: list[str] = []
        self.drop_events = False
        """While true, events are lost for good, as in an outage longer than the retries."""
        self.watchers: list[Callable[[], None]] = []
        courier.sockets.on_change = self.touch
        self._numbers = itertools.count(1)
        self._last_microsecond = 0

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers):08d}"

    def new_ts(self) -> str:
        self._last_microsecond = max(time.time_ns() // 1000, self._last_microsecond + 1)
        return "{}.{:06d}".format(*divmod(self._last_microsecond, 1_000_000))

    def granted(self, scope: str) -> bool:
        self.scopes_needed.add(scope)
        return self.scopes is None or scope in self.scopes

    def require(self, scope: str) -> None:
        if not self.granted(scope):
            provided = ",".join(sorted(self.scopes or ()))
            raise Refusal("missing_scope", needed=scope, provided=provided)

    def find_user(self, user_id: str) -> Account:
        if user_id not in self.users:
            raise Refusal("user_not_found")
        return self.users[user_id]

    def find_channel(self, channel_id: str) -> Channel:
        """A channel that the bot can know of: a public one, or one that it is in."""
        channel = self.channels.get(channel_id)
        if channel is None or not (channel.joined or channel.kind == "channel"):
            raise Refusal("channel_not_found")
        return channel

    def writable_channel(self, channel_id: str) -> Channel:
        channel = self.find_channel(channel_id)
        if channel.archived:
            raise Refusal("is_archived")
        if not channel.joined and "chat:write.public" not in (self.scopes or ()):
            raise Refusal("not_in_channel")
        return channel

    def dm_with(self, user: Account) -> Channel:
        dm_id = f"D{user.id[1:]}"
        if dm_id not in self.channels:
            self.channels[dm_id] = Channel(id=dm_id, name=user.handle, kind="im", members=[user])
        return self.channels[dm_id]

    def store(self, file: File) -> File:
        file.id, file.origin = file.id or self.new_id("F"), self.origin
        self.files[file.id] = file
        return file

    def publish(self, message: Message) -> Message:
        message.ts = self.new_ts()
        if message.only_for:
            self.whispers.append(message)
        else:
            self._place(message)
            event = message.to_json()
            message.deliveries = self._announce(message.channel, event, self._mention(message))
        self.touch()
        return message

    def revise(self, message: Message, version: Version, *, by_hand: bool) -> list[Delivery]:
        """Only an edit by hand is marked "(edited)", and only that raises a mention again."""
        before = message.to_json()
        message.versions.append(version)
        if by_hand:
            message.edited_ts = self.new_ts()
        self.touch()
        if message.only_for:
            return []
        mention = self._mention(message) if by_hand else None
        return self._announce(message.channel, self._changed(message, before), mention)

    def remove(self, message: Message) -> list[Delivery]:
        """A root with replies leaves a tombstone, which goes when its last reply does."""
        before = message.to_json()
        message.deleted = True
        self.touch()
        if message.only_for:
            self.whispers.remove(message)
            return []
        if message.replies:
            return self._announce(message.channel, self._changed(message, before))
        self._unplace(message)
        event = self._hidden("message_deleted", deleted_ts=message.ts, previous_message=before)
        return self._announce(message.channel, event)

    def touch(self) -> None:
        for watcher in self.watchers:
            watcher()

    def raise_event(self, event: Json, *, shared: bool = False, team: str = TEAM_ID) -> Delivery:
        installation = {"team_id": TEAM_ID, "user_id": self.bot.id, "is_bot": True}
        grid = {"enterprise_id": None, "is_enterprise_install": False}
        payload = {
            "type": "event_callback",
            "team_id": team,
            "context_team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "event": event,
            "event_id": self.new_id("Ev"),
            "event_time": int(time.time()),
            "authorizations": [installation | grid],
            "is_ext_shared_channel": shared,
        }
        return self.courier.send("events_api", payload)

    def _place(self, message: Message) -> None:
        message.channel.by_ts[message.ts] = message
        if message.root:
            message.root.replies.append(message)
            if message.author is self.bot:
                message.root.status = ""

    def _unplace(self, message: Message) -> None:
        del message.channel.by_ts[message.ts]
        if root := message.root:
            root.replies.remove(message)
            if root.deleted and not root.replies:
                self._unplace(root)

    def _hidden(self, subtype: str, **fields: object) -> Json:
        return {
            "type": "message",
            "subtype": subtype,
            "hidden": True,
            "ts": self.new_ts(),
            **fields,
        }

    def _changed(self, message: Message, before: Json) -> Json:
        return self._hidden("message_changed", message=message.to_json(), previous_message=before)

    def _mention(self, message: Message) -> Json | None:
        mentioned = any(f"<@{self.bot.id}{end}" in message.text for end in ">|")
        if not mentioned or message.channel.kind == "im" or not self.granted("app_mentions:read"):
            return None
        event = message.to_json() | {"type": "app_mention", "team": message.author.team}
        event.pop("subtype", None)
        return event

    def _announce(
        self, channel: Channel, event: Json, mention: Json | None = None
    ) -> list[Delivery]:
        if self.drop_events or not channel.joined:
            return []
        events = [mention] if mention else []
        if self.granted(channel.scope("history")):
            events.append(event | {"channel_type": channel.kind})
        self.courier.chance.shuffle(events)
        # In a shared channel the wrapper can name the author's team, not the installation's.
        return [
            self.raise_event(
                each | {"channel": channel.id, "event_ts": each["ts"]},
                shared=channel.shared,
                team=each.get("user_team", TEAM_ID),
            )
            for each in events
        ]
