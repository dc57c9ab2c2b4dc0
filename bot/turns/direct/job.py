"""One direct turn, from the moment its conversation is owned."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

import structlog

from agent.database import Database
from agent.events import Answered, ApprovalNeeded, Ending, Event, Failed
from agent.turn import Audience, Ownership, Turn
from bot import metrics
from bot.background import first_of
from bot.config import Caps
from bot.core import Core
from bot.turns.caps import cap_reached
from bot.turns.direct.ask import Ask, Declined
from bot.turns.direct.progress import Progress
from bot.turns.direct.record import Record
from bot.turns.runs import Runs, State

_STATES: dict[type, State] = {Answered: "done", Failed: "failed", Declined: "declined"}

log = structlog.get_logger()


class Job:
    """It runs as a task of its own, so that it can finish its writes after the caller has gone."""

    def __init__(self, database: Database, core: Core, caps: Caps, ask: Ask) -> None:
        self.ask = ask
        self.events: asyncio.Queue[Event] = asyncio.Queue()
        self.decisions: asyncio.Queue[bool] = asyncio.Queue()
        self.abandoned = asyncio.Event()
        self._database = database
        self._core = core
        self._caps = caps
        self._progress = Progress()
        self._ending: Answered | Failed | None = None

    async def work(self, ownership: Ownership) -> None:
        turn = await self._prepare(ownership)
        with structlog.contextvars.bound_contextvars(turn=turn.question.id):
            await self._run(await Record.open(self._database, turn, self.ask.kind))
            if self._ending:
                self.events.put_nowait(self._ending)
            if isinstance(self._ending, Answered) and (
                tokens := await self._core.agent.tidy(ownership)
            ):
                await Runs(self._database).charge(turn.question.id, tokens)

    async def _prepare(self, ownership: Ownership) -> Turn:
        ask = self.ask
        known = await self._core.agent.messages_by(ask.conversation, ask.kind)
        *earlier, question = ask.messages(known)
        return Turn(
            ownership,
            question,
            Audience(memory=ask.conversation),
            earlier,
            time_zone=ask.time_zone,
            specialist=ask.assignment.specialist,
            checklist=ask.assignment.checklist,
            can_approve=ask.approve is not None,
            can_reset=ask.can_reset,
        )

    async def _run(self, record: Record) -> None:
        state: State = "failed"
        try:
            await first_of(self._answer(record), self.abandoned.wait())
            if self._ending is None:
                await self._core.agent.stopped(record.turn, self._progress.text)
            state = _STATES.get(type(self._ending), "stopped")
        finally:
            log.info("turn_ended", kind=self.ask.kind, state=state)
            metrics.turns.labels(self.ask.kind, state).inc()
            await record.close(state, self._progress.tokens)

    async def _answer(self, record: Record) -> None:
        if refusal := await cap_reached(self._database, self._caps, None, None):
            self._ending = Declined(refusal)
            return
        await self._core.wait_for_tools()
        turn = record.turn
        while isinstance(ending := await self._follow(turn, record), ApprovalNeeded):
            approved = await self._wait_for_decision(ending, record)
            turn = replace(turn, decisions={**turn.decisions, ending.id: approved})
            self._progress.expect_replay()
        self._ending = ending

    async def _follow(self, turn: Turn, record: Record) -> Ending:
        async with aclosing(self._core.agent.run(turn)) as events:
            while not isinstance(event := await anext(events), Ending):
                if new := self._progress.add(event):
                    self.events.put_nowait(new)
                    if not record.is_replay:
                        metrics.observe(new)
        return event

    async def _wait_for_decision(self, request: ApprovalNeeded, record: Record) -> bool:
        await record.ask(request)
        self.events.put_nowait(request)
        approved = await self.decisions.get()
        await record.decide(request, "approved" if approved else "denied", self.ask.approver)
        return approved
