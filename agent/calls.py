"""The tools node: running the calls of one step."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import structlog
from langgraph.types import interrupt

from agent.approvals import Permit, Verdict, judge, label_of
from agent.citations import given_urls, number_sources, retrieved
from agent.database import storable
from agent.events import ApprovalNeeded
from agent.ledger import Entry
from agent.replay import (
    announce_loss,
    announce_result,
    announce_start,
    replay_call,
    replay_lost_attempts,
)
from agent.results import present
from agent.run import WORKER_ERRORS, Run, loggable
from agent.state import Call, Exchange, Result, Update, Working, exchanges
from agent.tool import OutcomeUnknown, Source, Tool, ToolContext, ToolError, ToolResult

_GROUPS_WITH_STATE = {"files", "memory", "checklist"}

_Judged = list[tuple[Call, Verdict]]

log = structlog.get_logger()


async def run_tools(state: Working, run: Run) -> Update:
    batch = _Batch(state, run)
    await batch.replay()
    while verdicts := batch.judge():
        lanes = batch.lanes(verdicts)
        if all(isinstance(lane[0][1], ApprovalNeeded) for lane in lanes):
            # Nothing is passed back in: the next run finds the answer in `Turn.decisions`.
            interrupt(verdicts[0][1])
        await batch.settle(lanes)
    return {"current": batch.exchange}


def with_results(exchange: Exchange, results: dict[str, Result | None]) -> Exchange:
    """The exchange with these results, by call, filled into its last step."""
    *earlier, step = exchange.steps
    calls = tuple(replace(call, result=call.result or results.get(call.id)) for call in step.calls)
    return replace(exchange, steps=(*earlier, replace(step, calls=calls)))


class _Batch:
    def __init__(self, state: Working, run: Run) -> None:
        self._run = run
        self._asked = state["current"]
        self._conversation = exchanges(state)
        self._calls = [call for call in self._asked.steps[-1].calls if not call.result]
        self._tools = run.tools(self._asked)
        self._citations = [*retrieved(state["history"].recent), *self.exchange.citations]
        urls = frozenset([*state["history"].summary.urls, *given_urls(self._conversation)])
        self._context = ToolContext(run.turn, run.database, urls, self._asked.has_read_outside)

    @property
    def exchange(self) -> Exchange:
        results = {call.id: self._entry(call).result for call in self._calls}
        return with_results(self._asked, results)

    async def replay(self) -> None:
        for call in self._calls:
            entry = self._entry(call)
            if entry.result:
                await replay_call(self._run, call, entry.result)
            elif entry.lost_attempts:
                replay_lost_attempts(self._run, call, entry.lost_attempts, self._doing(call))

    def judge(self) -> _Judged:
        """A verdict on each call that has no result yet."""
        return [(call, self._judge(call)) for call in self._calls if not self._entry(call).result]

    def lanes(self, verdicts: _Judged) -> list[_Judged]:
        """Calls that could collide share a lane, in which they keep their order."""
        lanes = defaultdict(list)
        for call, verdict in verdicts:
            lanes[self._lane(call, verdict)].append((call, verdict))
        return list(lanes.values())

    async def settle(self, lanes: Sequence[_Judged]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for lane in lanes:
                    group.create_task(self._settle_in_order(lane))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _judge(self, call: Call) -> Verdict:
        tool, lost = self._tools.get(call.name), self._entry(call).lost_attempts
        return judge(self._run, call, tool, self._context, lost, self._conversation)

    def _lane(self, call: Call, verdict: Verdict) -> str:
        if isinstance(verdict, Result):
            return call.id
        if (group := self._tools[call.name].group) in _GROUPS_WITH_STATE:
            return group
        return "writes" if isinstance(verdict, ApprovalNeeded) or verdict.is_write else call.id

    async def _settle_in_order(self, lane: _Judged) -> None:
        """Stops at a call that needs a person: for approval, or after an unknown outcome."""
        for call, verdict in lane:
            if not isinstance(verdict, ApprovalNeeded):
                await self._settle(call, verdict)
            if not self._entry(call).result:
                return

    async def _settle(self, call: Call, verdict: Permit | Result) -> None:
        attempt, doing = self._entry(call).lost_attempts, self._doing(call)
        if isinstance(verdict, Permit) and verdict.is_write:
            # The attempt counts as lost until it reports back.
            await self._record(call, Entry(attempt + 1))
        announce_start(self._run, call, attempt, doing)
        result = await self._attempt(call, verdict) if isinstance(verdict, Permit) else verdict
        if result is None:
            announce_loss(self._run, call, attempt, doing)
            return
        result = replace(result, label=result.label or doing, lost_attempts=attempt)
        await self._record(call, Entry(attempt, result))
        await announce_result(self._run, call, result)

    async def _attempt(self, call: Call, permit: Permit) -> Result | None:
        """The call's result, or None if a write's outcome is unknown."""
        tool, started = permit.tool, time.monotonic()
        context = replace(self._context, checklist=self.exchange.checklist)
        try:
            returned = await _call(tool, call, context)
        except WORKER_ERRORS:
            raise
        except Exception as error:
            log.warning("tool_failed", tool=tool.name, error=loggable(error))
            if permit.is_write and not _changed_nothing(error):
                return None
            result = await self._present(call, tool, ToolResult(_explain(error, tool)))
            result = replace(result, outcome="failed", label="")
        else:
            result = await self._present(call, tool, returned)
        return replace(result, seconds=round(time.monotonic() - started, 3))

    async def _present(self, call: Call, tool: Tool, returned: ToolResult) -> Result:
        citations = number_sources(list(map(_storable, returned.sources)), self._citations)
        self._citations += citations
        return Result(
            await present(self._run, call, returned, citations, "read_file" in self._tools),
            label=label_of(call, lambda arguments: returned.label or tool.done(arguments)),
            is_outside_text=tool.reads_outside,
            citations=citations,
            shared_files=tuple(returned.shared_files),
            checklist=returned.checklist,
            specialist=returned.specialist,
            usage=returned.usage,
        )

    async def _record(self, call: Call, entry: Entry) -> None:
        await self._run.ledger.record(self._asked.message_id, call, entry)
        self._run.recorded[call.id] = entry

    def _entry(self, call: Call) -> Entry:
        return self._run.recorded.get(call.id, Entry())

    def _doing(self, call: Call) -> str:
        tool = self._tools.get(call.name)
        return label_of(call, tool.doing if tool else None)


async def _call(tool: Tool, call: Call, context: ToolContext) -> ToolResult:
    try:
        async with asyncio.timeout(tool.timeout):
            return await tool.run(call.arguments, context)
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise OutcomeUnknown("The call was cut off from inside the tool.") from error


def _changed_nothing(error: Exception) -> bool:
    return isinstance(error, ToolError) and not isinstance(error, OutcomeUnknown)


def _explain(error: Exception, tool: Tool) -> str:
    if isinstance(error, ToolError):
        return f"Error: {error}"
    if isinstance(error, TimeoutError):
        return f"Error: {tool.name} timed out; its limit is {tool.timeout:g} seconds."
    # An unexpected error's own words may hold a secret, such as a key in an address.
    return f"Error: {tool.name} failed unexpectedly ({type(error).__name__})."


def _storable(source: Source) -> Source:
    return replace(source, title=storable(source.title), url=source.url and storable(source.url))
