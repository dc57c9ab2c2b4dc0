"""The agent's entry point: running a turn, and looking after what it leaves behind."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import structlog

from agent.archive import Archive
from agent.checkpoints import Checkpoints
from agent.config import AgentConfig
from agent.database import Database
from agent.events import Answered, ApprovalNeeded, Ending, Event, Failed, TokensUsed
from agent.files.store import ConversationFiles
from agent.graph import compiled
from agent.intake import begin, mark_stopped, settle
from agent.ledger import Ledger
from agent.memory import Memory
from agent.replay import replay
from agent.run import WORKER_ERRORS, Run, TurnFailed, loggable
from agent.sizes import exchange_tokens
from agent.state import Exchange, State, Summary, Working, exchanges
from agent.summaries import Summariser
from agent.tool import Tool
from agent.toolbox import Toolbox
from agent.turn import Message, Ownership, Turn
from gateway_client import GatewayChatModel, explain

_DELETE_CONVERSATION = """
WITH checkpoints AS (DELETE FROM checkpoints WHERE thread_id = %(conversation)s),
     blobs AS (DELETE FROM checkpoint_blobs WHERE thread_id = %(conversation)s),
     archive AS (DELETE FROM folded_exchanges WHERE conversation = %(conversation)s),
     calls AS (DELETE FROM ledger WHERE conversation = %(conversation)s),
     files AS (DELETE FROM conversation_files WHERE conversation = %(conversation)s)
