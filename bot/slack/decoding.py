"""Read Slack's encoding of mentions, links and entities in a message's text."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

_TOKEN = re.compile(r"<([^<>|\s!][^<>|\s]*+|![^<>|]++)(?:\|([^<>]*+))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_GROUP = re.compile(r"<!(?:here|channel|everyone|group|subteam\^\w+)(?:\|[^<>]*)?>")


def mentioned_users(text: str) -> list[str]:
    """User ids, each once, in order of first mention."""
    return list(dict.fromkeys(_USER.findall(text)))


def mentions_group(text: str) -> bool:
    """Whether the text calls on @here, @channel, @everyone or a user group."""
    return _GROUP.search(text) is not None


def without_mention(text: str, user_id: str) -> str:
    """Drop a mention that only addresses the user. One inside a sentence is part of its meaning."""
    mention = rf"<@{re.escape(user_id)}(?:\|[^<>]*)?>"
    # Punctuation that touches the next word belongs to it, as in `-5` and `.env`.
    leading = rf"^(?:{mention}(?!['’]s\b)(?:[,:，：、]|[.;!?]+(?!\S)| *[-–—,:] )?\s*)+"
    text = re.sub(leading, "", text.strip())
    trailing = re.search(rf"{mention}\s*+([.!?。！？]*+)$", text)
    if not trailing:
        return text
    words = text[: trailing.start()].rstrip().rstrip(",，、–—").removesuffix(" -").rstrip()
    return words if words.endswith(tuple(".!?。！？")) else words + trailing[1]


def decode(text: str, names: Mapping[str, str]) -> str:
    """The text as its author saw it. `names` maps ids of users, channels or groups to names."""
    # `split` gives the text before a token, its target, its label, and so on.
    parts = [_unescape(part or "") for part in _TOKEN.split(text)]
    tokens = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    return parts[0] + "".join(_read(target, label, names) + rest for target, label, rest in tokens)


def _unescape(text: str) -> str:
    # `html.unescape` knows more entities than Slack does, and would spoil `?a=1&copy=2`.
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _read(target: str, label: str, names: Mapping[str, str]) -> str:
    sigil, name = target[0], target[1:]
    if target.startswith("!date^"):
        return label or _date(target.split("^")[1])
    if sigil in "@#!":
        name = name.removeprefix("subteam^")
        shown = names.get(name) or label.lstrip("@#") or name
        return ("#" if sigil == "#" else "@") + shown
    return _link(target, label) if ":" in target else f"<{target}{label and '|'}{label}>"


def _link(url: str, label: str) -> str:
    address = re.sub(r"^(?:mailto|tel):", "", url)
    # Slack makes a link of a typed `example.com`, with what was typed as the label.
    if label in (address, url.partition("://")[2]) and label:
        return label
    return f"{label} ({address})" if label else address


def _date(timestamp: str) -> str:
    if not re.fullmatch(r"[0-9]{1,10}", timestamp):
        return timestamp
    return f"{datetime.fromtimestamp(int(timestamp), UTC):%Y-%m-%d %H:%M} UTC"
