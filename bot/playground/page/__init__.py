"""A chat page in front of the Slack simulator."""

from bot.playground.page.server import serve_page

__all__ = ["serve_page"]
