"""A model gateway that says what it is told to, in both dialects."""

from bot.playground.gateway.request import Request
from bot.playground.gateway.server import ScriptedGateway
from bot.playground.gateway.steps import Break, Call, Calls, Fail, Hold, Say, Step

__all__ = ["Break", "Call", "Calls", "Fail", "Hold", "Request", "Say", "ScriptedGateway", "Step"]
