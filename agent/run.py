"""What the graph's nodes share while one turn runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from traceback import walk_tb

import psycopg

from agent.config import AgentConfig
from agent.database import Database, OwnershipLost
from agent.events import Event
from agent.files.store import ConversationFiles
from agent.ledger import Entry, Ledger
from agent.memory import Fact
from agent.state import Exchange
from agent.tool import Tool
from agent.toolbox import Toolbox
from agent.turn import Turn
from gateway_client import GatewayChatModel

WORKER_ERRORS = (OwnershipLost, psycopg.OperationalError)
"""Not the turn's fault, and never its ending: a worker resumes it."""


class TurnFailed(Exception):
    """The turn can't go on. The message is safe to show."""


def loggable(error: BaseException) -> str:
    """The error's kind and origin. Its own words may quote a message or a secret."""
    places = [
        f"{Path(f.f_code.co_filename).name}:{line}" for f, line in walk_tb(error.__traceback__)
    ]
    return f"{type(error).__name__} at {' < '.join(places[:-4:-1])}"


@dataclass
class Run:
    turn: Turn
    model: GatewayChatModel
    database: Database
    config: AgentConfig
    toolbox: Toolbox
    emit: Callable[[Event], None]
    facts: Sequence[Fact] = ()
    recorded: dict[str, Entry] = field(default_factory=dict)
    """The ledger's entries for this turn, by call."""

    @property
    def files(self) -> ConversationFiles:
        return ConversationFiles(self.database, self.turn.ownership)

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.database, self.turn.ownership)

    def tools(self, exchange: Exchange) -> dict[str, Tool]:
        return self.toolbox.usable(exchange, self.turn.audience.channel)
