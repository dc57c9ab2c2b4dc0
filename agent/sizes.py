"""Estimating what text costs in a prompt, and cutting it to fit."""

from collections.abc import Sequence

from agent.state import Exchange

BYTES_PER_TOKEN = 4

_TOKENS_PER_MESSAGE = 20
"""Generous, so that a thread of very short messages is folded too."""


def tokens(text: str) -> int:
    """Counting bytes errs less than counting characters for scripts other than Latin."""
    return len(text.encode()) // BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE


def exchange_tokens(exchange: Exchange) -> int:
    texts = [exchange.text, *exchange.attachment_notes, *(step.text for step in exchange.steps)]
    texts += [str(call.arguments) for call in exchange.calls]
    texts += [result.text for result in exchange.results]
    return sum(map(tokens, texts))


def newest_within(exchanges: Sequence[Exchange], budget: int) -> Sequence[Exchange]:
    for index in reversed(range(len(exchanges))):
        budget -= exchange_tokens(exchanges[index])
        if budget < 0:
            return exchanges[index + 1 :]
    return exchanges


def fair_share(lengths: Sequence[int], total: int) -> int:
    """The highest cap under which the lengths add up to `total`: short ones stay whole."""
    total = max(total, 0)
    for index, length in enumerate(sorted(lengths)):
        share = total // (len(lengths) - index)
        if length > share:
            return share
        total -= length
    return max(lengths, default=0)


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: max(length - 1, 0)]}…"
