"""One search for the plain HPAs around a cost, a round at a time. Its course depends on scores alone."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from capsim.experiment.equal_cost.frontier import Bracket, Point, Setting, bracket
from capsim.experiment.equal_cost.lattice import Hope, Lattice
from capsim.experiment.equal_cost.space import Space
from capsim.records.summary import Score

Probe = tuple[Setting, int]
"""A setting on a seed."""

_RIVALS_A_ROUND = 4
_ROUGHNESS = 0.08
"""By how much cost may go against its trend in a run of half an hour or less: one scaling more, held for a while."""
_MISS_ROUGHNESS = 0.25
"""The same for misses. It holds for a long run too, in which one burst may cause most of them."""
_CHANCE = 2
"""Standard deviations allowed on a count of misses."""


class Search:
    """Settings are screened on the first seed. Those that may matter are then confirmed on all."""

    def __init__(self, space: Space, costs: Mapping[int, float]) -> None:
        self.space, self.seeds, self.cost = space, sorted(costs), fmean(costs.values())
        self.scores: dict[Setting, dict[int, Score]] = {}
        self._lattice = Lattice(space)
        self._dearest = space.own._replace(floor=space.ceiling)
        self._roughness = _ROUGHNESS * min(1, max(0.25, math.sqrt(1800 / space.duration)))

    def record(self, runs: Sequence[Probe], scores: Sequence[Score]) -> None:
        for (setting, seed), score in zip(runs, scores, strict=True):
            self.scores.setdefault(setting, {})[seed] = score

    def next_runs(self) -> list[Probe]:
        """Empty once the search is over."""
        space = self.space
        if not self.scores:
            return self._screen([space.own, space.own._replace(target=space.highest_target), self._dearest])
        points = self._estimates()
        sides = bracket(points, self.cost, space.preference)
        found = [setting for setting in sides if setting]
        hope = self._hope(points, sides, self._roughness)
        while not (runs := self._screen(self._lattice.probes(points, hope, self.cost))):
            if not self._lattice.refine_around(found):
                return self._confirm(found) or self._confirm(self._rivals(points, sides))
        return runs

    def means(self) -> dict[Setting, Point]:
        """Of the settings that ran on every seed."""
        return {
            setting: Point(
                fmean(score.replica_seconds for score in scores.values()),
                fmean(score.slo_miss_ratio for score in scores.values()),
            )
            for setting, scores in self.scores.items()
            if len(scores) == len(self.seeds)
        }

    def _estimates(self) -> dict[Setting, Point]:
        firsts = {setting: scores[self.seeds[0]] for setting, scores in self.scores.items()}
        return {at: Point(score.replica_seconds, score.slo_miss_ratio) for at, score in firsts.items()} | self.means()

    def _hope(self, points: Mapping[Setting, Point], sides: Bracket, roughness: float) -> Hope:
        """To displace a neighbour a setting must be cheaper than the dearer, with fewer misses than the cheaper."""
        if sides.cheaper is None:
            return Hope(self.cost * (1 + roughness), math.inf)
        cost = points[sides.dearer].cost if sides.dearer else math.inf
        screened = self.scores[sides.cheaper][self.seeds[0]]
        misses = max(points[sides.cheaper].misses, screened.slo_miss_ratio)
        # What even the most pods miss is alike for every setting, but for chance.
        avoidable = max(0, misses - self.scores[self._dearest][self.seeds[0]].slo_miss_ratio)
        margin = _MISS_ROUGHNESS * avoidable + _CHANCE * math.sqrt(misses * (1 - misses) / max(1, screened.requests))
        return Hope(cost * (1 + roughness), misses + margin)

    def _rivals(self, points: Mapping[Setting, Point], sides: Bracket) -> list[Setting]:
        """Screened settings that other seeds could make a neighbour, the likeliest first."""
        hope = self._hope(points, sides, self._roughness / 2)
        if sides.cheaper:
            worst_seed = max(score.slo_miss_ratio for score in self.scores[sides.cheaper].values())
            hope = hope._replace(misses=max(hope.misses, worst_seed))
        rivals = [
            setting
            for setting, point in points.items()
            if len(self.scores[setting]) < len(self.seeds) and point.cost < hope.cost and point.misses < hope.misses
        ]
        rivals.sort(key=lambda at: (max(points[at].cost, self.cost), points[at].misses, self.space.preference(at)))
        return rivals[:_RIVALS_A_ROUND]

    def _screen(self, settings: Sequence[Setting]) -> list[Probe]:
        return [(setting, self.seeds[0]) for setting in dict.fromkeys(settings)]

    def _confirm(self, settings: Sequence[Setting]) -> list[Probe]:
        return [(setting, seed) for setting in settings for seed in self.seeds if seed not in self.scores[setting]]
