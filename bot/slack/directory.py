"""Who people are and what channels are like, read from Slack and kept for a few minutes."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache

from agent.database import storable
from bot.slack.api import Payload, SlackApi, SlackRefused, TryLater
from bot.slack.budget import Priority

_KEEP_SECONDS = 600
_NAMES_PER_TURN = 30


@dataclass(frozen=True)
class Person:
    name: str
    time_zone: str
    is_guest: bool
    is_outsider: bool


class Directory:
    def __init__(self, slack: SlackApi) -> None:
        self._slack = slack
        self._people: TTLCache[str, Person] = TTLCache(10_000, _KEEP_SECONDS)

    async def person(self, user: str) -> Person:
        """Waits for Slack if need be, since access depends on it. Raises `SlackRefused`."""
        if known := self._people.get(user):
            return known
        return self._keep(await self._slack.call("users.info", {"user": user}))

    async def names(self, users: Iterable[str]) -> dict[str, str]:
        """As many names as can be had at once. They are polish, so nothing waits for the rest."""
        wanted = dict.fromkeys(users)
        unknown = [user for user in wanted if user not in self._people][:_NAMES_PER_TURN]
        if unknown:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await asyncio.gather(*map(self._learn, unknown))
        return {user: known.name for user in wanted if (known := self._people.get(user))}

    async def channel(self, channel: str) -> Payload | None:
        """None if Bobbin can't see it. Never kept: a channel can be shared at any moment."""
        try:
            answer = await self._slack.call("conversations.info", {"channel": channel})
        except SlackRefused as refusal:
            if refusal.code == "channel_not_found":
                return None
            raise
        return dict(answer["channel"])

    async def _learn(self, user: str) -> None:
        with suppress(TryLater, SlackRefused):
            self._keep(await self._slack.attempt("users.info", {"user": user}, Priority.SPARE))

    def _keep(self, answer: Payload) -> Person:
        user, me = answer["user"], self._slack.me
        profile = user.get("profile") or {}
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        is_ours = user.get("team_id") == me.team or (enterprise and enterprise == me.enterprise)
        person = self._people[user["id"]] = Person(
            name=storable(profile.get("display_name") or profile.get("real_name") or user["id"]),
            time_zone=user.get("tz") or "UTC",
            is_guest=bool(user.get("is_restricted") or user.get("is_ultra_restricted")),
            is_outsider=bool(user.get("is_stranger") or not is_ours),
        )
        return person
