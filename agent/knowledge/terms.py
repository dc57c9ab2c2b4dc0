"""Splits text into the terms that keyword search matches, in any script."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

import regex
from py_rust_stemmers import SnowballStemmer

_LONGEST_TERM = 64
_STOP_WORDS = frozenset(
    """a about am an and any are as at be been being but by can could d did do does for from had has
    have he her his how i if in into is it its ll m me my of on or our re s she should so such t
    than that the their them then there these they this those to ve was we were what when where
    which who whom why will with would you your""".split()  # noqa: SIM905
)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]+"
_WORD = regex.compile(rf"(?V1){_UNSPACED}+|{_LETTERS}(?:[-_.]{_LETTERS})*")
_IS_UNSPACED = regex.compile(_UNSPACED).match
_IS_CYRILLIC = regex.compile(r"\p{Cyrillic}").match
# Accents, and the vowel signs that Hebrew and Arabic mostly leave out.
_OPTIONAL_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}])\p{Mn}+")
_english, _russian = SnowballStemmer("english"), SnowballStemmer("russian")


def terms(text: str) -> list[str]:
    chunks = unicodedata.normalize("NFKC", text).casefold().replace("\xad", "").split()
    return list(chain.from_iterable(map(_chunk_terms, chunks)))


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    return _remembered(chunk) if len(chunk) <= _LONGEST_TERM else _terms_of(chunk)


def _terms_of(chunk: str) -> tuple[str, ...]:
    return tuple(term[:_LONGEST_TERM] for word in _WORD.findall(chunk) for term in _forms(word))


_remembered = lru_cache(maxsize=100_000)(_terms_of)


def _forms(word: str) -> Iterator[str]:
    if _IS_UNSPACED(word):
        # Without spaces to go by, pairs of characters stand in for words.
        yield from chain(word, map("".join, pairwise(word)))
        return
    parts = word.replace("_", "-").replace(".", "-").split("-")
    yield from (_stem(part[:_LONGEST_TERM]) for part in parts if part not in _STOP_WORDS)
    if len(parts) > 1 and ("_" in word or any(map(str.isdigit, word))):
        yield word  # an identifier, such as MAX_RETRIES or OPS-1042, also counts as a whole


def _stem(word: str) -> str:
    if not word.isascii():
        bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word))
        word = unicodedata.normalize("NFC", bare)
    stem: str = (_russian if _IS_CYRILLIC(word) else _english).stem_word(word)
    return stem
