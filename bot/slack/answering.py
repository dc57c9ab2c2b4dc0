"""Answers one question: checks who asks, runs the agent, and shows the reply as it goes."""

from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from agent.events import Answered, ApprovalNeeded, Ending, Failed, TokensUsed
from agent.run import WORKER_ERRORS
from agent.turn import Turn
from bot import metrics, wording
from bot.background import all_of, first_of
from bot.core import Core
from bot.slack.access import Declined
from bot.slack.api import SlackRefused
from bot.slack.briefing import Briefing
from bot.slack.directory import Person
from bot.slack.notices import tell
from bot.slack.picture import Picture, Stopped
from bot.slack.posts import Posts
from bot.slack.reply import Reply
from bot.slack.requests import Address, Words
from bot.slack.stragglers import Stragglers
from bot.slack.workspace import Workspace
from bot.turns.approvals import Approval
from bot.turns.runs import Outcome, Run, State

_KEEPS_CRASHING = Failed("Bobbin went down several times while answering this, so I gave up.")
_UNDECIDED = {
    "withdrawn": Stopped("Stopped: the request for approval was withdrawn."),
    "expired": Stopped("Stopped: the request for approval expired."),
}
_DELETED = ("message_not_found", "thread_not_found")
_EVENT_IS_FRESH = timedelta(minutes=1)
_STATES: dict[type, State] = {Answered: "done", ApprovalNeeded: "waiting", Failed: "failed"}

log = structlog.get_logger()


class Answer:
    def __init__(self, workspace: Workspace, core: Core, run: Run) -> None:
        self._workspace = workspace
        self._core = core
        self._run = run
        self._conversation = run.lease.ownership.conversation
        self._address = address = Address(**run.address)
        words = Words(**run.content) if run.content else Words("")
        self._briefing = Briefing(workspace, run.lease.ownership, address, words)
        self._posts = Posts(
            workspace.slack, workspace.database, run, address.channel, address.reply_thread
        )
        self._picture = Picture()
        self._reply = Reply(workspace.slack, self._posts, run, self._picture)
        self._turn: Turn | None = None

    async def give(self) -> Outcome:
        try:
            await self._posts.recall()
            return await self._hold_back() or await self._answer(await self._admit())
        except Declined as declined:
            await self._reply.remove()
            await self._briefing.leave_for_later()
            await tell(self._workspace.slack, self._address, str(declined))
            return Outcome("declined")
        except SlackRefused as refusal:
            await self._give_up(refusal.code)
            return Outcome("stopped", self._picture.tokens)

    async def _give_up(self, code: str) -> None:
        log.warning("reply_undeliverable", code=code)
        await self._record_stop()
        note = f"Sorry, Slack won't take my reply here ({code})."
        await self._reply.abandon(note)
        if code not in _DELETED:
            await tell(self._workspace.slack, self._address, note)

    async def _hold_back(self) -> Outcome | None:
        """An outcome, if the message is not to be answered, or not yet."""
        address, threads = self._address, self._workspace.threads
        if self._run.content is None:
            await self._reply.remove()
            return Outcome("stopped")
        if self._posts.ts:
            return None
        if await Stragglers(self._workspace).come_first(self._conversation, address):
            return Outcome("queued")
        # Since the message was accepted, others may have turned out to be in the thread.
        if address.is_mention or await threads.is_one_to_one(self._conversation, address):
            return None
        await self._briefing.leave_for_later()
        return Outcome("ignored")

    async def _admit(self) -> Person:
        address = self._address
        if self._run.number > 1 and datetime.now(UTC) - self._run.asked_at > _EVENT_IS_FRESH:
            # By the time of a Retry or an approval, the channel may have been shared.
            address = replace(address, is_shared=None)
        asker = await self._workspace.gate.admit(address)
        if not self._posts.ts:
            await self._workspace.gate.check_caps(self._address)
        return asker

    async def _answer(self, asker: Person) -> Outcome:
        if self._run.number > 1:
            self._picture.approvals = await self._approvals()
        await all_of(self._reply.show(), self._think(asker))
        if self._run.lease.stop.is_set() and await self._workspace.inbox.is_erased(self._run.id):
            await self._reply.remove()
        state = _STATES.get(type(self._picture.ending), "stopped")
        if state != "failed":
            await self._briefing.mark_told()
        return Outcome(state, self._picture.tokens)

    async def _think(self, asker: Person) -> None:
        """Fill in the picture, up to and including its ending."""
        if self._run.keeps_crashing:
            return await self._cut_short(asker, _KEEPS_CRASHING)
        try:
            await first_of(self._follow_agent(asker), self._run.lease.stop.wait())
        except WORKER_ERRORS:
            raise
        except Exception:
            log.exception("turn_failed")
            return self._end(Failed(wording.UNEXPECTED))
        if not self._picture.ending:
            await self._cut_short(asker, Stopped())
        if isinstance(self._picture.ending, Stopped):
            await self._record_stop()
        return None

    async def _follow_agent(self, asker: Person) -> None:
        self._turn = await self._briefing.turn(asker, self._picture.approvals)
        if self._run.number > 1:
            await self._core.wait_for_tools()
        async with aclosing(self._core.agent.run(self._turn)) as events:
            async for event in events:
                if isinstance(event, Ending):
                    return self._end(await self._conclude(event))
                self._picture.add(event)
                self._reply.changed()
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

    async def _cut_short(self, asker: Person, ending: Ending | Stopped) -> None:
        """End with no word from the agent, keeping what an earlier run had shown."""
        self._turn = self._turn or self._briefing.bare_turn(asker)
        if self._run.number > 1 and not (self._picture.text or self._picture.activity):
            self._picture.tokens = TokensUsed(0, 0)
            for event in await self._core.agent.recall(self._turn):
                self._picture.add(event)
        self._end(ending)

    def _end(self, ending: Ending | Stopped) -> None:
        self._picture.end(ending)
        self._reply.changed()

    async def _record_stop(self) -> None:
        if self._turn:
            await self._core.agent.stopped(self._turn, self._picture.text)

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
