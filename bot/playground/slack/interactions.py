"""Slash commands and clicks, and the two ways to answer them: the ack and `response_url`."""

import secrets
import time
from dataclasses import dataclass, field

from bot.playground.slack import chat
from bot.playground.slack.calls import ApiCall, Json, Refusal
from bot.playground.slack.delivery import Delivery, Kind
from bot.playground.slack.messages import Button, Message
from bot.playground.slack.records import APP_ID, TEAM_ID, Account, Channel, present
from bot.playground.slack.workspace import Workspace

RESPONSE_USES = 5
RESPONSE_SECONDS = 30 * 60


@dataclass
class Interaction:
    user: Account
    channel: Channel
    clicked: Message | None = None
    uses: int = 0
    at: float = field(default_factory=time.time)


class Interactions:
    def __init__(self, slack: Workspace) -> None:
        self._slack = slack
        self._by_key: dict[str, Interaction] = {}

    async def command(self, user: Account, channel: Channel, name: str, text: str) -> Delivery:
        self._slack.require("commands")
        interaction = Interaction(user, channel)
        payload = {
            "team_id": TEAM_ID,
            "team_domain": "playground",
            "is_enterprise_install": "false",
            "channel_id": channel.id,
            "channel_name": _label(channel),
            "user_id": user.id,
            "user_name": user.handle,
            "command": name,
            "text": text,
        }
        delivery = await self._send("slash_commands", interaction, payload)
        if delivery.response.keys() & {"text", "blocks"}:
            self._show(interaction, ApiCall("ack", delivery.response))
        return delivery

    async def click(self, user: Account, message: Message, button: Button) -> Delivery:
        channel, ephemeral = message.channel, message.only_for is not None
        place = present(message_ts=message.ts, channel_id=channel.id, thread_ts=message.thread_ts)
        payload: Json = {
            "type": "block_actions",
            "team": {"id": TEAM_ID, "domain": "playground"},
            "enterprise": None,
            "is_enterprise_install": False,
            "user": {"id": user.id, "username": user.handle, "team_id": user.team},
            "channel": {"id": channel.id, "name": _label(channel)},
            "container": {"type": "message", "is_ephemeral": ephemeral, **place},
            "state": {"values": {}},
            "actions": [{**button.action, "action_ts": self._slack.new_ts()}],
            **({} if ephemeral else {"message": message.to_json()}),
        }
        return await self._send("interactive", Interaction(user, channel, message), payload)

    def respond(self, key: str, call: ApiCall) -> None:
        interaction = self._by_key.get(key)
        if interaction is None or time.time() - interaction.at > RESPONSE_SECONDS:
            raise Refusal("expired_url")
        if interaction.uses >= RESPONSE_USES:
            raise Refusal("used_url")
        interaction.uses += 1
        self._show(interaction, call)

    async def _send(self, kind: Kind, interaction: Interaction, payload: Json) -> Delivery:
        key = secrets.token_hex(12)
        self._by_key[key] = interaction
        ways_back = {
            "api_app_id": APP_ID,
            "response_url": f"{self._slack.origin}/respond/{key}",
            "trigger_id": f"{self._slack.new_ts()}.{secrets.token_hex(8)}",
        }
        delivery = self._slack.courier.send(kind, payload | ways_back)
        await delivery.tried.wait()
        return delivery

    def _show(self, interaction: Interaction, call: ApiCall) -> None:
        clicked = interaction.clicked
        if clicked and (call.flag("delete_original") or call.flag("replace_original", True)):
            self._change(clicked, call)
        else:
            only_for = None if call.text("response_type") == "in_channel" else interaction.user
            chat.send(self._slack, call, interaction.channel, chat.content_of(call), only_for)

    def _change(self, clicked: Message, call: ApiCall) -> None:
        if clicked.deleted:
            raise Refusal("message_not_found")
        if call.flag("delete_original"):
            self._slack.remove(clicked)
        else:
            chat.replace(self._slack, call, clicked, chat.content_of(call))


def _label(channel: Channel) -> str:
    return {"im": "directmessage", "group": "privategroup"}.get(channel.kind, channel.name)
