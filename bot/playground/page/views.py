"""What one person sees of the workspace, with each message as pieces of safe HTML."""

from collections.abc import Iterator
from html import escape

from bot.playground.page import markup
from bot.playground.slack import File, Message, SlackSimulator, User
from bot.playground.slack.calls import Json
from bot.playground.slack.messages import buttons_in, objects_in

PICTURES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


def names_in(slack: SlackSimulator) -> markup.Names:
    people = {user.id: f"@{user.name}" for user in slack.users.values()}
    return people | {c.id: f"#{c.name}" for c in slack.channels.values() if c.kind != "im"}


def visible_messages(slack: SlackSimulator, viewer: User) -> Iterator[Message]:
    for channel in slack.channels.values():
        if channel.members is None or viewer in channel.members:
            yield from channel.by_ts.values()
    yield from slack.ephemerals(viewer)


def message_view(message: Message, names: markup.Names) -> Json:
    return {
        "ts": message.ts,
        "channel": message.channel.id,
        "thread": message.root and message.root.ts,
        "author": message.author.name,
        "isApp": message.author.bot_id is not None,
        "isPrivate": message.only_for is not None,
        "isDeleted": message.deleted,
        "replies": len(message.replies),
        "status": message.status,
        "pieces": list(_pieces(message, names)),
    }


def _pieces(message: Message, names: markup.Names) -> Iterator[str]:
    if message.deleted:
        yield '<div class="context">This message was deleted.</div>'
        return
    if message.text and not message.blocks:
        yield f'<div class="text">{markup.mrkdwn(message.text, names)}</div>'
    yield from (_block(block, names) for block in message.blocks)
    yield from map(_file, message.files)


def _block(block: Json, names: markup.Names) -> str:
    match block["type"]:
        case "markdown":
            return f'<div class="markdown">{markup.markdown(block["text"], names)}</div>'
        case "actions" | "context_actions":
            return f'<div class="{block["type"]}">{"".join(_buttons(block))}</div>'
        case "divider":
            return "<hr>"
    texts = [_text(o, names) for o in objects_in(block) if isinstance(o.get("text"), str)]
    style = "context" if block["type"] == "context" else "text"
    return f'<div class="{style}">{" ".join(texts)}</div>'


def _text(text: Json, names: markup.Names) -> str:
    if text["type"] == "mrkdwn":
        return markup.mrkdwn(text["text"], names)
    return markup.plain_text(text["text"])


def _buttons(block: Json) -> Iterator[str]:
    for button in buttons_in(block):
        attributes = f'class="{escape(button.style or "")}" data-label="{escape(button.label)}"'
        yield f"<button {attributes}>{markup.plain_text(button.label)}</button>"


def _file(file: File) -> str:
    address, name = f"/files/{file.id}", escape(file.name)
    picture = f'<img src="{address}" alt="">' if file.mimetype in PICTURES else ""
    caption = f"<b>{name}</b><small>{len(file.content):,} bytes</small>"
    return f'<a class="file" href="{address}" download="{name}">{picture}{caption}</a>'
