"""Answers one question: checks who asks, gathers the thread, runs the agent and shows the reply."""

import asyncio
import re
from contextlib import aclosing
from dataclasses import dataclass, replace

import psycopg
import structlog

from agent.database import OwnershipLost
from agent.events import Answered, ApprovalNeeded, Ending, Failed
from agent.turn import Audience, Turn
from bot import metrics
from bot.background import first_of, running
from bot.core import Core
from bot.slack.access import Declined
from bot.slack.api import SlackRefused
from bot.slack.directory import Person
from bot.slack.notices import tell
from bot.slack.picture import Picture, Stopped
from bot.slack.posts import Posts
from bot.slack.reply import Reply
from bot.slack.requests import Address, Said, Words
from bot.slack.transcript import Transcriber
from bot.slack.workspace import Workspace
from bot.turns.approvals import Approval
from bot.turns.runs import Outcome, Run, Runs, State

_NAMED_SPECIALIST = re.compile(r"as\s+(?:the\s+)?([\w-]+)[\s:,]+|([\w-]+):\s+", re.IGNORECASE)
_KEEPS_CRASHING = Failed("Bobbin went down several times while answering this, so I gave up.")
_UNEXPECTED = Failed("Something went wrong inside Bobbin. Its log has the details.")
_UNDECIDED = {
    "withdrawn": Stopped("Stopped: the request for approval was withdrawn."),
    "expired": Stopped("Stopped: the request for approval expired."),
}
_STATES: dict[type, State] = {Answered: "done", ApprovalNeeded: "waiting", Failed: "failed"}

log = structlog.get_logger()


@dataclass(frozen=True)
class Answering:
    workspace: Workspace
    core: Core

    async def run(self, run: Run) -> Outcome:
        return await _Answer(self.workspace, self.core, run).give()


