"""How Slack's messages, threads and audiences are named in Bobbin's tables."""

from dataclasses import dataclass

from bot.slack.requests import Address


@dataclass(frozen=True)
class Ids:
    team: str

    def channel(self, channel: str) -> str:
        """How the name of each message and conversation in the channel begins."""
        return f"slack:{self.team}:{channel}:"

    def message(self, channel: str, ts: str) -> str:
        """The same for a retry, for an edit, and for both events that one mention raises."""
        return self.channel(channel) + ts

    def thread(self, channel: str, root_ts: str) -> str:
        """A thread's conversation is named after its root message."""
        return self.message(channel, root_ts)

    def dm(self, channel: str, fresh_starts: int) -> str:
        return self.channel(channel) + str(fresh_starts)

    def trigger(self, trigger_id: str) -> str:
        return f"slack:{self.team}:trigger:{trigger_id}"

    def memory(self, address: Address) -> str:
        """What is said in a DM belongs to that person; in a channel, to the channel."""
        if address.is_dm:
            return f"slack:{self.team}:person:{address.user}"
        return f"slack:{self.team}:channel:{address.channel}"
