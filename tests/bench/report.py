"""Results as Markdown tables, with the targets that Bobbin is held to."""

from collections.abc import Callable
from math import inf, isfinite
from typing import NamedTuple

SATURATED_SECONDS = 0.1
_UNITS = {"s": "s", "ms": "ms", "mb": "MB", "percent": "%"}


class Target(NamedTuple):
    words: str
    is_met: Callable[[float, float], bool]
    needs_baseline: bool = False


def at_most(limit, unit=""):
    return Target(f"at most {limit}{unit}" if limit else "none", lambda ours, _: ours <= limit)


NONE = at_most(0)
A_SECOND = at_most(1, " s")
NO_MORE = Target("at most the baseline's", lambda ours, theirs: ours <= theirs, True)
HALF = Target("at most half the baseline's", lambda ours, theirs: ours <= theirs / 2, True)
TWICE = Target("at least twice the baseline's", lambda ours, theirs: ours >= 2 * theirs > 0, True)


def _under_limits(workload, title):
    return [
        (workload, "after_last_token_p95_s", f"{title}: complete after last token, p95", A_SECOND),
        (workload, "rate_limited", "Same run: 429s", NONE),
        (workload, "lost_or_wrong", "Same run: answers lost or wrong", NONE),
    ]


ROWS = [
    ("one", "first_words_median_s", "One question: first words, median", NO_MORE),
    *_under_limits("thirty", "30 people in 10 s, limits on"),
    ("thirty", "first_words_p95_s", "Same run: first words, p95", A_SECOND),
    *_under_limits("hundred", "100 people in 60 s, limits on, one replica"),
    *_under_limits("replicas", "100 people in 60 s, limits on, three replicas"),
    ("burst", "cpu_per_turn_ms", "100 people in 5 s, limits lifted: CPU per turn", HALF),
    ("burst", "delay_added_p95_s", "Same run: delay added, p95", A_SECOND),
    ("burst", "acknowledgement_p99_s", "Same run: acknowledgement, p99", at_most(0.1, " s")),
    ("burst", "peak_memory_mb", "Same run: memory", NO_MORE),
    ("burst", "lost_or_wrong", "Same run: answers lost or wrong", NONE),
    ("capacity", "at_once", "Answers streaming at once with under 1 s added", TWICE),
    ("storage", "times_said", "Bytes stored for 60 turns, per byte said", at_most(4)),
    ("soak", "growth_percent", "Memory growth from turn 1,000 to 5,000", at_most(5, "%")),
]


def report(results):
    parts = [
        results["quick"] and "A quick run: the sizes are a tenth of those named.",
        _table(["Workload", "Baseline", "Bobbin", "Ratio", "Target", "Met"], _compared(results)),
        _table(["Load generator during", "Bot", "Event-loop lag, p99", ""], _lags(results)),
        _table(["Workload", "Measure", "Usual", "Large"], _wide(results)),
        _table(["Workload", "Measure", "Figure"], _parts(results)),
        *(f"{name} failed: {error}" for name, error in results["errors"].items()),
    ]
    return "\n\n".join(filter(None, parts))


def all_is_well(results):
    return not results["errors"] and all(row[-1] != "NO" for row in _compared(results))


def _compared(results):
    for workload, key, title, target in ROWS:
        if bots := results["side_by_side"].get(workload):
            ours, theirs = (bots.get(bot, {}).get(key) for bot in ("bobbin", "baseline"))
            figures = _figure(key, theirs), _figure(key, ours), _ratio(ours, theirs)
            yield title, *figures, target.words, _verdict(target, ours, theirs)


def _ratio(ours, theirs):
    can_divide = ours is not None and theirs and isfinite(ours) and isfinite(theirs)
    return f"{ours / theirs:.3g}" if can_divide else ""


def _verdict(target, ours, theirs):
    if ours is None or (target.needs_baseline and theirs is None):
        return ""
    return "yes" if target.is_met(ours, theirs) else "NO"


def _lags(results):
    for workload, bots in results["side_by_side"].items():
        for bot, figures in bots.items():
            if (lag := figures.get("harness_lag_p99_s")) is not None:
                warning = "saturated: distrust these delays" if lag > SATURATED_SECONDS else ""
                yield workload, bot, _figure("lag_ms", 1000 * lag), warning


def _wide(results):
    for workload, sizes in results["wide"].items():
        runs = list(sizes.values())
        for place, key in enumerate(runs[0]):
            title = "" if place else f"{workload}: {', then '.join(sizes)}".rstrip(": ")
            figures = [_figure(key, run[key]) for run in runs]
            yield title, _name(key), *figures, *[""] * (2 - len(runs))


def _parts(results):
    for workload, figures in results["parts"].items():
        for key, value in figures.items():
            yield workload, _name(key), _figure(key, value)


def _name(key):
    stem, _, ending = key.rpartition("_")
    return (stem if ending in _UNITS else key).replace("_", " ")


def _figure(key, value):
    """A key's last word is its unit."""
    if value is None:
        return "not run"
    if value == inf:
        return "not in time"
    if not isinstance(value, int | float):
        return str(value)
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {_UNITS.get(key.rpartition('_')[2], '')}".rstrip()


def _table(headings, rows):
    if not (rows := list(rows)):
        return ""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
