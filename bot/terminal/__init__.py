"""The agent in a terminal."""

from bot.terminal.start import Options, chat

__all__ = ["Options", "chat"]
