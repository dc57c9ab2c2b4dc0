"""Folding older exchanges into a running summary."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

import structlog
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from agent.archive import Archive
from agent.citations import given_urls
from agent.config import read_prompt
from agent.database import storable
from agent.events import TokensUsed
from agent.prompt import ending_note, said
from agent.run import WORKER_ERRORS, Run, TurnFailed, loggable
from agent.sizes import BYTES_PER_TOKEN, cut, newest_within, tokens
from agent.state import Exchange, History, Summary, Update, Working
from agent.usage import usage_of
from gateway_client import GatewayChatModel

_MAX_WORDS = 500
_CHARACTERS_PER_WORD = 12
_MAX_URLS = 200
_RESULT_LENGTH = 1_000
_SMALLEST_BATCH = 250

log = structlog.get_logger()


async def compact(state: Working, run: Run) -> Update:
    """The compact node: make room after the gateway has refused a prompt as too long."""
    history, exchange = state["history"], state["current"]
    room = min(exchange.room or 0, run.config.history_tokens)
    summariser = Summariser(run.model, Archive(run.database, run.turn.ownership), room)
    async for folded in summariser.fold(history, keep=room // 2):
        history = folded
    if usage := summariser.usage:
        run.emit(usage)
    return {"history": history, "current": replace(exchange, must_compact=False)}


@dataclass
class Summariser:
    model: GatewayChatModel
    archive: Archive
    batch_tokens: int
    """How much is summarised in one call."""
    _replies: list[AIMessage] = field(default_factory=list)

    @property
    def usage(self) -> TokensUsed | None:
        return usage_of(*self._replies)

    async def fold(self, history: History, keep: int | None) -> AsyncIterator[History]:
        """Fold all but the newest `keep` tokens; with None, just bring the summary up to date.

        Yields the history after each batch, so that the work can be cut off at any point. If the
        model fails, it ends early: what is left stays word for word until the next time.
        """
        kept = history.recent if keep is None else newest_within(history.recent, keep)
        if old := history.recent[: len(history.recent) - len(kept)]:
            await self.archive.add(old)
        target = old[-1].number if old else history.folded_through
        try:
            while history.summary.through < target:
                history = _fold_in(history, await self._extend(history.summary, target))
                yield history
        except WORKER_ERRORS:
            raise
        except Exception as error:
            log.warning("summary_failed", error=loggable(error))

    async def _extend(self, summary: Summary, target: int) -> Summary:
        page = await self.archive.page(summary.through, target)
        if not page:
            return replace(summary, through=target)
        while True:
            batch = _first_batch(page, max(self.batch_tokens, _SMALLEST_BATCH))
            try:
                text = await self._summarise(summary.text, batch)
            except ContextOverflowError:
                if self.batch_tokens <= _SMALLEST_BATCH:
                    raise
                self.batch_tokens //= 2
            else:
                urls = dict.fromkeys([*summary.urls, *given_urls(page[: len(batch)])])
                return Summary(text, page[len(batch) - 1].number, tuple(urls)[-_MAX_URLS:])

    async def _summarise(self, so_far: str, transcripts: Sequence[str]) -> str:
        words = min(_MAX_WORDS, max(self.batch_tokens, _SMALLEST_BATCH) // 4)
        parts = [f"Summary so far:\n{so_far or '(none)'}", "New messages:", *transcripts]
        instructions = SystemMessage(read_prompt("summary").format(words=words))
        reply = await self.model.ainvoke([instructions, HumanMessage("\n\n".join(parts))])
        self._replies.append(reply)
        if not (text := storable(reply.text).strip()):
            raise TurnFailed("The model gave an empty summary.")
        return cut(text, words * _CHARACTERS_PER_WORD)


def _fold_in(history: History, summary: Summary) -> History:
    recent = tuple(each for each in history.recent if each.number > summary.through)
    return History(recent, summary, max(history.folded_through, summary.through))


def _first_batch(page: Sequence[Exchange], budget: int) -> list[str]:
    """The transcripts of the oldest exchanges that fit, and always of one."""
    batch: list[str] = []
    left = budget
    for exchange in page:
        transcript = cut(_transcript(exchange), budget * BYTES_PER_TOKEN)
        left -= tokens(transcript)
        if batch and left < 0:
            break
        batch.append(transcript)
    return batch


def _transcript(exchange: Exchange) -> str:
    lines = [f"Bobbin: {exchange.text}" if exchange.role == "assistant" else said(exchange)]
    lines += [
        f"[{call.name} {cut(f'{call.arguments} gave: {call.result.text}', _RESULT_LENGTH)}]"
        for call in exchange.calls
        if call.result
    ]
    lines += [exchange.answer and f"Bobbin: {exchange.answer}", ending_note(exchange)]
    return "\n".join(filter(None, lines))
