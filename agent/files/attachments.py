"""Keeps a message's attachments as conversation files, and tells the model about each."""

import asyncio
import hashlib
import re
from dataclasses import dataclass
from itertools import chain, count
from pathlib import PurePosixPath

from agent.database import storable
from agent.files.conversion import SIZE_LIMIT, Converter, Unreadable, kind_of, to_text
from agent.files.store import ConversationFiles, Excerpt
from agent.tool import RESULT_CAP
from agent.turn import Attachment, Message

__all__ = ["SIZE_LIMIT", "Kept", "keep_attachments"]


@dataclass(frozen=True)
class Kept:
    name: str
    note: str
    """For the prompt: the start of the content and how to read on, or why it is unreadable."""
    image_type: str | None = None
    """Set for an image to show to the model. `ConversationFiles.image` gives it, ready to send."""
    problem: str = ""
    """Why it is unreadable."""


async def keep_attachments(files: ConversationFiles, message: Message) -> list[Kept]:
    """Doing this again for the same message gives the same result and keeps nothing twice."""
    preview = RESULT_CAP // max(len(message.attachments), 1)
    return [await _keep(files, message.id, each, preview) for each in message.attachments]


async def _keep(files: ConversationFiles, source: str, file: Attachment, preview: int) -> Kept:
    try:
        if file.problem:
            raise Unreadable(file.problem)
        fingerprint = await asyncio.to_thread(_fingerprint, file)
        while not (kept := await files.attached(source, fingerprint, preview)):
            await _store(files, source, fingerprint, file)
    except Unreadable as reason:
        name = _file_name(file)
        why = storable(str(reason)).rstrip(".")
        return Kept(name, f'[Attached file "{name}" could not be read: {why}.]', problem=why)
    return Kept(kept.name, _note(kept), kept.image_type)


async def _store(files: ConversationFiles, source: str, fingerprint: str, file: Attachment) -> None:
    name, data, text, image_type = _file_name(file), file.data, None, None
    if kind_of(name) == "image":
        async with Converter() as converter:
            image_type, data = await converter.image(data)
    else:
        text = await to_text(name, data)
    name = _unused(name, taken={"workspace", *await files.sizes()})
    await files.attach(
        name, data, source=source, fingerprint=fingerprint, text=text, image_type=image_type
    )


def _note(file: Excerpt) -> str:
    if file.text is None:
        return f'[Attached image "{file.name}"]'
    if not file.text:
        return f'[Attached file "{file.name}" is empty.]'
    shown = len(file.text)
    ending = (
        f'End of "{file.name}"'
        if shown == file.characters
        else f"That is {shown} of {file.characters} characters. "
        f'Read on with read_file(path="{file.name}", offset={shown})'
    )
    return f'[Attached file "{file.name}"]\n{file.text}\n[{ending}]'


def _file_name(file: Attachment) -> str:
    """A name that is one short line and no path."""
    name = re.sub(r'[/\\"\x00-\x1f]', "_", " ".join(storable(file.name).split()))
    return name[-150:] if name.strip(".") else "attachment"


def _unused(name: str, taken: set[str]) -> str:
    path = PurePosixPath(name)
    names = chain([name], (f"{path.stem} ({number}){path.suffix}" for number in count(2)))
    return next(each for each in names if each not in taken)


def _fingerprint(file: Attachment) -> str:
    return f"{hashlib.sha256(file.data).hexdigest()} {_file_name(file)}"
