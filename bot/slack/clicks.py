"""The buttons. Anyone who sees one can press it, and press it twice."""

from dataclasses import dataclass

from bot.slack.intake import Intake
from bot.slack.requests import Click
from bot.slack.workspace import Workspace


@dataclass(frozen=True)
class Clicks:
    workspace: Workspace

    async def receive(self, click: Click) -> None:
        inbox, access = self.workspace.inbox, self.workspace.config.access
        user = click.address.user
        match click.action, click.value.split(" ", 1):
            case "stop", [turn]:
                if await self._may(click, turn, access.admins, "an admin"):
                    await inbox.stop(turn)
            case "retry", [run, turn]:
                if await self._may(click, turn, access.admins, "an admin"):
                    await inbox.retry(turn, int(run))
            case "approve" | "deny", [turn, approval]:
                if await self._may(click, turn, access.approvers, "an approver"):
                    await self.workspace.approvals.decide(
                        turn, approval, "approved" if click.action == "approve" else "denied", user
                    )
            case "feedback", [verdict, turn]:
                await inbox.rate(turn, user, verdict == "helpful")

    async def _may(self, click: Click, turn: str, others: frozenset[str], role: str) -> bool:
        user = click.address.user
        if user in others or user == await self.workspace.inbox.asker(turn):
            return True
        refusal = f"Only the person who asked, or {role}, can {click.action} this."
        key = self.workspace.ids.trigger(click.id)
        await Intake(self.workspace).notify(key, click.address, refusal)
        return False
