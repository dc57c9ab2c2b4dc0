"""The Web API methods that look things up."""

from decimal import Decimal, InvalidOperation

from bot.playground.slack.calls import ApiCall, Json, Refusal
from bot.playground.slack.messages import Message
from bot.playground.slack.records import TEAM_ID, Channel
from bot.playground.slack.workspace import Workspace

_CURSOR = "next_ts:"


def auth_test(slack: Workspace, call: ApiCall) -> Json:
    return {
        "url": f"{slack.origin}/",
        "team": "Playground",
        "team_id": TEAM_ID,
        "user": slack.bot.handle,
        "user_id": slack.bot.id,
        "bot_id": slack.bot.bot_id,
        "is_enterprise_install": False,
    }


def open_connection(slack: Workspace, call: ApiCall) -> Json:
    origin = slack.origin.replace("http", "ws", 1)
    return {"url": f"{origin}/link?ticket={slack.courier.sockets.ticket()}"}


def user_info(slack: Workspace, call: ApiCall) -> Json:
    return {"user": slack.find_user(call.required("user")).to_json()}


def channel_info(slack: Workspace, call: ApiCall) -> Json:
    channel = slack.find_channel(call.required("channel"))
    slack.require(channel.scope("read"))
    return {"channel": channel.to_json()}


def open_dm(slack: Workspace, call: ApiCall) -> Json:
    return {"channel": {"id": slack.dm_with(slack.find_user(call.required("users"))).id}}


def history(slack: Workspace, call: ApiCall) -> Json:
    newest_first = _readable(slack, call).messages[::-1]
    return _page(call, [], newest_first, min(call.number("limit", 100), 999), direction=-1)


def replies(slack: Workspace, call: ApiCall) -> Json:
    """The root leads every page, whatever the bounds."""
    root = _readable(slack, call).by_ts.get(call.required("ts"))
    if root is None:
        raise Refusal("thread_not_found")
    return _page(call, [root], root.replies, min(call.number("limit", 1000), 1000), direction=1)


def _readable(slack: Workspace, call: ApiCall) -> Channel:
    channel = slack.find_channel(call.required("channel"))
    slack.require(channel.scope("history"))
    if not channel.joined:
        raise Refusal("not_in_channel")
    return channel


def _page(
    call: ApiCall, lead: list[Message], messages: list[Message], limit: int, direction: int
) -> Json:
    messages = _within_bounds(call, messages)
    if cursor := call.text("cursor"):
        if not cursor.startswith(_CURSOR):
            raise Refusal("invalid_cursor")
        start = _moment(cursor.removeprefix(_CURSOR), "invalid_cursor")
        messages = [m for m in messages if (Decimal(m.ts) - start) * direction >= 0]
    all_metadata = call.flag("include_all_metadata")
    page = [m.to_json(all_metadata=all_metadata) for m in lead + messages[:limit]]
    if len(messages) <= limit:
        return {"messages": page, "has_more": False}
    following = {"next_cursor": _CURSOR + messages[limit].ts}
    return {"messages": page, "has_more": True, "response_metadata": following}


def _within_bounds(call: ApiCall, messages: list[Message]) -> list[Message]:
    oldest = _moment(call.arguments.get("oldest") or "0", "invalid_ts_oldest")
    latest = _moment(call.arguments.get("latest") or "Infinity", "invalid_ts_latest")
    if call.flag("inclusive"):
        return [m for m in messages if oldest <= Decimal(m.ts) <= latest]
    return [m for m in messages if oldest < Decimal(m.ts) < latest]


def _moment(ts: object, error: str) -> Decimal:
    try:
        return Decimal(str(ts))
    except InvalidOperation:
        raise Refusal(error) from None
