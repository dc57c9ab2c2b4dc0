"""Turning what a tool returned into what the model is given."""

from collections.abc import Sequence

from agent.citations import bullets, one_line
from agent.database import storable
from agent.run import Run
from agent.sizes import cut, fair_share
from agent.state import Call, Citation
from agent.tool import RESULT_CAP, ToolResult

_ROOM_FOR_NOTE = 300


async def present(
    run: Run, call: Call, returned: ToolResult, citations: Sequence[Citation], can_page: bool
) -> str:
    """The result within the cap. A longer one is kept whole as a conversation file."""
    text = storable(returned.text)
    passages = [storable(source.text) for source in returned.sources]
    lines = [one_line(passage) for passage in passages]
    if len(shown := _join(text, citations, lines)) <= RESULT_CAP:
        return shown or "The tool returned nothing."
    whole = _join(text, citations, passages)
    name = f"results/{call.id}.txt"
    await run.files.write(name, whole.encode(), run.turn.question.id)
    start = _shorten(text, citations, lines, RESULT_CAP - _ROOM_FOR_NOTE)
    offset = 0 if citations else len(start) - 1
    rest = f' The whole is in the file {name}: call read_file(path="{name}", offset={offset}).'
    return f"{start}\n\n[Cut from {len(whole):,} characters.{rest if can_page else ''}]"


def _shorten(text: str, citations: Sequence[Citation], lines: Sequence[str], length: int) -> str:
    """Every source keeps its bullet; the longest parts give way."""
    frame = len(bullets(citations, [""] * len(lines))) + 1
    share = fair_share([len(part) for part in (text, *lines)], length - frame)
    return cut(_join(cut(text, share), citations, [cut(line, share) for line in lines]), length)


def _join(text: str, citations: Sequence[Citation], passages: Sequence[str]) -> str:
    return "\n".join(filter(None, [text, bullets(citations, passages)]))
