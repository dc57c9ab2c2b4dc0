"""Accounts, channels and files, and the shapes in which Slack sends them."""

import mimetypes
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from bot.playground.slack.calls import Json

if TYPE_CHECKING:
    from bot.playground.slack.messages import Message

TEAM_ID = "T0PLAYGROUND"
APP_ID = "A0BOBBIN"

ChannelKind = Literal["channel", "group", "im", "mpim"]


def present(**fields: Any) -> Json:
    """Slack leaves out a field that has nothing in it."""
    return {name: value for name, value in fields.items() if value}


@dataclass(eq=False, kw_only=True)
class Account:
    id: str
    name: str
    tz: str = "UTC"
    team: str = TEAM_ID
    guest: bool = False
    bot_id: str | None = None

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", ".")

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.handle,
            "real_name": self.name,
            "tz": self.tz,
            "deleted": False,
            "is_bot": self.bot_id is not None,
            "is_restricted": self.guest,
            "is_ultra_restricted": False,
            "profile": {"display_name": self.name, "real_name": self.name, "team": self.team},
        }


@dataclass(eq=False, kw_only=True)
class Channel:
    id: str
    name: str
    kind: ChannelKind = "channel"
    joined: bool = True
    """Whether the bot is a member."""
    archived: bool = False
    shared: bool = False
    """Whether another organisation is in it, through Slack Connect."""
    members: list[Account] | None = field(default=None, repr=False)
    """None stands for everybody."""
    by_ts: dict[str, "Message"] = field(default_factory=dict, repr=False)

    @property
    def messages(self) -> list["Message"]:
        """What stands at top level, oldest first."""
        return [m for m in self.by_ts.values() if m.root is None or m.broadcast]

    def scope(self, access: str) -> str:
        family = {"channel": "channels", "group": "groups"}.get(self.kind, self.kind)
        return f"{family}:{access}"

    def to_json(self) -> Json:
        common = {"id": self.id, "is_archived": self.archived, "context_team_id": TEAM_ID}
        if self.kind == "im" and self.members:
            return {**common, "is_im": True, "is_org_shared": False, "user": self.members[0].id}
        return {
            **common,
            "name": self.name,
            "is_channel": self.kind != "mpim",
            "is_im": False,
            "is_mpim": self.kind == "mpim",
            "is_private": self.kind != "channel",
            "is_member": self.joined,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "is_org_shared": False,
            "is_pending_ext_shared": False,
        }


@dataclass(eq=False)
class File:
    name: str
    content: bytes = field(repr=False)
    title: str = ""
    id: str = ""
    origin: str = field(default="", repr=False)

    @property
    def mimetype(self) -> str:
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"

    def to_json(self) -> Json:
        folder = f"{self.origin}/files-pri/{TEAM_ID}-{self.id}"
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title or self.name,
            "mimetype": self.mimetype,
            "filetype": PurePosixPath(self.name).suffix.lstrip(".").lower() or "binary",
            "size": len(self.content),
            "mode": "hosted",
            "file_access": "visible",
            "url_private": f"{folder}/{quote(self.name, safe='')}",
            "url_private_download": f"{folder}/download/{quote(self.name, safe='')}",
        }
