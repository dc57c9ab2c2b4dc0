"""The Web API methods that write messages."""

from bot.playground.slack.blocks import MAX_MARKDOWN, check_blocks, check_metadata
from bot.playground.slack.calls import ApiCall, Json, Refusal
from bot.playground.slack.exposure import fetches_for, pings_in
from bot.playground.slack.messages import Message, Version
from bot.playground.slack.records import Account, Channel
from bot.playground.slack.workspace import Workspace

MAX_TEXT = 4_000
TRUNCATE_TEXT_AT = 40_000


def post_message(slack: Workspace, call: ApiCall) -> Json:
    target = call.required("channel")
    user = slack.users.get(target)
    channel = slack.dm_with(user) if user else slack.writable_channel(target)
    version = content_of(call)
    for piece in _split(version):
        message = send(slack, call, channel, piece)
    reply = {"channel": channel.id, "ts": message.ts, "message": message.to_json()}
    if len(version.text) > TRUNCATE_TEXT_AT:
        reply["warning"] = "message_truncated"
    return reply


def post_ephemeral(slack: Workspace, call: ApiCall) -> Json:
    channel = slack.writable_channel(call.required("channel"))
    user = slack.find_user(call.required("user"))
    if channel.members is not None and user not in channel.members:
        raise Refusal("user_not_in_channel")
    version = content_of(call)
    if len(version.text) > TRUNCATE_TEXT_AT:
        raise Refusal("msg_too_long")
    message = send(slack, call, channel, version, only_for=user)
    if call.text("thread_ts") and not (message.root and message.root.replies):
        # Slack says ok, but there is no thread to show it in.
        slack.remove(message)
    return {"message_ts": message.ts}


def update(slack: Workspace, call: ApiCall) -> Json:
    message = _own_message(slack, call, "cant_update_message")
    if message.channel.archived:
        raise Refusal("is_inactive")
    version = content_of(call, too_long="msg_too_long")
    if len(version.text.encode(errors="replace")) > MAX_TEXT:
        raise Refusal("msg_too_long")
    if (metadata := _metadata(call)) is not None:
        message.metadata = metadata or None
    if (attachments := _attachments(call)) is not None:
        message.attachments = attachments
    replace(slack, call, message, version)
    place = {"channel": message.channel.id, "ts": message.ts}
    return {**place, "text": message.text, "message": message.to_json()}


def delete(slack: Workspace, call: ApiCall) -> Json:
    message = _own_message(slack, call, "cant_delete_message")
    slack.remove(message)
    return {"channel": message.channel.id, "ts": message.ts}


def set_status(slack: Workspace, call: ApiCall) -> Json:
    root = slack.find_channel(call.required("channel_id")).by_ts.get(call.required("thread_ts"))
    if root is None or root.root:
        raise Refusal("invalid_thread_ts")
    root.status = call.required("status")
    slack.touch()
    return {}


def content_of(call: ApiCall, too_long: str = "msg_blocks_too_long") -> Version:
    text = call.text("text")
    blocks = call.structure("blocks", list, "invalid_blocks_format") or []
    if markdown := call.text("markdown_text"):
        if text or blocks:
            raise Refusal("markdown_text_conflict")
        if len(markdown) > MAX_MARKDOWN:
            raise Refusal("msg_too_long")
        blocks = [{"type": "markdown", "text": markdown}]
    if not (text or blocks or _attachments(call)):
        raise Refusal("no_text")
    check_blocks(blocks, too_long)
    return Version(text, blocks)


def root_for(call: ApiCall, channel: Channel) -> Message | None:
    """A `thread_ts` that names no message is no error: the post lands at channel level."""
    parent = channel.by_ts.get(call.text("thread_ts"))
    return parent and (parent.root or parent)


def send(
    slack: Workspace,
    call: ApiCall,
    channel: Channel,
    version: Version,
    only_for: Account | None = None,
) -> Message:
    unfurls = call.flag("unfurl_links", True) or call.flag("unfurl_media", True)
    message = Message(
        channel=channel,
        author=slack.bot,
        versions=[version],
        root=root_for(call, channel),
        attachments=_attachments(call) or [],
        metadata=None if only_for else _metadata(call),
        broadcast=call.flag("reply_broadcast"),
        only_for=only_for,
        may_unfurl=unfurls and not only_for,
    )
    note_exposure(slack, call, message, version)
    return slack.publish(message)


def replace(slack: Workspace, call: ApiCall, message: Message, version: Version) -> None:
    note_exposure(slack, call, message, version)
    slack.revise(message, version, by_hand=not version.blocks)


def note_exposure(slack: Workspace, call: ApiCall, message: Message, version: Version) -> None:
    link_names = call.flag("link_names") or call.text("parse") == "full"
    if not message.only_for:
        slack.pings += dict.fromkeys(pings_in(version, link_names=link_names))
    slack.unfurls += dict.fromkeys(fetches_for(version, may_unfurl=message.may_unfurl))


def _split(version: Version) -> list[Version]:
    text = version.text[:TRUNCATE_TEXT_AT]
    if version.blocks or not text:
        return [Version(text, version.blocks)]
    return [Version(text[start : start + MAX_TEXT], []) for start in range(0, len(text), MAX_TEXT)]


def _own_message(slack: Workspace, call: ApiCall, not_yours: str) -> Message:
    message = slack.find_channel(call.required("channel")).by_ts.get(call.required("ts"))
    if message is None or message.deleted:
        raise Refusal("message_not_found")
    if message.author is not slack.bot:
        raise Refusal(not_yours)
    return message


def _metadata(call: ApiCall) -> Json | None:
    metadata: Json | None = call.structure("metadata", dict, "invalid_metadata_format")
    if metadata:
        check_metadata(metadata)
    return metadata


def _attachments(call: ApiCall) -> list[Json] | None:
    attachments: list[Json] | None = call.structure("attachments", list, "invalid_attachments")
    return attachments
