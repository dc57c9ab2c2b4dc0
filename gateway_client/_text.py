"""Removes what JSON can carry but UTF-8 and databases cannot: lone surrogates and NUL."""

from typing import Any


def clean(text: str) -> str:
    if not text.isascii():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\0", "")


def clean_json(value: Any) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list):
        return [clean_json(item) for item in value]
    if isinstance(value, dict):
        return {clean_json(key): clean_json(item) for key, item in value.items()}
    return value


class Cleaner:
    """Cleans streamed text, in which a surrogate pair may be split between two pieces."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, text: str, final: bool) -> str:
        text, self._half = self._half + text, ""
        if not final and "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return clean(text)
