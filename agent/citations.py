"""Numbering sources for the model, and listing those that its answer used."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from agent.state import Citation, Exchange
from agent.tool import Source

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_MARK = re.compile(r"\[\^?(\d{1,6}(?:\s*[,;–-]\s*\d{1,6})*)\]")
_RANGE = re.compile(r"(\d+)(?:\s*[–-]\s*(\d+))?")
_URL = re.compile(r"https?://[^\s<>\"`|\]]+", re.IGNORECASE)
_MARKDOWN = re.compile(r"[\\`*\[\]<>~|]|(?<!\w)_|_(?!\w)")
_TITLE_LENGTH = 200


def retrieved(exchanges: Iterable[Exchange]) -> list[Citation]:
    return [citation for exchange in exchanges for citation in exchange.citations]


def number_sources(sources: Sequence[Source], known: Sequence[Citation]) -> tuple[Citation, ...]:
    """Numbers run on from turn to turn, because the model still sees the earlier ones."""
    numbers = {(each.title, each.url): each.number for each in known}
    citations = []
    for source in sources:
        title = one_line(source.title)[:_TITLE_LENGTH]
        number = numbers.setdefault((title, source.url), max(numbers.values(), default=0) + 1)
        citations.append(Citation(number, title, source.url))
    return tuple(citations)


def bullets(citations: Sequence[Citation], texts: Sequence[str]) -> str:
    return "\n".join(
        f"- [{each.number}] {each.title}: {text}" + (f" ({each.url})" if each.url else "")
        for each, text in zip(citations, texts, strict=True)
    )


def source_list(answer: str, known: Sequence[Citation]) -> str:
    """The sources that the answer cites by number or by address, in Markdown."""
    if not known:
        return ""
    marks = _MARK.findall(_CODE.sub("", answer))
    ranges = [(int(a), int(b or a)) for mark in marks for a, b in _RANGE.findall(mark)]
    urls = set(urls_in(answer))
    cited = {
        each.number: each
        for each in known
        if each.url in urls or any(first <= each.number <= last for first, last in ranges)
    }
    lines = [f"- [{number}] {_link(cited[number])}" for number in sorted(cited)]
    return "\n".join(["**Sources**", *lines]) if lines else ""


def given_urls(exchanges: Iterable[Exchange]) -> list[str]:
    """The addresses that a person or a search result gave."""
    urls: list[str] = []
    for exchange in exchanges:
        urls += urls_in(exchange.text) if exchange.role == "person" else []
        urls += [citation.url for citation in exchange.citations if citation.url]
    return urls


def urls_in(text: str) -> list[str]:
    """Closing punctuation may belong to the address or to the sentence, so each reading counts."""
    readings = []
    for url in _URL.findall(text):
        bare = url.rstrip(".,;:!?'*)")
        readings += [url, bare, *([f"{bare})"] if url.startswith(f"{bare})") else [])]
    return list(dict.fromkeys(readings))


def one_line(text: str) -> str:
    return " ".join(text.split())


def literal(text: str) -> str:
    """Text that stays text in Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def _link(citation: Citation) -> str:
    title = literal(citation.title)
    if not (citation.url and _URL.match(citation.url)):
        return title
    address = quote(citation.url, safe="%/:?#@!$&'*+,;=~")
    return f"[{title or address}]({address})"