class _Answer:
    def __init__(self, workspace: Workspace, core: Core, run: Run) -> None:
        self._workspace = workspace
        self._core = core
        self._run = run
        self._address = address = Address(**run.address)
        self._conversation = run.lease.ownership.conversation
        self._posts = Posts(
            workspace.slack, workspace.database, run, address.channel, address.reply_thread
        )
        self._picture = Picture()
        self._reply = Reply(workspace.slack, self._posts, run, self._picture)
        self._turn: Turn | None = None

    async def give(self) -> Outcome:
        try:
            await self._posts.recall()
            if self._run.content is None:
                await self._reply.remove()
                return Outcome("stopped")
            return await self._admit_and_answer(Words(**self._run.content))
        except SlackRefused as refusal:
            log.warning("reply_undeliverable", code=refusal.code)
            await self._reply.abandon()
            if self._turn and not self._picture.ending:
                await self._core.agent.stopped(self._turn, self._picture.text)
            return Outcome("stopped", self._picture.tokens)

    async def _admit_and_answer(self, words: Words) -> Outcome:
        if not await self._is_for_bobbin():
            await self._workspace.threads.overhear(self._conversation, [self._question(words)])
            return Outcome("ignored")
        try:
            asker = await self._workspace.gate.admit(self._address)
            if not self._posts.ts:
                await self._workspace.gate.check_caps(self._address)
        except Declined as declined:
            await self._reply.remove()
            await tell(self._workspace.slack, self._address, str(declined))
            return Outcome("declined")
        return await self._answer(words, asker)

    async def _is_for_bobbin(self) -> bool:
        """Asked again, since an earlier turn may have found other people in the thread by now."""
        address = self._address
        if address.is_mention or self._posts.ts or not address.ts:
            return True
        threads = self._workspace.threads
        return await threads.is_one_to_one(self._conversation, address.user, address.ts)

    async def _answer(self, words: Words, asker: Person) -> Outcome:
        if self._run.number > 1:
            self._picture.approvals = await self._approvals()
        async with running(self._reply.show(), self._think(words, asker)) as tasks:
            for task in asyncio.as_completed(tasks):
                await task
        if self._run.lease.stop.is_set() and await self._is_erased():
            await self._reply.remove()
        state = _STATES.get(type(self._picture.ending), "stopped")
        if self._turn and self._address.thread_ts and self._address.ts and state != "failed":
            await self._workspace.threads.mark_read(self._conversation, self._address.ts)
        return Outcome(state, self._picture.tokens)

    async def _think(self, words: Words, asker: Person) -> None:
        """Fill in the picture, up to and including its ending."""
        stop = self._run.lease.stop
        try:
            if self._run.keeps_crashing:
                return self._end(_KEEPS_CRASHING)
            await first_of(self._follow_agent(words, asker), stop.wait())
        except (OwnershipLost, psycopg.OperationalError):
            raise
        except Exception:
            log.exception("turn_failed")
            return self._end(_UNEXPECTED)
        if not self._picture.ending:
            self._end(Stopped())
        if isinstance(self._picture.ending, Stopped) and self._turn:
            await self._core.agent.stopped(self._turn, self._picture.text)
        return None

    async def _follow_agent(self, words: Words, asker: Person) -> None:
        self._turn = await self._prepare(words, asker)
        if self._run.number > 1:
            await self._core.wait_for_tools()
        async with aclosing(self._core.agent.run(self._turn)) as events:
            async for event in events:
                if isinstance(event, Ending):
                    return self._end(await self._conclude(event))
                self._picture.add(event)
                self._reply.changed()
                if self._run.number == 1:
                    metrics.observe(event)
        return None

    async def _conclude(self, ending: Ending) -> Ending | Stopped:
        if not isinstance(ending, ApprovalNeeded):
            return ending
        for known in self._picture.approvals:
            if known.request.id == ending.id:
                return _UNDECIDED.get(known.decision or "", ending)
        await self._workspace.approvals.ask(self._run.lease.ownership, self._run.id, ending)
        self._picture.approvals.append(Approval(ending))
        return ending

    def _end(self, ending: Ending | Stopped) -> None:
        self._picture.end(ending)
        self._reply.changed()

    async def _prepare(self, words: Words, asker: Person) -> Turn:
        workspace, address = self._workspace, self._address
        unread = await workspace.threads.unread(self._conversation, address)
        transcriber = Transcriber(workspace.slack, workspace.directory, workspace.ids)
        *earlier, question = await transcriber.messages([*unread, self._question(words, asker)])
        return Turn(
            ownership=self._run.lease.ownership,
            question=question,
            audience=Audience(
                workspace.ids.memory(address), None if address.is_dm else address.channel
            ),
            earlier=earlier,
            time_zone=asker.time_zone,
            specialist=words.specialist or self._named_specialist(question.text),
            checklist=words.checklist,
            decisions={
                known.request.id: known.decision == "approved"
                for known in self._picture.approvals
                if known.decision in ("approved", "denied")
            },
        )

    def _question(self, words: Words, asker: Person | None = None) -> Said:
        address = self._address
        return Said(
            *(address.channel, address.ts or "", address.thread_ts, address.user, None),
            *(asker and asker.name, words.text, words),
        )

    def _named_specialist(self, text: str) -> str | None:
        match = _NAMED_SPECIALIST.match(text)
        name = (match[1] or match[2]).casefold() if match else None
        names = self._workspace.config.specialist_names
        return next((known for known in names if known.casefold() == name), None)

    async def _approvals(self) -> list[Approval]:
        """With names in place of ids, since a mention would ping."""
        approvals = await self._workspace.approvals.of_turn(self._run.id)
        names = await self._workspace.directory.names(
            known.decided_by for known in approvals if known.decided_by
        )
        return [
            replace(known, decided_by=names.get(known.decided_by or "", known.decided_by))
            for known in approvals
        ]

    async def _is_erased(self) -> bool:
        return await Runs(self._workspace.database).is_erased(self._run.id)
