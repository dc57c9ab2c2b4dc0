"""Text on its way between the page and Slack. Whatever it holds, it stays text."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.emoji import Emoji

from bot.playground.slack.messages import unescape

Names = Mapping[str, str]
"""How each user and channel id is shown: `@Alice`, `#general`."""

_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://[^\s<>|]*[^\s<>|.,;:!?)'\"])")
_CODE = re.compile(r"```\n?(.+?)```\n?|`([^`\n]+)`", re.DOTALL)
_CODE_OR_TOKEN = re.compile(rf"{_CODE.pattern}|<([^<>\s][^<>]*)>", re.DOTALL)
_EMPHASIS = re.compile(r"(?<![\w*_~])([*_~])(?=\S)([^\n]{1,500}?)(?<=\S)\1(?!\w)")
_EMPHASIS_TAGS = {"*": "strong", "_": "em", "~": "s"}
_TAG_OR_MENTION = re.compile(r"<[^>]*>|&lt;([@#]\w+)(?:\|[\w-]*)?&gt;")
_SET_ASIDE = "\ue000"


def to_slack(typed: str, names: Names) -> str:
    """Encode what a person typed as Slack's own composer does."""
    pieces = [escape(piece, quote=False) for piece in _BARE_URL.split(typed)]
    for identifier, name in names.items():
        mention = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
        pieces[::2] = [mention.sub(f"<{name[0]}{identifier}>", piece) for piece in pieces[::2]]
    pieces[1::2] = [f"<{url}>" for url in pieces[1::2]]
    return "".join(pieces)


def link(url: str, label: str) -> str:
    if not _SAFE_LINK.match(url):
        return escape(label)
    return f'<a href="{escape(url)}">{escape(label)}</a>'


def plain_text(text: str) -> str:
    return escape(Emoji.replace(text))


def mrkdwn(text: str, names: Names) -> str:
    """Code and tokens are set aside first, so that emphasis can span them but not enter them."""
    text = text.replace(_SET_ASIDE, "")
    set_aside = (_code_or_token(match, names) for match in _CODE_OR_TOKEN.finditer(text))
    prose = plain_text(unescape(_CODE_OR_TOKEN.sub(_SET_ASIDE, text)))
    prose = _EMPHASIS.sub(lambda m: "<{0}>{1}</{0}>".format(_EMPHASIS_TAGS[m[1]], m[2]), prose)
    prose = re.sub(r"^&gt; ?(.*)\n?", r"<blockquote>\1</blockquote>", prose, flags=re.MULTILINE)
    return re.sub(_SET_ASIDE, lambda _: next(set_aside), prose)


def markdown(text: str, names: Names) -> str:
    return _TAG_OR_MENTION.sub(lambda m: _mention(m[1], names) if m[1] else m[0], _render(text))


def _code_or_token(match: re.Match[str], names: Names) -> str:
    fenced, inline, token = match.groups()
    if token is None:
        code = f"<code>{escape(unescape(fenced or inline))}</code>"
        return f"<pre>{code}</pre>" if fenced else code
    target, _, label = unescape(token).partition("|")
    if target.startswith(("@", "#", "!")):
        return _mention(target, names)
    return link(target, label or target)


def _mention(target: str, names: Names) -> str:
    name = names.get(target[1:], target.replace("!", "@"))
    return f'<span class="mention">{escape(name)}</span>'


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    url = str(tokens[index].attrs["src"])
    return link(url, tokens[index].content or url)


_parser = _Markdown("commonmark", {"html": False, "breaks": True})
_parser.enable(["table", "strikethrough"]).add_render_rule("image", _image_as_link)
_render = lru_cache(maxsize=512)(_parser.render)
