"""Whom a message might notify, and which addresses Slack might fetch for it."""

import re
from collections.abc import Iterator

from bot.playground.slack.messages import Version, objects_in

_TOKEN = re.compile(r"<(?:@[UW]\w+|!(?:here|channel|everyone|group|subteam\^\w+))(?:\|[^<>]*)?>")
_BARE = re.compile(r"(?<!\w)@(?:here|channel|everyone)\b")
_URL = re.compile(r"https?://[^\s<>|)\]]+")


def pings_in(version: Version, *, link_names: bool = False) -> Iterator[str]:
    yield from _TOKEN.findall(version.text)
    if link_names:
        yield from _BARE.findall(version.text)
    for piece in objects_in(version.blocks):
        kind = piece.get("type")
        if kind in ("markdown", "mrkdwn"):
            yield from _TOKEN.findall(piece["text"])
            if not piece.get("verbatim"):
                yield from _BARE.findall(piece["text"])
        elif kind in ("broadcast", "user", "usergroup"):
            yield f"@{piece.get('range') or piece.get(f'{kind}_id')}"


def fetches_for(version: Version, *, may_unfurl: bool) -> Iterator[str]:
    if may_unfurl:
        yield from _URL.findall(version.text)
    for piece in objects_in(version.blocks):
        if "image_url" in piece:
            yield piece["image_url"]
        elif may_unfurl and piece.get("type") in ("markdown", "mrkdwn", "link"):
            yield from _URL.findall(piece.get("url") or piece["text"])
