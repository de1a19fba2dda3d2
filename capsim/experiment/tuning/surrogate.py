"""The strategy of `tune`: finds the frontier, most closely at the SLO's line, and confirms the cheapest point."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from random import Random
from statistics import median

import numpy as np

from capsim.analysis.frontier import MeanScore, Point, frontier
from capsim.experiment.search import Measurement, Space, moved
from capsim.experiment.tuning.numerics import Interpolant, radial_basis, sobol

MATERIAL_SAVING = 0.05
"""Less than this pays neither for running a policy nor for a lower ceiling."""
_NEGLIGIBLE_SAVING = 0.01
_MARGIN = 2
"""Half-widths of the interval: one for the error on these seeds, and one for the interval on the next."""
_FINALISTS = 3
_BATCH = 12
_PARENTS = 4
_OFFSPRING = 250
_MINOR_WEIGHT = 0.4
_OVERSHOOT_PRICE = 0.5
"""Twice the allowed misses rank like 2 ** 0.5 times the cost, so that points just past the line breed too."""


class SurrogateSearch:
    """Points are chosen a batch at a time, from the seed and the results so far, so the workers have no say in it."""

    def __init__(self, space: Space, score: Callable[[Sequence[Point]], Sequence[MeanScore | None]], seed: int) -> None:
        """`score` gives None for a combination that cannot run."""
        self.space, self._score = space, score
        self._seed, self._random = seed, Random(seed)
        self._sizes = [len(axis.values) for axis in space.axes]
        self._weights = [_MINOR_WEIGHT if axis.is_minor else 1 for axis in space.axes]
        self._tried: set[Point] = set()
        self.found: dict[Point, MeanScore] = {}

    @property
    def spent(self) -> int:
        return len(self._tried)

    def try_points(self, points: Iterable[Point]) -> None:
        new = self._untried(points)
        self._tried.update(new)
        self.found |= {point: result for point, result in zip(new, self._score(new), strict=True) if result}

    def try_all(self) -> None:
        self.try_points([self.space.origin, *itertools.product(*map(range, self._sizes))])

    def spread(self, count: int) -> None:
        """The scenario as it is, every pod all the time, and a Sobol sequence over the rest."""
        space = self.space
        sample = sobol(len(self._sizes), math.ceil(math.log2(4 * count)), self._seed)
        places = (sample * self._sizes).astype(int)
        # Random values of all the minor settings at once seldom make a good HPA, so half the points leave them alone.
        places[::2] = np.where([axis.is_minor for axis in space.axes], space.origin, places[::2])
        # Above a high floor the other settings hardly act, so half of those leave the floor alone too.
        places[::4] = np.where([axis.key == space.floor_key for axis in space.axes], space.origin, places[::4])
        # A policy only adds pods, so it may pay only beside a lax HPA: a corner, which a random sample seldom hits.
        points = [space.relaxed(point) if n % 4 == 0 else tuple(point) for n, point in enumerate(places.tolist())]
        first = self._untried([space.origin, space.fullest, space.relaxed(space.origin)])
        self.try_points(self._untried([*first, *points])[: max(len(first), count)])

    def refine(self, budget: int, line: float) -> None:
        """Until `budget` points are spent. Two thirds aim at a miss ratio of `line`, the rest elsewhere."""
        while (room := min(_BATCH, budget - self.spent)) > 0:
            elsewhere = [line * 2 ** self._random.uniform(-4, 2.5) for _ in range(2)]
            model = self._model(line)
            batch = self._promising(model, line, _BATCH - 4, [])
            for other in elsewhere:
                batch += self._promising(model, other, 2, batch)
            if not batch:
                return
            self.try_points(batch[:room])

    def _promising(self, model: Interpolant, line: float, count: int, taken: Sequence[Point]) -> list[Point]:
        """Neighbours of the best points for `line`: those that the model likes, and a quarter by chance."""
        # Settings that make no difference give equal results, and would otherwise fill the ranks with one parent.
        distinct = {score: point for point, score in reversed(self.found.items())}
        parents = [distinct[one] for one in sorted(distinct, key=lambda one: _merit(one, line))[:_PARENTS]]
        offspring = self._untried(self._near(parents[n % len(parents)]) for n in range(_OFFSPRING))
        if not (offspring := [point for point in offspring if point not in taken]):
            return []
        by_chance, rest = offspring[: count // 4], offspring[count // 4 :]
        predicted = np.exp(model(self._coordinates(rest))).tolist() if rest else []
        merits = [round(_merit(MeanScore(*pair), line), 9) for pair in predicted]
        return [point for _, point in sorted(zip(merits, rest, strict=True))][: count - len(by_chance)] + by_chance

    def _near(self, point: Point) -> Point:
        """One to three settings moved, since along the line more of one thing has to pay for less of another."""
        random = self._random
        (count,) = random.choices((1, 2, 3), (7, 9, 4))
        for axis in dict.fromkeys(random.choices(range(len(point)), self._weights, k=count)):
            size = self._sizes[axis]
            step = math.ceil(random.expovariate(min(1, 8 / size))) * random.choice((-1, 1))
            place = point[axis] + step if 0 <= point[axis] + step < size else point[axis] - step
            point = moved(point, axis, min(max(place, 0), size - 1))
        return point

    def _model(self, line: float) -> Interpolant:
        """The logarithms of cost and misses. Differences far below the line are noise, and are flattened."""
        results = np.array(list(self.found.values()))
        logs = np.log(np.maximum(results, [1e-9, line / 32]))
        return radial_basis(self._coordinates(list(self.found)), logs, smoothing=1e-3)

    def _coordinates(self, points: Sequence[Point]) -> np.ndarray:
        return np.asarray(np.array(points) / np.subtract(self._sizes, 1) * self._weights)

    def _untried(self, points: Iterable[Point]) -> list[Point]:
        return [point for point in dict.fromkeys(points) if point not in self._tried and self.space.holds(point)]


def _merit(score: MeanScore, line: float) -> float:
    """Lower is better."""
    cost, misses = score
    return math.log(max(cost, 1e-9)) + _OVERSHOOT_PRICE * math.log(max(misses / line, 1))


class Finalists:
    """From rough scores to one choice, on further seeds. The cheapest point that looked good was likely just lucky."""

    def __init__(
        self, search: SurrogateSearch, measure: Callable[[Sequence[Point]], Sequence[Measurement]], allowed: float
    ) -> None:
        self._search, self._measure, self._allowed = search, measure, allowed
        self.confirmed: dict[Point, Measurement] = {}

    @property
    def line(self) -> float:
        """The miss ratio that a point may show in the search and still be confirmed, to judge by those that were."""
        found = self._search.found
        near = [point for point in self.confirmed if found[point].slo_miss_ratio > self._allowed / 8]
        optimism = [self.confirmed[point].bound(_MARGIN) / found[point].slo_miss_ratio for point in near]
        return self._allowed / min(max(median(optimism or [1]), 0.5), 8)

    def passes(self, point: Point) -> bool:
        return self.confirmed[point].bound(_MARGIN) <= self._allowed

    def confirm(self, rounds: int) -> None:
        """Cheapest first, until nothing that is left could beat one that has passed."""
        for done in range(rounds):
            best = self._cheapest()
            # The first rounds give a chance to points that may have been unlucky. Later ones look for safety.
            line = self.line * (1.1 - 0.1 * done if best is not None else 1.1 * 0.8**done)
            if not (waiting := self._waiting(line, best)):
                return
            self._run(waiting[:_FINALISTS])

    def choose(self) -> Point:
        """The cheapest point that passes, or failing that the safest, which may still meet the SLO without room."""
        self.confirm(rounds=6)
        if self._cheapest() is None:
            self._run([self._search.space.fullest, *frontier(self._search.found)[-_FINALISTS:]])
        if (best := self._cheapest()) is None:
            return min(self.confirmed, key=lambda point: (self.confirmed[point].bound(1), self.confirmed[point].cost))
        return self._simplified(best)

    def _waiting(self, line: float, best: Point | None) -> list[Point]:
        found, space = self._search.found, self._search.space
        by_result: dict[MeanScore, Point] = {}
        for point in sorted(found, key=lambda point: (found[point], len(space.changes(point)))):
            by_result.setdefault(found[point], point)
        seen = {found[point] for point in self.confirmed}
        return [
            point
            for result, point in by_result.items()
            if result not in seen and result.slo_miss_ratio <= line and (best is None or result < found[best])
        ]

    def _simplified(self, best: Point) -> Point:
        """With the scenario's own value back in each setting whose change saves next to nothing."""
        space, found = self._search.space, self._search.found
        if self._will_do(space.origin, best, _NEGLIGIBLE_SAVING):
            return space.origin
        yardstick = best
        for index, axis in sorted(enumerate(space.axes), key=lambda pair: (pair[1].key != space.ceiling_key, -pair[0])):
            simpler = moved(best, index, axis.own)
            self._search.try_points([simpler])
            is_ceiling = axis.key == space.ceiling_key
            if simpler in found and self._will_do(
                simpler, yardstick, MATERIAL_SAVING if is_ceiling else _NEGLIGIBLE_SAVING
            ):
                best, yardstick = simpler, simpler if is_ceiling else yardstick
        return best

    def _will_do(self, point: Point, yardstick: Point, extra: float) -> bool:
        rough, known = self._search.found[point], self._search.found[yardstick]
        if (
            rough.replica_seconds > known.replica_seconds * (1 + 2 * extra)
            or rough.slo_miss_ratio > 1.2 * self._allowed
        ):
            return False
        self._run([point])
        return self.passes(point) and self.confirmed[point].cost <= self.confirmed[yardstick].cost * (1 + extra)

    def _cheapest(self) -> Point | None:
        return min(filter(self.passes, self.confirmed), key=lambda point: self.confirmed[point].cost, default=None)

    def _run(self, points: Sequence[Point]) -> None:
        points = [point for point in points if point in self._search.found]
        self.confirmed |= zip(points, self._measure(points), strict=True)
