"""The best plain HPA at a mode's cost. docs/equal-cost.md gives the method."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from capsim.analysis.frontier import SAME_COST, Bracket, MeanScore, Point, bracket
from capsim.autoscalers.hpa.families import cpu_family
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.search import Measurement, Space, evaluate, moved
from capsim.experiment.workers import Workers
from capsim.records.record import EqualCostHpa, PlainHpa
from capsim.records.summary import Score
from capsim.scenario.arms import Arm

Costs = Mapping[int, float]
"""One arm's replica-seconds, by seed."""
Match = dict[int, EqualCostHpa] | None
_Round = dict[Point, list[int]]
"""The seeds on which to run each point."""

_RIVALS_A_ROUND = 4
_ROUGHNESS = 0.08
"""By how much cost may go against its trend in a run of half an hour or less: one scaling more, held for a while."""
_MISS_ROUGHNESS = 0.25
"""The same for misses. It holds for a long run too, in which one burst may cause most of them."""
_CHANCE = 2
"""Standard deviations allowed on a count of misses."""
_FLOORS_A_ROUND = 4
_FLOOR_STEP, _TARGET_STEP = 0.1, 0.015
"""Each axis starts with every integer, until these shares of a value are more than 1."""


def check_searchable(arm: Arm) -> None:
    """Refuse, before anything has run, a scenario that has no plain HPA to search."""
    _plain_hpas(arm)


def equal_cost_hpas(workers: Workers, arms: Sequence[tuple[Arm, Costs]]) -> list[Match]:
    """For each arm, by seed, the best plain HPA at the mean of its costs. None if none is that cheap, or that dear.

    All searches share each round, which fills more cores.
    """
    searches = active = [_BracketSearch(*_plain_hpas(arm), costs) for arm, costs in arms]
    while asked := [(search, point, seeds) for search in active for point, seeds in search.next_round().items()]:
        results = evaluate(workers, [(search.space.apply(point, search.arm), seeds) for search, point, seeds in asked])
        for (search, point, _), result in zip(asked, results, strict=True):
            search.scores.setdefault(point, {}).update(result.scores)
        active = list(dict.fromkeys(search for search, _, _ in asked))
    return [search.blend() for search in searches]


def _plain_hpas(arm: Arm) -> tuple[Arm, Space]:
    """The arm under an HPA on CPU alone, and its floors and targets."""
    if arm.curve.total_requests < 1:
        raise InputError("--equal-cost compares SLO misses, and this load has no requests. Give a higher one.")
    scenario = arm.scenario.on_hpa()
    hpa, floors, targets = cpu_family(scenario.hpa, scenario.workload, arm.curve.peak_rps)
    # Without the policies' settings, arms that differ only in those share their runs.
    scenario = scenario.changed(hpa=hpa, signals={}, policies={})
    return replace(arm, mode=REACTIVE, scenario=scenario), Space.of_family(scenario, [floors, targets])


