"""What the worker does with each kind of turn that Slack gives rise to."""

from bot.core import Core
from bot.slack.answering import Answer
from bot.slack.notices import tell
from bot.slack.opening import Opening
from bot.slack.remembered import Remembered
from bot.slack.requests import Address
from bot.slack.workspace import Workspace
from bot.turns.runs import Outcome, Run
from bot.turns.worker import Handler


def slack_handlers(workspace: Workspace, core: Core) -> dict[str, Handler]:
    async def notice(run: Run) -> Outcome:
        if run.content:
            await tell(workspace.slack, Address(**run.address), run.content["text"])
        return Outcome("done")

    async def erasure(run: Run) -> Outcome:
        await core.agent.erase(run.lease.ownership, run.address["messages"])
        return Outcome("done")

    return {
        "question": lambda run: Answer(workspace, core, run).give(),
        "opening": Opening(workspace).run,
        "memory": Remembered(workspace).run,
        "notice": notice,
        "erasure": erasure,
    }
