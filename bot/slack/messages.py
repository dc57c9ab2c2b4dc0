"""Brings one run of Slack messages, such as an answer's, to what it should show."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from bot.slack.api import BLOCKED, SlackRefused, Unclear, persist
from bot.slack.budget import Budget, Priority
from bot.slack.posts import Content, Posts

_BAD_CONTENT = {
    BLOCKED,
    "block_mismatch",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
}
_NOT_EDITABLE = {"cant_update_message", "edit_window_closed"}
_TRIES_WITH_BLOCKS = (4, 1)

log = structlog.get_logger()


class Reservation:
    """Edits set aside for one reply, so that none of its messages is left unfinished."""

    def __init__(self, budget: Budget, name: str) -> None:
        self._budget = budget
        self.name = name
        self.edits = 0

    async def at_least(self, edits: int, priority: Priority) -> bool:
        if edits > self.edits and await self._budget.reserve_edits(self.name, edits, priority):
            self.edits = edits
        return self.edits >= edits

    async def release(self) -> None:
        if self.edits:
            await self._budget.release(self.name)
            self.edits = 0


class Messages:
    """Only the latest wanted state is ever sent, so stale frames drop out by themselves."""

    def __init__(
        self, name: str, posts: Posts, layout: Callable[[bool], list[Content]], vital: bool = False
    ) -> None:
        self._name = name
        self._posts = posts
        self._layout = layout
        self._vital = vital
        self._shown: dict[str, Content] = {}
        self._plain = False

    @property
    def count(self) -> int:
        """How many are in Slack."""
        return sum(part.rpartition(":")[0] == self._name for part in self._posts.ts)

    def wanted(self) -> list[Content]:
        return self._layout(self._plain)

    async def show(
        self,
        priority: Priority,
        reservation: Reservation | None = None,
        wanted: list[Content] | None = None,
    ) -> None:
        """Write each message that differs, in order. Raises `TryLater` and `SlackRefused`."""
        await self._posts.settle()
        for number, content in enumerate(self.wanted() if wanted is None else wanted):
            try:
                await self._write(f"{self._name}:{number}", content, priority, reservation)
            except SlackRefused as refusal:
                await self._recover(f"{self._name}:{number}", refusal)
                return await self.show(priority, reservation)
        return None

    async def finish(self, reservation: Reservation) -> None:
        """Show the final state, trying until it is there. Raises `SlackRefused`."""
        attempt = partial(self._show_final, reservation)
        # Slack answers some blocks with a passing error every time, so plain text is tried too.
        # Once that has landed the blocks get a last chance, in case Slack was merely down.
        for tries in _TRIES_WITH_BLOCKS:
            self._plain = False
            with suppress(Unclear):
                return await persist(attempt, tries)
            self._plain = True
            await persist(attempt)
        return None

    async def _show_final(self, reservation: Reservation) -> None:
        """Also removes what an earlier, longer text left over."""
        await self.show(Priority.ESSENTIAL, reservation)
        for number in reversed(range(len(self.wanted()), self.count)):
            await self._posts.delete(f"{self._name}:{number}")

    async def _write(
        self, part: str, content: Content, priority: Priority, reservation: Reservation | None
    ) -> None:
        if self._shown.get(part) == content:
            return
        # After an edit with an unclear outcome, nobody knows what the message shows.
        self._shown.pop(part, None)
        if part not in self._posts.ts:
            await self._posts.post(part, content, priority)
        elif reservation and reservation.edits:
            await self._posts.edit(part, content, priority, reservation.name)
            reservation.edits -= 1
        else:
            await self._posts.edit(part, content, priority)
        self._shown[part] = content

    async def _recover(self, part: str, refusal: SlackRefused) -> None:
        log.warning("slack_refused", part=part, code=refusal.code)
        was_deleted = refusal.code == "message_not_found" and not self._vital
        if refusal.code in _BAD_CONTENT and not self._plain:
            self._plain = True
        elif part in self._posts.ts and (was_deleted or refusal.code in _NOT_EDITABLE):
            await self._posts.make_way(part)
        else:
            raise refusal
