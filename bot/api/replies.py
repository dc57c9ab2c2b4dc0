"""A turn's events as JSON."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from agent import events

Json = dict[str, Any]


class Extras:
    """What a turn leaves besides its text. A field is there only if it has something to say."""

    def __init__(self) -> None:
        self.fields: Json = {}
        self._files: dict[str, Json] = {}

    def add(self, event: events.Event) -> None:
        match event:
            case events.HandedOff():
                self.fields["specialist"] = event.specialist
            case events.ChecklistChanged():
                self.fields["checklist"] = [asdict(item) for item in event.items]
            case events.FileShared(name=name):
                self._files[name] = {"name": name, "base64": b64encode(event.data).decode()}
                self.fields["files"] = list(self._files.values())


def kickoff_lines(event: events.Event, extras: Extras) -> Iterator[Json]:
    """CometChat knows only these types, so the extras ride on the last line."""
    match event:
        case events.TextAdded():
            yield {"type": "text_delta", "content": event.text}
        case events.ToolStarted():
            call = {"tool_call_id": event.call_id, "tool_name": event.name}
            yield {"type": "tool_call_start", **call}
            yield {"type": "tool_call_args", **call, "args": event.arguments}
            yield {"type": "tool_call_end", **call}
        case events.ToolFinished():
            call = {"tool_call_id": event.call_id, "tool_name": event.name}
            yield {"type": "tool_result", **call, "result": event.result, "outcome": event.outcome}
        case events.Answered():
            yield {"type": "text_end"}
            yield {"type": "done", **extras.fields}
        case events.Failed():
            yield {"type": "error", "message": event.reason, **extras.fields}
