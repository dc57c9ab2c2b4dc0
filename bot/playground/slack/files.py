"""Uploading in three steps, and downloading."""

from aiohttp import web

from bot.playground.slack.calls import ApiCall, Json, Refusal
from bot.playground.slack.chat import note_exposure, root_for
from bot.playground.slack.messages import Message, Version
from bot.playground.slack.records import File
from bot.playground.slack.workspace import Workspace

SIGN_IN_PAGE = "<!DOCTYPE html><html><title>Slack</title><h1>Sign in to Playground</h1></html>"


class Files:
    def __init__(self) -> None:
        self._unfinished: dict[str, tuple[File, int]] = {}

    def begin_upload(self, slack: Workspace, call: ApiCall) -> Json:
        file, length = File(call.required("filename"), b""), call.number("length")
        if length <= 0:
            raise Refusal("missing_argument", "length must be above 0")
        file.id = slack.new_id("F")
        self._unfinished[file.id] = file, length
        return {"upload_url": f"{slack.origin}/upload/{file.id}", "file_id": file.id}

    def receive(self, file_id: str, content: bytes) -> web.Response:
        file, length = self._unfinished.get(file_id, (None, 0))
        if file is None or len(content) != length:
            return web.Response(status=400, text="unknown upload, or not the declared length")
        file.content = content
        return web.Response(text=f"OK - {length}")

    def complete_upload(self, slack: Workspace, call: ApiCall) -> Json:
        entries = call.structure("files", list, "invalid_arguments") or []
        channel = call.text("channel_id") and slack.writable_channel(call.text("channel_id"))
        files = [slack.store(self._finish(entry)) for entry in entries]
        if not files:
            raise Refusal("invalid_arguments", "missing required field: files")
        if channel:
            comment = Version(call.text("initial_comment"), [])
            share = Message(channel=channel, author=slack.bot, versions=[comment], files=files)
            share.root, share.may_unfurl = root_for(call, channel), True
            note_exposure(slack, call, share, comment)
            slack.publish(share)
        return {"files": [file.to_json() for file in files]}

    def _finish(self, entry: Json) -> File:
        file, _ = self._unfinished.pop(entry.get("id", ""), (None, 0))
        if file is None or not file.content:
            raise Refusal("file_not_found")
        file.title = entry.get("title") or ""
        return file


def file_info(slack: Workspace, call: ApiCall) -> Json:
    file = slack.files.get(call.required("file"))
    if file is None:
        raise Refusal("file_not_found")
    return {"file": file.to_json()}


def download(slack: Workspace, file_id: str, *, signed_in: bool) -> web.Response:
    if not (signed_in and slack.granted("files:read")):
        return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
    if file_id not in slack.files:
        return web.Response(status=404)
    file = slack.files[file_id]
    return web.Response(body=file.content, content_type=file.mimetype)
