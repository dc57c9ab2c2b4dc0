"""A message, every version of it, and the views that tests read."""

import html
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bot.playground.slack.calls import Json
from bot.playground.slack.delivery import Delivery
from bot.playground.slack.records import Account, Channel, File, present


def objects_in(value: Any) -> Iterator[Json]:
    """Every object in a JSON value, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def unescape(text: str) -> str:
    return re.sub("&(amp|lt|gt);", lambda entity: html.unescape(entity[0]), text)


def shown(text: Json) -> str:
    """A text object's words, as a reader sees its entities."""
    return unescape(text["text"]) if text["type"] == "mrkdwn" else str(text["text"])


class Button(NamedTuple):
    label: str
    action: Json
    """The entry of `actions` that a click sends."""
    style: str | None = None


def buttons_in(block: Json) -> Iterator[Button]:
    for element in objects_in(block):
        if element.get("type") == "button":
            faces = [element]
        elif element.get("type") == "feedback_buttons":
            faces = [element["positive_button"], element["negative_button"]]
        else:
            continue
        for face in faces:
            action = present(
                type=element["type"],
                block_id=block.get("block_id", "auto"),
                action_id=element.get("action_id", "auto"),
                text=face["text"],
                value=face.get("value"),
            )
            yield Button(face["text"]["text"], action, face.get("style"))


@dataclass(frozen=True)
class Version:
    """What a message said from one moment on."""

    text: str
    blocks: list[Json]
    at: float = field(default_factory=time.time)

    @property
    def markdown(self) -> str:
        return "\n\n".join(b["text"] for b in self.blocks if b["type"] == "markdown")

    @property
    def context_lines(self) -> list[str]:
        contexts = (b["elements"] for b in self.blocks if b["type"] == "context")
        return [" ".join(shown(e) for e in elements if "text" in e) for elements in contexts]

    @property
    def buttons(self) -> list[str]:
        return [button.label for block in self.blocks for button in buttons_in(block)]

    @property
    def visible_text(self) -> str:
        """Every word on show, whichever blocks carry it. With blocks, `text` is not shown."""
        if not self.blocks:
            return unescape(self.text)
        pieces = (o for o in objects_in(self.blocks) if isinstance(o.get("text"), str))
        return "\n".join(shown(piece) for piece in pieces)


@dataclass(eq=False, repr=False, kw_only=True)
class Message:
    """A live view: it changes as the message is edited."""

    channel: Channel
    author: Account
    versions: list[Version]
    ts: str = ""
    root: "Message | None" = None
    replies: list["Message"] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    broadcast: bool = False
    only_for: Account | None = None
    """The one person who sees an ephemeral message."""
    may_unfurl: bool = False
    edited_ts: str | None = None
    deleted: bool = False
    status: str = ""
    """What the app shows under this message's thread."""
    deliveries: list[Delivery] = field(default_factory=list)
    """The events that announced it."""

    def __repr__(self) -> str:
        return f"<{self.author.name} at {self.ts}: {self.visible_text[:200]!r}>"

    @property
    def text(self) -> str:
        return self.versions[-1].text

    @property
    def blocks(self) -> list[Json]:
        return self.versions[-1].blocks

    @property
    def markdown(self) -> str:
        return self.versions[-1].markdown

    @property
    def context_lines(self) -> list[str]:
        return self.versions[-1].context_lines

    @property
    def buttons(self) -> list[str]:
        return self.versions[-1].buttons

    @property
    def visible_text(self) -> str:
        return self.versions[-1].visible_text

    @property
    def tags(self) -> Json:
        """The payload of its metadata."""
        return dict(self.metadata["event_payload"]) if self.metadata else {}

    @property
    def thread_ts(self) -> str | None:
        if self.root:
            return self.root.ts
        return self.ts if self.replies else None

    def to_json(self, *, all_metadata: bool = True) -> Json:
        place = {"type": "message", "ts": self.ts, **self._thread_fields()}
        if self.deleted:
            stub = {"subtype": "tombstone", "text": "This message was deleted.", "hidden": True}
            return {**place, **stub, "user": "USLACKBOT"}
        metadata = self.metadata
        if metadata and not all_metadata:
            metadata = {"event_type": metadata["event_type"]}
        extras = present(
            subtype=self._subtype(),
            blocks=self.blocks,
            attachments=self.attachments,
            files=[file.to_json() for file in self.files],
            metadata=metadata,
            edited=self.edited_ts and {"user": self.author.id, "ts": self.edited_ts},
        )
        return {**place, "text": self.text, **self._author_fields(), **extras}

    def _subtype(self) -> str | None:
        if self.files:
            return "file_share"
        return "thread_broadcast" if self.broadcast else None

    def _thread_fields(self) -> Json:
        return present(
            thread_ts=self.thread_ts,
            parent_user_id=self.root and self.root.author.id,
            root=self.broadcast and self.root and self.root.to_json(all_metadata=False),
            reply_count=len(self.replies),
            latest_reply=self.replies and self.replies[-1].ts,
            reply_users=list(dict.fromkeys(reply.author.id for reply in self.replies)),
        )

    def _author_fields(self) -> Json:
        author = self.author
        fields: Json = {"user": author.id}
        if not self.files:
            fields["team"] = author.team
        if self.channel.shared:
            fields |= {"user_team": author.team, "source_team": author.team}
        if not author.bot_id:
            return {**fields, "client_msg_id": f"client-{self.ts}"}
        app_id = f"A{author.bot_id[1:]}"
        profile = {"id": author.bot_id, "app_id": app_id, "name": author.name}
        return {**fields, "bot_id": author.bot_id, "app_id": app_id, "bot_profile": profile}
