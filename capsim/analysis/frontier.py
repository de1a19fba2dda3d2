"""The frontier of cost against misses, among the points that a search has tried."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

SAME_COST = 1e-5
"""Relative. It allows for the rounding of a run's cost, and of a mean."""

Point = tuple[int, ...]
"""A position on each axis of a search."""


class MeanScore(NamedTuple):
    """Over a point's seeds."""

    cost: float
    slo_miss_ratio: float


class Bracket(NamedTuple):
    """Neighbours on the frontier. Either is None if it has no point on that side."""

    cheaper: Point | None
    dearer: Point | None


def rounded(cost: float) -> float:
    """So that costs which differ only by the order of a sum are equal, however small their unit."""
    return float(f"{cost:.10g}")


def frontier(found: Mapping[Point, MeanScore]) -> list[Point]:
    """The points that no other beats in both cost and misses, cheapest first."""
    best: list[Point] = []
    for point in sorted(found, key=lambda point: (rounded(found[point].cost), found[point].slo_miss_ratio)):
        if not best or found[point].slo_miss_ratio < found[best[-1]].slo_miss_ratio:
            best.append(point)
    return best


def bracket_misses(found: Mapping[Point, MeanScore], misses: float) -> Bracket:
    """The cheapest point within `misses`, after its neighbour on the frontier, which is cheaper and misses more."""
    points = [None, *frontier(found)]
    for cheaper, dearer in pairwise(points):
        if dearer is not None and found[dearer].slo_miss_ratio <= misses:
            return Bracket(cheaper, dearer)
    return Bracket(points[-1], None)


def bracket(found: Mapping[Point, MeanScore], cost: float, preference: Callable[[Point], tuple[int, ...]]) -> Bracket:
    """The point with the fewest misses within `cost`, and the cheapest beyond it that has no more.

    Of points with the same misses the nearest in cost is taken, and of identical ones the lowest in `preference`.
    """
    limit = cost * (1 + SAME_COST)
    within = [(misses, -rounded(spent), preference(at), at) for at, (spent, misses) in found.items() if spent <= limit]
    cheaper = min(within)[-1] if within else None
    most = 1 if cheaper is None else found[cheaper].slo_miss_ratio
    beyond = [
        (rounded(spent), misses, preference(at), at)
        for at, (spent, misses) in found.items()
        if spent > limit and misses <= most
    ]
    return Bracket(cheaper, min(beyond)[-1] if beyond else None)
