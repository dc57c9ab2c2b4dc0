"""The picture of delay against load, from the capacity workload."""

from math import isfinite

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from tests.bench.side_by_side import MOST_DELAY_ADDED

_LINES = {
    "baseline": {"label": "The usual wiring", "color": "#b45309", "marker": "s"},
    "bobbin": {"label": "Bobbin", "color": "#1d4ed8", "marker": "o"},
}


def draw(capacity, path):
    """A load at which over 5% of answers never came has no p95, and so no point."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for bot, figures in capacity.items():
        runs = [run for run in figures["runs"] if isfinite(run["delay_added_p95_s"])]
        delays = [run["delay_added_p95_s"] for run in runs]
        axes.plot([run["load"] for run in runs], delays, **_LINES[bot])
    axes.axhline(MOST_DELAY_ADDED, color="grey", linestyle=":", label="Target")
    axes.set(xlabel="Answers streaming at once in one process", ylabel="Delay added, p95")
    axes.set_xlim(left=0)
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    ticks = [tick for tick in (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50) if low <= tick <= high]
    axes.set_yticks(ticks, [f"{tick} s" for tick in ticks])
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=150)