SELECT assert_owner(%(conversation)s, %(number)s)
"""
_NO_RECURSION_LIMIT = 100_000
"""The step limit ends a turn, and does it with an answer."""
_REBUILD_SECONDS = 20
"""How long an erasure waits for the new summary. The next turn finishes what is left."""

log = structlog.get_logger()


class Agent:
    def __init__(
        self,
        model: GatewayChatModel,
        database: Database,
        tools: Callable[[], Sequence[Tool]],
        config: AgentConfig,
    ) -> None:
        self._model = model
        self._database = database
        self._config = config
        self.toolbox = Toolbox(tools, config)
        self._memory = Memory(database)
        self._graph = compiled()

    async def run(self, turn: Turn) -> AsyncGenerator[Event]:
        """Start, resume or repeat the turn, whichever its checkpoint calls for."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        run = Run(turn, self._model, self._database, self._config, self.toolbox, events.put_nowait)
        work = asyncio.create_task(self._work(run))
        work.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            yield work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def recall(self, turn: Turn) -> list[Event]:
        """The events of what the turn has saved so far. Nothing runs."""
        events: list[Event] = []
        run = Run(turn, self._model, self._database, self._config, self.toolbox, events.append)
        state = await Checkpoints(self._database, turn.ownership).load()
        if exchange := _find(state, turn):
            await replay(run, await settle(run.ledger, exchange))
        return events

    async def stopped(self, turn: Turn, partial_text: str) -> None:
        """Record that the turn was cut off, with as much of the answer as people saw."""
        saved = Checkpoints(self._database, turn.ownership)
        state = await saved.load()
        history, current = state["history"], state["current"]
        if not _find(state, turn):
            earlier = [_unread(message) for message in turn.earlier]
            unread = replace(turn, question=_unread(turn.question), earlier=earlier)
            begun = await begin(self._database, unread, state, self._specialist(turn))
            history, current = begun["history"], begun["current"]
        if current and current.message_id == turn.question.id and current.status == "open":
            current = await settle(Ledger(self._database, turn.ownership), current)
            await saved.edit({"history": history, "current": mark_stopped(current, partial_text)})

    async def tidy(self, ownership: Ownership) -> TokensUsed | None:
        """Fold older turns into the summary if the history is past its budget."""
        saved = Checkpoints(self._database, ownership)
        state = await saved.load()
        budget = self._config.history_tokens
        is_long = sum(map(exchange_tokens, exchanges(state))) > budget
        return await self._fold(saved, ownership, keep=budget // 2 if is_long else None)

    async def erase(self, ownership: Ownership, message_ids: Sequence[str]) -> None:
        """Remove these messages and all that came of them. It is safe to repeat."""
        ids = list(message_ids)
        saved, archive = Checkpoints(self._database, ownership), Archive(self._database, ownership)
        state = await saved.load()
        history, current = state["history"], state["current"]
        recent = tuple(each for each in history.recent if each.message_id not in ids)
        # The summary goes before the archive's rows, which are the only sign that it has to.
        summary = Summary() if await archive.among(ids) else history.summary
        history = replace(history, recent=recent, summary=summary)
        current = None if current and current.message_id in ids else current
        if (history, current) != (state["history"], state["current"]):
            await saved.edit({"history": history, "current": current})
        await archive.erase(ids)
        await Ledger(self._database, ownership).erase(ids)
        await ConversationFiles(self._database, ownership).erase(ids)
        await self._memory.erase_messages(ids)
        with suppress(TimeoutError):
            async with asyncio.timeout(_REBUILD_SECONDS):
                await self._fold(saved, ownership, keep=None)

    async def messages_by(self, conversation: str, author: str) -> list[str]:
        reader = Ownership(conversation, number=-1)
        state = await Checkpoints(self._database, reader).load()
        folded = await Archive(self._database, reader).by_author(author)
        recent = [each.message_id for each in exchanges(state) if each.author == author]
        return list(dict.fromkeys([*folded, *recent]))

    async def delete_conversation(self, ownership: Ownership) -> None:
        """Remove all that the agent keeps for it. Facts shared with other conversations stay."""
        await self._database.execute(_DELETE_CONVERSATION, vars(ownership))
        await self._memory.erase_scope(ownership.conversation)

    async def _work(self, run: Run) -> Ending:
        try:
            return await self._answer(run)
        except WORKER_ERRORS:
            raise
        except Exception as error:
            log.warning("turn_failed", turn=run.turn.question.id, error=loggable(error))
            return Failed(str(error) if isinstance(error, TurnFailed) else explain(error))

    async def _answer(self, run: Run) -> Ending:
        saved = Checkpoints(self._database, run.turn.ownership)
        state = await saved.load()
        exchange = _find(state, run.turn)
        if exchange and exchange.status == "answered":
            await replay(run, exchange)
            return Answered(exchange.answer)
        start = None
        if exchange and exchange is state["current"] and exchange.status == "open":
            run.recorded = await run.ledger.entries()
        else:
            start = await self._begin(run, saved)
            exchange = start["current"]
        await replay(run, exchange)
        return await self._invoke(run, saved, start)

    async def _begin(self, run: Run, saved: Checkpoints) -> Working:
        specialist = self._specialist(run.turn)
        if specialist not in self._config.all_specialists:
            names = ", ".join(self._config.specialist_names)
            raise TurnFailed(f"There is no such specialist. Choose from {names}.")
        # The summary is behind only if the gateway was down when a message was erased.
        if usage := await self._fold(saved, run.turn.ownership, keep=None):
            run.emit(usage)
        return await begin(self._database, run.turn, saved.state, specialist)

    async def _invoke(self, run: Run, saved: Checkpoints, start: Working | None) -> Ending:
        run.facts = await self._memory.facts(run.turn.audience.memory)
        graph = copy(self._graph)
        graph.checkpointer = saved
        config = saved.config | {"recursion_limit": _NO_RECURSION_LIMIT}
        final = await graph.ainvoke(start, config, context=run, durability="sync")
        if interrupts := final.get("__interrupt__"):
            approval: ApprovalNeeded = interrupts[0].value
            return approval
        return Answered(final["current"].answer)

    async def _fold(
        self, saved: Checkpoints, ownership: Ownership, keep: int | None
    ) -> TokensUsed | None:
        archive = Archive(self._database, ownership)
        summariser = Summariser(self._model, archive, self._config.history_tokens)
        async for history in summariser.fold(saved.state["history"], keep):
            await saved.edit({"history": history})
        return summariser.usage

    def _specialist(self, turn: Turn) -> str:
        return turn.specialist or self._config.channel(turn.audience.channel).specialist


def _find(state: State, turn: Turn) -> Exchange | None:
    """The latest attempt at this turn's question."""
    attempts = (each for each in reversed(exchanges(state)) if each.message_id == turn.question.id)
    return next((each for each in attempts if each.status != "heard"), None)


def _unread(message: Message) -> Message:
    """Converting an attachment can take longer than a Stop may."""
    problem = "the answer was stopped before it was read, so it has to be attached again"
    skipped = [replace(each, data=b"", problem=problem) for each in message.attachments]
    return replace(message, attachments=skipped)
