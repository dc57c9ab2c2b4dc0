"""Whether Bobbin may answer this person in this place."""

from dataclasses import dataclass

from agent.database import Database
from bot.config import Config
from bot.slack.api import SlackRefused
from bot.slack.directory import Directory, Person
from bot.slack.requests import Address
from bot.turns.caps import cap_reached

_ASK_AN_ADMIN = "Whoever runs Bobbin can change that."


class Declined(Exception):
    """The message tells the person why."""


@dataclass(frozen=True)
class Gate:
    config: Config
    directory: Directory
    database: Database

    async def admit(self, address: Address) -> Person:
        """The one way to get the asker. Raises `Declined`."""
        self._check_lists(address)
        try:
            person = await self.directory.person(address.user)
            self._check_person(person)
            await self._check_sharing(address)
        except SlackRefused as refusal:
            raise Declined(
                f"Sorry, Slack wouldn't let me check who is here ({refusal.code}). "
                "Whoever runs Bobbin can find the cause with `bobbin doctor`."
            ) from None
        return person

    async def check_caps(self, address: Address) -> None:
        caps, channel = self.config.caps, address.team_channel
        if reason := await cap_reached(self.database, caps, address.user, channel):
            raise Declined(reason)

    def _check_lists(self, address: Address) -> None:
        access = self.config.access
        if access.people is not None and address.user not in access.people | access.admins:
            raise Declined(f"Sorry, I'm only open to some people here. {_ASK_AN_ADMIN}")
        if not (access.channels is None or address.is_dm or address.channel in access.channels):
            raise Declined(f"Sorry, I'm not turned on in this channel. {_ASK_AN_ADMIN}")

    def _check_person(self, person: Person) -> None:
        if person.is_outsider and not self.config.access.other_organisations:
            raise Declined("Sorry, I only answer people from the organisation that runs me.")
        if person.is_guest and not self.config.access.guests:
            raise Declined(f"Sorry, I don't answer guests. {_ASK_AN_ADMIN}")

    async def _check_sharing(self, address: Address) -> None:
        if self.config.access.shared_channels:
            return
        is_shared = address.is_shared
        if is_shared is None:
            channel = await self.directory.channel(address.channel) or {}
            is_shared = channel.get("is_ext_shared") or channel.get("is_pending_ext_shared")
        if is_shared:
            raise Declined(
                "Sorry, I don't answer in channels that are shared with another organisation. "
                "You can ask me in a DM."
            )
