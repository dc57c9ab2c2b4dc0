"""Make untrusted text safe to post: it pings nobody, loads nothing and links only to the web.

Markup is disarmed with a zero-width space. Unlike a backslash or an entity, that works in code
too, and does not rely on the order in which Slack undoes escapes.
"""

import html
import re
from collections.abc import Iterable

from markdown_it import MarkdownIt
from markdown_it.token import Token

INVISIBLE = "\u200b"
NOTIFICATION_LENGTH = 200

_FLAGS = re.ASCII | re.IGNORECASE | re.MULTILINE | re.VERBOSE
_SAFE_SCHEME = r"(?:https?://|mailto:)"
# Matched first, since a zero-width space would break `https://example.com/@channel`.
_ADDRESS = r"(?P<address>(?<![a-z])https?://[\w./?=&%\#:@+~-]*)"
_EVERYONE = r"(?= (?:here|channel|everyone) (?!_*[a-z0-9]) )"
_AT_EVERYONE = re.compile(rf"(?<![a-z0-9]) @ {_EVERYONE}", _FLAGS)

# In both patterns, a match ends where the zero-width space belongs. The opening lookahead
# only makes them quicker.
_PING = re.compile(
    rf"""(?=[h<&@]) (?: {_ADDRESS}
    | (?:<|&lt;) (?= \\?@\w | \\?!(?:here|channel|everyone|group|subteam|date) )
    | (?<![a-z0-9]) (?:@|&\#0*64;|&\#x0*40;|&commat;) {_EVERYONE}
    )""",
    _FLAGS,
)
_LINK = re.compile(
    rf"""(?=[h\]!<:]) (?: {_ADDRESS}
    | (?P<definition> \] ) (?= : (?![\ \t]*<?{_SAFE_SCHEME}) )
    | (?P<image> ! ) (?= \[ [^\[\]]*+ \]\( {_SAFE_SCHEME} )
    | ! (?= \[ )                                       # any other image
    | \] (?= \( (?![\ \t]*<?{_SAFE_SCHEME}) )          # [label](scheme:)
    | < (?!{_SAFE_SCHEME}) (?= [a-z][a-z0-9+.-]*+: )   # <scheme:>
    | < (?= [a-z][^<>]*\b(?:href|src)\s*= )            # HTML
    | (?<=[a-z0-9]) : (?=//)                           # a bare scheme://
    )""",
    _FLAGS,
)
_LABEL_OPENING_A_LINE = re.compile(r"^[-+*>.)\d\ \t]*+ \[ (?:[^\[\]\\]|\\[\s\S])++ \]", _FLAGS)
_MARK, _NOT_A_MARK = "\ue000", "\ue001"
_MARKED_PLACE = re.compile(rf"{_MARK}(\d+){_MARK}")
_MARKUP = re.compile(r"[\\`*_\[\]<~|]|&(?=#?\w+;)|^[-+=:#>]|(?<=\d)[.)](?=\s|$)", re.MULTILINE)

_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_code_finder = MarkdownIt("commonmark", {"html": False}).enable("table")
_code_finder.disable(["emphasis", "entity"])


def inert_markdown(text: str) -> str:
    """Disarm pings everywhere, and images and unsafe links everywhere but in code."""
    text = _without_pings(text.replace("\r\n", "\n").replace("\r", "\n"))
    hazards = _link_hazards(text)
    in_code = _places_in_code(text, hazards) if hazards else set()
    return _disarm(text, {each: INVISIBLE for each in hazards if each.end() not in in_code})


def escape(text: str) -> str:
    """Escape for a message's top-level `text`, where Slack knows just three entities."""
    return html.escape(text, quote=False)


def notification_text(markdown: str) -> str:
    """The opening words without their markup, escaped for the `text` that goes with blocks."""
    opening = markdown.lstrip()[: NOTIFICATION_LENGTH * 5]
    words = " ".join(_plain(opening).split()) or "…"
    if len(words) > NOTIFICATION_LENGTH:
        words = words[:NOTIFICATION_LENGTH].rsplit(" ", 1)[0] + "…"
    return escape(_without_pings(words))


def fenced(text: str, language: str = "") -> str:
    """A code block that holds exactly this text. Pass it through `inert_markdown` to post it."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    language = re.sub(r"[^\w+#.-]", "", language)
    return f"{fence}{language}\n{text}\n{fence}"


def literal(text: str) -> str:
    """Markdown that shows plain text as it was typed, and pings nobody."""
    lines = (_MARKUP.sub(r"\\\g<0>", line) for line in _without_pings(text).splitlines())
    return "\n".join(map(_with_hard_indent, lines))


def _with_hard_indent(line: str) -> str:
    """Markdown drops ordinary leading spaces, or takes them for code."""
    words = line.lstrip(" \t")
    indent = line[: len(line) - len(words)].expandtabs(4)
    return "\u00a0" * len(indent) + words


def _without_pings(text: str) -> str:
    return _PING.sub(_silenced, text)


def _silenced(found: re.Match[str]) -> str:
    if found["address"]:
        return _AT_EVERYONE.sub("%40", found[0])
    return found[0] + INVISIBLE


def _link_hazards(text: str) -> list[re.Match[str]]:
    label_ends = {label.end() for label in _LABEL_OPENING_A_LINE.finditer(text)}
    return [
        found
        for found in _LINK.finditer(text)
        if not found["address"] and (not found["definition"] or found.end() in label_ends)
    ]


def _disarm(text: str, fillers: dict[re.Match[str], str]) -> str:
    """Put each filler after its hazard. An image loses its `!`, which leaves a link."""
    parts, position = [], 0
    for hazard, filler in fillers.items():
        parts += [text[position : hazard.start() if hazard["image"] else hazard.end()], filler]
        position = hazard.end()
    return "".join(parts) + text[position:]


def _places_in_code(text: str, hazards: list[re.Match[str]]) -> set[int]:
    """Disarm a copy with numbered marks, and see which of them a parser finds in code."""
    marks = {each: f"{_MARK}{each.end()}{_MARK}" for each in hazards}
    tokens = _code_finder.parse(_disarm(text.replace(_MARK, _NOT_A_MARK), marks))
    blocks = (each for each in tokens if each.type in ("fence", "code_block"))
    spans = (each for token in tokens for each in token.children or ())
    # A definition is read before the code spans in it, so they give it no shelter.
    definitions = {each.end() for each in hazards if each["definition"]}
    in_spans = _marked_places(each for each in spans if each.type == "code_inline")
    return _marked_places(blocks) | (in_spans - definitions)


def _marked_places(tokens: Iterable[Token]) -> set[int]:
    return {int(place) for token in tokens for place in _MARKED_PLACE.findall(token.content)}


def _plain(markdown: str) -> str:
    return " ".join(map(_words_of, _markdown.parse(markdown)))


def _words_of(token: Token) -> str:
    if token.children:
        return "".join(map(_words_of, token.children))
    return " " if token.type.endswith("break") else token.content
