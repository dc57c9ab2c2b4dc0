"""Turns that run in the process that was asked, without the queue: the API's and the terminal's."""

from bot.turns.direct.ask import Ask, Assignment, Declined, assign, conversation_id, digest
from bot.turns.direct.turns import DirectTurns

__all__ = ["Ask", "Assignment", "Declined", "DirectTurns", "assign", "conversation_id", "digest"]
