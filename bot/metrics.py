"""What `/metrics` reports."""

from prometheus_client import Counter, Gauge, Histogram

from agent.database import Database
from agent.events import Event, TokensUsed, ToolFinished

_SECONDS = (0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60)

queue_depth = Gauge("bobbin_queue_depth", "Turns that wait to start, on all replicas")
queue_age = Gauge("bobbin_queue_age_seconds", "How long the oldest of those has waited")
turns = Counter("bobbin_turns", "Runs of turns, by how they ended", ["kind", "state"])
first_words = Histogram(
    "bobbin_first_words_seconds", "From a question to its first words in Slack", buckets=_SECONDS
)
tokens = Counter("bobbin_tokens", "Tokens that the gateway reported", ["direction"])
tool_time = Histogram("bobbin_tool_seconds", "Tool calls", ["tool", "outcome"], buckets=_SECONDS)
slack_budget = Gauge(
    "bobbin_slack_budget_used_ratio", "The share spent or reserved, at the last call", ["method"]
)
slack_calls = Counter(
    "bobbin_slack_calls", "Calls to Slack; a 429 has the outcome ratelimited", ["method", "outcome"]
)


def observe(event: Event) -> None:
    match event:
        case TokensUsed(is_replay=False):
            tokens.labels("input").inc(event.input)
            tokens.labels("output").inc(event.output)
        case ToolFinished(is_replay=False):
            tool_time.labels(event.name, event.outcome).observe(event.seconds)


async def measure_queue(database: Database) -> None:
    (queue,) = await database.rows(
        "SELECT count(*) AS depth, coalesce(extract(epoch FROM now() - min(asked_at)), 0) AS age"
        " FROM turns WHERE state = 'queued'"
    )
    queue_depth.set(queue["depth"])
    queue_age.set(queue["age"])
