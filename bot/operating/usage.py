"""What Bobbin has been asked, and what it cost. A day starts at midnight UTC, as for caps."""

from typing import Any

from agent.database import Database

Row = dict[str, Any]

_GROUPS = {
    "day": "to_char(asked_at AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
    "person": "coalesce(person, kind)",
    "channel": "coalesce(channel, CASE kind WHEN 'question' THEN 'dm' ELSE kind END)",
}

# A turn that was retried had failed, however it ended. An ignored one was not meant for Bobbin.
_FIGURES = """
count(*) AS turns,
coalesce(sum(input_tokens), 0) AS input_tokens,
coalesce(sum(output_tokens), 0) AS output_tokens,
count(*) FILTER (WHERE state = 'failed' OR retried_run IS NOT NULL) AS errors,
count(*) FILTER (WHERE state = 'declined') AS declined,
coalesce(sum(helpful), 0)::bigint AS helpful,
coalesce(sum(not_helpful), 0)::bigint AS not_helpful
FROM turns LEFT JOIN (
    SELECT turn, count(*) FILTER (WHERE helpful) AS helpful,
        count(*) FILTER (WHERE NOT helpful) AS not_helpful
    FROM feedback GROUP BY turn
) AS votes ON turn = id
WHERE kind IN ('question', 'api', 'terminal') AND state <> 'ignored'
AND asked_at >= date_trunc('day', now(), 'UTC') - %(earlier_days)s * interval '24 hours'
"""


async def usage_by(database: Database, group: str, days: int) -> list[Row]:
    """Days come in order; people and channels with the most tokens first."""
    order = "1" if group == "day" else "sum(input_tokens) + sum(output_tokens) DESC, 1"
    return await database.rows(
        f"SELECT {_GROUPS[group]} AS {group}, {_FIGURES} GROUP BY 1 ORDER BY {order}",
        {"earlier_days": days - 1},
    )


async def total_usage(database: Database, days: int) -> Row:
    (total,) = await database.rows(f"SELECT {_FIGURES}", {"earlier_days": days - 1})
    return total