class _BracketSearch:
    """Looks for the two points around a cost, a round at a time. Its course depends on scores alone.

    Points are screened on the first seed. Those that may matter are then confirmed on all.
    """

    def __init__(self, arm: Arm, space: Space, costs: Costs) -> None:
        self.arm, self.space = arm, space
        self.scores: dict[Point, dict[int, Score]] = {}
        self._seeds, self._cost = sorted(costs), fmean(costs.values())
        _, self._targets = space.axes
        self._lattice = _Lattice(space, arm.curve.duration)
        self._roughness = _ROUGHNESS * min(1, max(0.25, math.sqrt(1800 / arm.curve.duration)))

    def next_round(self) -> _Round:
        """Empty once the search is over."""
        if not self.scores:
            never_scaling = moved(self.space.origin, 1, len(self._targets.values) - 1)
            return self._screen([self.space.origin, never_scaling, self.space.fullest])
        screened = {point: Measurement(scores).mean for point, scores in self.scores.items()}
        sides = bracket(screened, self._cost, self._preference)
        neighbours = [point for point in sides if point]
        cutoff = self._cutoff(screened, sides, self._roughness)
        while not (wanted := self._screen(self._lattice.next_points(screened, cutoff, self._cost))):
            if not self._lattice.refine_around(neighbours):
                return self._confirm(neighbours) or self._confirm(self._rivals(screened, sides))
        return wanted

    def blend(self) -> Match:
        """The points and the weight come from the means: the best of each seed would be the luckiest."""
        means = {point: Measurement(scores).mean for point, scores in self.scores.items() if self._is_confirmed(point)}
        cheaper, dearer = bracket(means, cost := self._cost, self._preference)
        dearest = max(score.replica_seconds for scores in self.scores.values() for score in scores.values())
        if cheaper is None or cost > dearest * (1 + SAME_COST):
            return None
        # With nothing dearer that is as good, the best use of the rest of the money is to leave it idle.
        least = means[cheaper].replica_seconds
        if dearer is None or least >= cost * (1 - SAME_COST):
            dearer, weight, idle = cheaper, 0.0, cost - least
        else:
            weight, idle = (cost - least) / (means[dearer].replica_seconds - least), 0.0

        def on(seed: int) -> EqualCostHpa:
            low, high = self._plain_hpa(cheaper, seed), self._plain_hpa(dearer, seed)
            nearer = low if weight <= 0.5 else high
            spent = low.replica_seconds + weight * (high.replica_seconds - low.replica_seconds) + idle
            return EqualCostHpa(
                target=nearer.target,
                min_replicas=nearer.min_replicas,
                replica_seconds=round(spent, 3),
                slo_miss_ratio=low.slo_miss_ratio + weight * (high.slo_miss_ratio - low.slo_miss_ratio),
                between=(low, high),
            )

        return {seed: on(seed) for seed in self._seeds}

    def _plain_hpa(self, point: Point, seed: int) -> PlainHpa:
        (floor, target), score = self.space.values(point).values(), self.scores[point][seed]
        return PlainHpa(
            target=target,
            min_replicas=floor,
            replica_seconds=score.replica_seconds,
            slo_miss_ratio=score.slo_miss_ratio,
        )

    def _preference(self, point: Point) -> tuple[int, ...]:
        """Orders points that behave alike: the scenario's own, then the lowest floor and the plainest target."""
        target, own = self._targets.values[point[1]], self._targets.values[self._targets.own]
        return point[0], target != own, target % 10 != 0, target % 5 != 0, abs(target - own), target

    def _cutoff(self, screened: Mapping[Point, MeanScore], sides: Bracket, roughness: float) -> MeanScore:
        """To displace a neighbour a point must be cheaper than the dearer, with fewer misses than the cheaper."""
        if sides.cheaper is None:
            return MeanScore(self._cost * (1 + roughness), math.inf)
        cost = screened[sides.dearer].replica_seconds if sides.dearer else math.inf
        first = self.scores[sides.cheaper][self._seeds[0]]
        misses = max(screened[sides.cheaper].slo_miss_ratio, first.slo_miss_ratio)
        # What even the most pods miss is alike for every point, but for chance.
        avoidable = max(0, misses - self.scores[self.space.fullest][self._seeds[0]].slo_miss_ratio)
        margin = _MISS_ROUGHNESS * avoidable + _CHANCE * math.sqrt(misses * (1 - misses) / max(1, first.requests))
        return MeanScore(cost * (1 + roughness), misses + margin)

    def _rivals(self, screened: Mapping[Point, MeanScore], sides: Bracket) -> list[Point]:
        """Screened points that other seeds could make a neighbour, the likeliest first."""
        most_cost, most_misses = self._cutoff(screened, sides, self._roughness / 2)
        if sides.cheaper:
            most_misses = max(most_misses, *(score.slo_miss_ratio for score in self.scores[sides.cheaper].values()))
        ranked = sorted(
            (max(cost, self._cost), misses, self._preference(point), point)
            for point, (cost, misses) in screened.items()
            if not self._is_confirmed(point) and cost < most_cost and misses < most_misses
        )
        return [point for *_, point in ranked[:_RIVALS_A_ROUND]]

    def _is_confirmed(self, point: Point) -> bool:
        return len(self.scores[point]) == len(self._seeds)

    def _screen(self, points: Sequence[Point]) -> _Round:
        return dict.fromkeys(points, self._seeds[:1])

    def _confirm(self, points: Sequence[Point]) -> _Round:
        return {point: self._seeds[1:] for point in points if not self._is_confirmed(point)}


