"""Starting a turn: closing the one before it, and taking in the new messages."""

from dataclasses import replace

from agent.archive import Archive
from agent.calls import with_results
from agent.citations import one_line
from agent.database import Database, storable
from agent.files.attachments import keep_attachments
from agent.files.store import ConversationFiles
from agent.ledger import Entry, Ledger
from agent.replay import UNCERTAIN
from agent.state import Exchange, Image, Result, State, Step, Working, exchanges
from agent.turn import Message, Turn

_NOT_FINISHED = "No result: the turn ended before this call was approved or finished."


async def begin(database: Database, turn: Turn, state: State, specialist: str) -> Working:
    """The state in which the turn's question is the current exchange."""
    history = state["history"]
    recent = list(history.recent)
    if previous := state["current"]:
        recent.append(await settle(Ledger(database, turn.ownership), previous))
    files = ConversationFiles(database, turn.ownership)
    messages = [*await _unseen(database, turn, state), turn.question]
    first = max([history.folded_through, *(each.number for each in recent)]) + 1
    new = [await _take_in(files, each, number) for number, each in enumerate(messages, first)]
    is_outside = [each.role == "bot" or bool(each.attachments) for each in messages]
    is_outside += [each.has_read_outside for each in recent if each.message_id == turn.question.id]
    current = replace(
        new[-1],
        status="open",
        unreadable=tuple(problem for each in new for problem in each.unreadable),
        came_with_outside_text=any(is_outside),
        first_specialist=specialist,
        given_checklist=tuple(map(storable, turn.checklist)),
    )
    return Working(history=replace(history, recent=(*recent, *new[:-1])), current=current)


async def settle(ledger: Ledger, exchange: Exchange) -> Exchange:
    """Give every unanswered call a truthful result."""
    if not exchange.steps or exchange.steps[-1].is_settled:
        return exchange
    entries = await ledger.entries()
    calls = exchange.steps[-1].calls
    return with_results(exchange, {c.id: _truth(entries.get(c.id, Entry())) for c in calls})


def mark_stopped(exchange: Exchange, partial_text: str) -> Exchange:
    """Add what people saw of the model call that was cut off."""
    seen, saved = storable(partial_text).strip(), exchange.answer.strip()
    rest = "" if saved.startswith(seen) else seen.removeprefix(saved).strip()
    steps = (*exchange.steps, Step(rest)) if rest else exchange.steps
    return replace(exchange, steps=steps, status="stopped")


def _truth(entry: Entry) -> Result:
    if entry.result:
        return entry.result
    if entry.lost_attempts:
        return Result(UNCERTAIN, "failed", is_uncertain=True)
    return Result(_NOT_FINISHED, "failed")


async def _unseen(database: Database, turn: Turn, state: State) -> list[Message]:
    known = {turn.question.id, *(each.message_id for each in exchanges(state))}
    unseen = {each.id: each for each in turn.earlier if each.id not in known}
    if unseen and state["history"].folded_through:
        for folded in await Archive(database, turn.ownership).among(list(unseen)):
            del unseen[folded]
    return list(unseen.values())


async def _take_in(files: ConversationFiles, message: Message, number: int) -> Exchange:
    kept = await keep_attachments(files, message) if message.attachments else []
    return Exchange(
        number,
        message.id,
        storable(message.text),
        one_line(storable(message.speaker)),
        message.author,
        message.role,
        attachment_notes=tuple(storable(each.note) for each in kept),
        unreadable=tuple(f"{each.name}: {each.problem}" for each in kept if each.problem),
        images=tuple(Image(each.name, each.image_type) for each in kept if each.image_type),
    )
