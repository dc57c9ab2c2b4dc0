"""Paces a reply: what to send to Slack now, given the picture of the turn and the budget.

With room to spare, a placeholder is edited as the text grows. With less, the first words arrive
as a post. With none, the thread shows a status and the answer is posted whole.
"""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from agent.events import ApprovalNeeded
from bot import metrics
from bot.slack import layout
from bot.slack.api import SlackApi, SlackRefused, TryLater, persist
from bot.slack.budget import EDIT, Priority
from bot.slack.messages import Messages, Reservation
from bot.slack.picture import Picture, Stopped
from bot.slack.posts import Content, Posts
from bot.slack.uploads import share
from bot.turns.runs import Run

_TICK_SECONDS = 0.5
_SLOWING = 1.4
"""Each pause between previews is this much longer than the last: people read as it goes on."""
_LONGEST_PAUSE = 5


class Reply:
    def __init__(self, slack: SlackApi, posts: Posts, run: Run, picture: Picture) -> None:
        self._slack = slack
        self._posts = posts
        self._run = run
        self._picture = picture
        self._reservation = Reservation(slack.budget, run.id)
        self._answer = Messages("answer", posts, partial(layout.answer, picture, run), vital=True)
        self._activity = Messages("activity", posts, self._activity_layout)
        self._checklist = Messages("checklist", posts, self._checklist_layout)
        self._approvals: dict[str, Messages] = {}
        self._changed = asyncio.Event()
        self._has_words = False
        self._has_status = False
        self._shows_running = False
        self._pause = 1.0
        self._next_preview = 0.0
        self._next_progress = 0.0

    def changed(self) -> None:
        """The picture has changed. Later text is left to the next tick."""
        if not self._has_words or self._picture.ending:
            self._changed.set()

    async def show(self) -> None:
        """Follow the picture until its ending is in Slack. Raises `SlackRefused` if it can't be."""
        while not self._picture.ending:
            self._changed.clear()
            await self._preview()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_SECONDS):
                    await self._changed.wait()
        await self._finish()
        await self._reservation.release()

    async def abandon(self, note: str) -> None:
        """Slack refused the reply. Leave nothing looking unfinished, as far as it allows."""
        self._picture.end(Stopped(note))
        # The text itself may be what is refused.
        for text in (self._picture.text, "") if self._answer.count else ():
            self._picture.text = text
            with suppress(SlackRefused):
                await self._answer.finish(self._reservation)
                break
        with suppress(SlackRefused):
            await persist(self._show_decisions)
        if self._activity.count:
            await self._finish_progress()
        await self._reservation.release()

    async def remove(self) -> None:
        """Take back all that the turn has posted."""
        with suppress(SlackRefused):
            await self._posts.settle()
        for part in list(self._posts.ts):
            await self._posts.delete(part)
        await self._reservation.release()

    async def _preview(self) -> None:
        for step in (self._preview_answer, self._show_decisions, self._preview_progress):
            if not self._picture.ending:
                with suppress(TryLater):
                    await step()
        if not (self._answer.count or self._has_status or self._picture.ending):
            await self._show_status()

    async def _preview_answer(self) -> None:
        if self._has_words:
            if time.monotonic() >= self._next_preview:
                await self._show_more_words()
        elif self._picture.has_words:
            await self._show_first_words()
        elif await self._reservation.at_least(2, Priority.SPARE):
            await self._answer.show(Priority.FIRST_WORDS)

    async def _show_first_words(self) -> None:
        # One edit is always kept for the ending. A placeholder needs another for these words.
        if await self._reserve(2 if self._answer.count else 1, Priority.FIRST_WORDS):
            first = self._answer.wanted()[:1]
            await self._answer.show(Priority.FIRST_WORDS, self._reservation, first)
            self._note_first_words()
            self._schedule_preview()

    async def _show_more_words(self) -> None:
        self._schedule_preview()
        wanted = self._answer.wanted()
        if await self._reserve(len(wanted), Priority.SPARE):
            await self._answer.show(Priority.SPARE, wanted=wanted)

    async def _reserve(self, answer_edits: int, priority: Priority) -> bool:
        return await self._reservation.at_least(answer_edits + self._shows_running, priority)

    def _schedule_preview(self) -> None:
        tightness = self._slack.budget.used.get(EDIT, 0)
        self._next_preview = time.monotonic() + self._pause * (1 + 2 * tightness) - 0.1
        self._pause = min(self._pause * _SLOWING, _LONGEST_PAUSE)

    def _note_first_words(self) -> None:
        if not self._has_words and self._picture.text and self._run.number == 1:
            metrics.first_words.observe((datetime.now(UTC) - self._run.asked_at).total_seconds())
        self._has_words = True

    async def _preview_progress(self) -> None:
        """Under load, activity waits for the answer, so that one post can hold all of it."""
        words_are_waiting = not self._has_words and self._picture.has_words
        if words_are_waiting or not self._answer.count or time.monotonic() < self._next_progress:
            return
        lines = self._picture.lines(running=True)
        if not (lines or self._picture.checklist):
            return
        self._next_progress = time.monotonic() + 0.9
        if not self._shows_running and any(line.outcome == "running" for line in lines):
            edits = self._reservation.edits + 1
            self._shows_running = await self._reservation.at_least(edits, Priority.SPARE)
        try:
            await self._activity.show(Priority.SPARE)
            await self._checklist.show(Priority.SPARE)
        except SlackRefused:
            # A locked thread takes no new post, but the answer can still be edited.
            self._next_progress = math.inf

    def _activity_layout(self, plain: bool) -> list[Content]:
        return layout.activity(self._picture.lines(running=self._shows_running), plain)

    def _checklist_layout(self, plain: bool) -> list[Content]:
        return layout.checklist(self._picture.checklist, plain)

    async def _show_status(self) -> None:
        """A status needs a thread, and Slack clears it at the next reply."""
        self._has_status = True
        if thread_ts := self._posts.thread_ts:
            status = {"channel_id": self._posts.channel, "thread_ts": thread_ts}
            status["status"] = "is thinking…"
            with suppress(TryLater, SlackRefused):
                await self._slack.attempt("assistant.threads.setStatus", status)

    async def _show_decisions(self) -> None:
        """The request that was decided last, and the one that is open. Earlier ones are done."""
        decided = [each for each in self._picture.approvals if each.decision]
        undecided = [each for each in self._picture.approvals if not each.decision]
        for approval in decided[-1:] + undecided:
            name = f"approval:{approval.request.id}"
            content = partial(layout.approval, approval, self._run.id)
            messages = self._approvals.setdefault(name, Messages(name, self._posts, content))
            await messages.show(Priority.ESSENTIAL)

    async def _finish(self) -> None:
        await self._answer.finish(self._reservation)
        self._note_first_words()
        if isinstance(self._picture.ending, ApprovalNeeded):
            # What led to the request reads better above it, but must not hold it up.
            with suppress(TryLater):
                await self._activity.show(Priority.ESSENTIAL, self._reservation)
        await persist(self._show_decisions)
        await self._finish_progress()
        # The answer is out, so a refusal from here on spoils nothing.
        with suppress(SlackRefused):
            if not isinstance(self._picture.ending, Stopped):
                for file in self._picture.files.values():
                    await share(self._slack, self._posts, file)
            await self._posts.remove_doubles()

    async def _finish_progress(self) -> None:
        for messages in (self._activity, self._checklist):
            with suppress(SlackRefused):
                await messages.finish(self._reservation)