class _Lattice:
    """Chooses the points to try next, and rules out the rest.

    A higher floor or a lower target costs more and misses less, roughly. So each point that was tried bounds the cost
    of those on one side of it, and the misses of those on the other.
    """

    def __init__(self, space: Space, duration: float) -> None:
        floors, targets = space.axes
        self._pods, self._duration = floors.values, duration
        self._floors = _spread(floors.values, _FLOOR_STEP)
        self._targets = sorted({*_spread(targets.values, _TARGET_STEP), targets.own})

    def refine_around(self, points: Iterable[Point]) -> bool:
        """Halve the steps beside `points`. False if their neighbours are already the next integers."""
        before = len(self._floors) + len(self._targets)
        for floor, target in points:
            self._floors, self._targets = _halved(self._floors, floor), _halved(self._targets, target)
        return len(self._floors) + len(self._targets) > before

    def next_points(self, screened: Mapping[Point, MeanScore], cutoff: MeanScore, cost: float) -> list[Point]:
        """The middle of each stretch of targets that is still open, on a few of the floors that have any."""
        costs, misses = np.zeros((2, len(self._floors), len(self._targets)))
        for (floor, target), score in screened.items():
            place = self._floors.index(floor), self._targets.index(target)
            costs[place], misses[place] = score
        at_floor = np.array([self._pods[floor] for floor in self._floors])[:, None] * self._duration
        least_cost = np.maximum.accumulate(np.maximum.accumulate(costs[:, ::-1], axis=1)[:, ::-1], axis=0)
        least_misses = np.maximum.accumulate(np.maximum.accumulate(misses, axis=1)[::-1], axis=0)[::-1]
        is_open = (np.maximum(least_cost, at_floor) < cutoff.replica_seconds) & (least_misses < cutoff.slo_miss_ratio)
        is_open[0] |= _straddling(costs[0], cost)  # so that a tie, as with no misses at all, can name the own floor
        is_open[-1] = False  # at maxReplicas the target does nothing

        stretches = {}
        for row, floor in enumerate(self._floors):
            if middles := list(_middles(is_open[row] & ~self._known(floor, costs[row], misses[row]))):
                stretches[floor] = middles
        floors = list(stretches)
        count = min(len(floors), _FLOORS_A_ROUND)
        chosen = [floors[(2 * part + 1) * len(floors) // (2 * count)] for part in range(count)]
        return [(floor, self._targets[column]) for floor in chosen for column in stretches[floor]]

    def _known(self, floor: int, costs: NDArray[np.float64], misses: NDArray[np.float64]) -> NDArray[np.bool_]:
        """The targets that were tried, lie between two with the same result, or lie past one that never scaled."""
        known: NDArray[np.bool_] = costs > 0
        tried = np.flatnonzero(known)
        for low, high in pairwise(tried):
            known[low:high] |= math.isclose(costs[low], costs[high]) and misses[low] == misses[high]
        for column in tried:
            known[column:] |= math.isclose(costs[column], self._pods[floor] * self._duration)
            known[:column] |= math.isclose(costs[column], self._pods[-1] * self._duration)
        return known


def _straddling(costs: NDArray[np.float64], cost: float) -> NDArray[np.bool_]:
    """The targets after the last that was dearer than `cost`, and before the next that was tried."""
    start = max(np.flatnonzero(costs > cost), default=-1) + 1
    between = np.zeros(len(costs), dtype=np.bool_)
    between[start:] = np.cumsum(costs[start:]) == 0
    return between


def _middles(is_open: NDArray[np.bool_]) -> Iterator[int]:
    edges = np.flatnonzero(np.diff(is_open, prepend=False, append=False))
    return (int(start + end - 1) // 2 for start, end in edges.reshape(-1, 2))


def _spread(values: Sequence[int], step: float) -> list[int]:
    """Positions among consecutive integers, each a share `step` of its value before the next."""
    places, last = [0], len(values) - 1
    while places[-1] < last:
        places.append(min(last, places[-1] + max(1, int(values[places[-1]] * step))))
    return places


def _halved(places: list[int], place: int) -> list[int]:
    at = places.index(place)
    return sorted({*places, *((place + beside) // 2 for beside in places[max(at - 1, 0) : at + 2])})
