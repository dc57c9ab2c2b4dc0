"""The HTTP API: the agent for other programs, behind a bearer key."""

from bot.api.routes import api_routes

__all__ = ["api_routes"]
