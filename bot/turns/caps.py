"""Daily token caps. A day starts at midnight UTC."""

from agent.database import Database
from bot.config import Caps


async def cap_reached(
    database: Database, caps: Caps, person: str | None, channel: str | None
) -> str | None:
    """A polite refusal if today's tokens have reached a cap."""
    if caps == Caps():
        return None
    (used,) = await database.rows(
        "SELECT sum(tokens) FILTER (WHERE person = %s) AS person,"
        " sum(tokens) FILTER (WHERE channel = %s) AS channel, sum(tokens) AS overall"
        " FROM (SELECT person, channel, input_tokens + output_tokens AS tokens FROM turns"
        "   WHERE asked_at >= date_trunc('day', now(), 'UTC')) AS today",
        [person, channel],
    )
    for whose, cap, spent in (
        ("you have", caps.person, used["person"]),
        ("this channel has", caps.channel, used["channel"]),
        ("everyone together has", caps.overall, used["overall"]),
    ):
        if cap is not None and (spent or 0) >= cap:
            return (
                f"Sorry, {whose} used today's allowance of {cap:,} tokens. "
                "It starts again at midnight UTC."
            )
    return None
