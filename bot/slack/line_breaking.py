"""Break one line that is too long for a message, at the places that hurt least."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

import regex

Measure = Callable[[str], int]

BLOCK_MARKER = r"[-+*=_#]+(?:\s|$)|\d+[.)](?:\s|$)|>|```|~~~"
"""What would open a list, heading, quote or fence if a cut left it at the start of a line."""

_SPAN = r"""
    (?<!`)(?P<ticks>`++) .+? (?<!`)(?P=ticks)(?!`)
    | \[ [^\[\]]*+ \] \( (?: [^()]++ | \([^()]*+\) )*+ \)
    | \*\* [^*]++ \*\*
    | https?://[!-~]++
"""
# What to keep whole, most wanted first. The second is for scripts that have no spaces.
_UNITS = [
    regex.compile(pattern, regex.VERBOSE)
    for pattern in (
        rf"(?: {_SPAN} | \w++ | \S | \ (?=(?-x:{BLOCK_MARKER})|\p{{M}}) )++",
        rf"{_SPAN} | (?: (?=[A-Za-z0-9]) \X )++ | \X",
        r"\S++",
        r"\X",
    )
]


def break_line(line: str, room: int, measure: Measure) -> Iterator[str]:
    """Parts of at most `room` each that add up to the line."""
    # A shorter first part can share its message with the heading or sentence before it.
    position, wanted = 0, room * 3 // 4
    while measure(ahead := line[position : position + 2 * room + 1]) > room:
        end = _best_end(ahead, wanted, room, measure)
        yield ahead[:end]
        position, wanted = position + end, room
    yield ahead


def _best_end(text: str, wanted: int, room: int, measure: Measure) -> int:
    limit = max(1, bisect_right(range(wanted + 1), wanted, key=lambda n: measure(text[:n])) - 1)
    for pattern in _UNITS:
        unit = next((each for each in pattern.finditer(text) if each.end() > limit), None)
        if unit is None or unit.start() >= limit:
            return limit
        if measure(unit[0]) <= room:
            return int(unit.start() or unit.end())
    return limit
