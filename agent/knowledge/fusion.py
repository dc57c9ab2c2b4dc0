"""Merges the two rankings of passages into one list of sections, which is what an answer cites."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agent.knowledge.passages import PASSAGE_LENGTH
from agent.knowledge.records import Hit

DEPTH = 100
"""How many passages each ranking puts forward."""

_ROOM = 9 * PASSAGE_LENGTH

Scores = Mapping[int, float]


def best_sections(rankings: Sequence[Scores], passages: Mapping[int, Hit], limit: int) -> list[Hit]:
    """Each section with its best passage and, while there is room, its other good ones.

    Scores are added, not ranks: fusing by rank would bury the one passage with a rare term, such as
    an error code, under those that do moderately well in both rankings.
    """
    scaled = [_scaled(ranking) for ranking in rankings if ranking]

    def score(ids: Sequence[int]) -> float:
        return sum(max(ranking.get(id, 0) for id in ids) for ranking in scaled)

    best_first = sorted(passages, key=lambda id: (-score([id]), id))
    sections = sorted(_sections(best_first, passages), key=score, reverse=True)[:limit]
    shown = {ids[0] for ids in sections}
    room = _ROOM - sum(len(passages[id].text) for id in shown)
    others = {id for ids in sections for id in ids[1:] if score([id]) >= score(ids) / 2}
    for id in filter(others.__contains__, best_first):
        if (room := room - len(passages[id].text)) >= 0:
            shown.add(id)
    return [_joined([passages[id] for id in sorted(shown.intersection(ids))]) for ids in sections]


def _scaled(scores: Scores) -> Scores:
    """From 1 for the best, to 0 for what just missed the ranking."""
    best, worst = max(scores.values()), min(scores.values())
    floor = worst if len(scores) == DEPTH and worst < best else 0
    return {id: (score - floor) / (best - floor) for id, score in scores.items()}


def _sections(ids: Iterable[int], passages: Mapping[int, Hit]) -> Iterable[list[int]]:
    sections: dict[tuple[int, str], list[int]] = defaultdict(list)
    seen = set()
    for id in ids:
        hit = passages[id]
        if (hit.title, hit.text) not in seen:  # the same file may be in two collections
            seen.add((hit.title, hit.text))
            sections[hit.document, hit.section].append(id)
    return sections.values()


def _joined(hits: Sequence[Hit]) -> Hit:
    return replace(hits[0], text="\n…\n".join(hit.text for hit in hits))
