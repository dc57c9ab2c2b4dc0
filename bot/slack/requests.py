"""Slack's events, commands and clicks as typed values."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from agent.database import storable
from bot.slack.api import Identity, Payload
from bot.slack.decoding import mentioned_users
from bot.slack.message_text import message_text

_SPOKEN_SUBTYPES = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
_FILE_FIELDS = ("id", "name", "size", "mode", "file_access", "url_private_download")


@dataclass(frozen=True)
class Address:
    """Where a question was asked, and by whom."""

    channel: str
    user: str
    ts: str = ""
    """Empty for a slash command, which leaves no message."""
    thread_ts: str | None = None
    is_dm: bool = False
    is_shared: bool | None = None
    """Whether another organisation is in the channel. None if the payload did not say."""
    is_mention: bool = True

    @property
    def reply_thread(self) -> str | None:
        """The thread that the reply goes to. A DM's top level is answered at top level."""
        return self.thread_ts or (None if self.is_dm else self.ts)

    @property
    def team_channel(self) -> str | None:
        """The channel, for limits and caps. A DM counts as none."""
        return None if self.is_dm else self.channel


@dataclass(frozen=True)
class Words:
    """What a person said, still in Slack's encoding."""

    text: str
    files: list[Payload] = field(default_factory=list)
    specialist: str | None = None
    checklist: list[str] = field(default_factory=list)

    def stored(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Said:
    channel: str
    ts: str
    thread_ts: str | None
    """None at top level, and for a thread's root."""
    user: str | None
    """None for a bot."""
    bot: str | None
    name: str | None
    typed: str
    """The text alone, without anything forwarded or attached."""
    words: Words
    is_dm: bool = False
    is_shared: bool | None = None

    def is_from(self, me: Identity) -> bool:
        """A file that Bobbin shares may come back with its user id alone."""
        return self.bot == me.bot or self.user == me.user

    def is_addressed_to(self, me: Identity) -> bool:
        return self.is_dm or me.user in mentioned_users(self.typed)

    def address(self, is_mention: bool) -> Address | None:
        """Where an answer would go. None for a bot, which gets none."""
        if self.user is None:
            return None
        return Address(
            self.channel, self.user, self.ts, self.thread_ts, self.is_dm, self.is_shared, is_mention
        )


@dataclass(frozen=True)
class Edited:
    said: Said


@dataclass(frozen=True)
class Deleted:
    channel: str
    ts: str
    thread_ts: str | None


@dataclass(frozen=True)
class Command:
    id: str
    address: Address
    text: str
    response_url: str


@dataclass(frozen=True)
class Click:
    id: str
    address: Address
    action: str
    value: str


def is_echo(body: Payload, bot: str) -> bool:
    """Whether this event is just a post or an edit of the bot's, coming back."""
    event = body.get("event") or {}
    message = event.get("message") or event
    return message.get("bot_id") == bot and message.get("subtype") in _SPOKEN_SUBTYPES


def parse_event(body: Payload) -> Said | Edited | Deleted | None:
    event = body["event"]
    channel = event.get("channel")
    if event.get("type") not in ("message", "app_mention") or not channel:
        return None
    before, after = event.get("previous_message") or {}, event.get("message") or {}
    match event.get("subtype"):
        case "message_deleted":
            return Deleted(channel, event["deleted_ts"], before.get("thread_ts"))
        case "message_changed" if after.get("subtype") == "tombstone":
            return Deleted(channel, after["ts"], after["ts"])
        case "message_changed":
            said = parse_message(after, channel) if after.get("edited") else None
            return Edited(said) if said and said.user else None
    is_dm = event.get("channel_type") == "im"
    return parse_message(event, channel, is_dm, body.get("is_ext_shared_channel"))


def parse_message(
    message: Payload, channel: str, is_dm: bool = False, is_shared: bool | None = None
) -> Said | None:
    """None for what nobody said: joins, topic changes and the like."""
    if message.get("subtype") not in _SPOKEN_SUBTYPES or "ts" not in message:
        return None
    bot = message.get("bot_id") or ("slackbot" if message.get("user") == "USLACKBOT" else None)
    files = [
        {name: file[name] for name in _FILE_FIELDS if name in file}
        for file in message.get("files") or ()
    ]
    return Said(
        channel=channel,
        ts=message["ts"],
        thread_ts=None if message.get("thread_ts") == message["ts"] else message.get("thread_ts"),
        user=None if bot else message.get("user"),
        bot=bot,
        name=_speaker_name(message),
        typed=message.get("text") or "",
        words=Words(storable(message_text(message)), files),
        is_dm=is_dm,
        is_shared=is_shared,
    )


def parse_command(body: Payload) -> Command:
    is_dm = body.get("channel_name") == "directmessage"
    address = Address(body["channel_id"], body["user_id"], is_dm=is_dm)
    text = storable(body.get("text", "")).strip()
    return Command(body["trigger_id"], address, text, body["response_url"])


def parse_click(body: Payload) -> Click:
    action = body["actions"][0]
    thread_ts = (body.get("message") or {}).get("thread_ts")
    address = Address(body["channel"]["id"], body["user"]["id"], thread_ts=thread_ts)
    return Click(body["trigger_id"], address, action["action_id"], action.get("value", ""))


def time_of(ts: str) -> datetime:
    seconds, _, fraction = ts.partition(".")
    microsecond = int(fraction.ljust(6, "0")[:6])
    return datetime.fromtimestamp(int(seconds), UTC).replace(microsecond=microsecond)


def _speaker_name(message: Payload) -> str | None:
    profile = message.get("user_profile") or {}
    name: str | None = (
        message.get("username")
        or (message.get("bot_profile") or {}).get("name")
        or profile.get("display_name")
        or profile.get("real_name")
    )
    return name and storable(name)
