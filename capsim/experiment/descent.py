"""The one strategy of every search. docs/method/comparison.md gives the method.

Some settings are levers: each step along one runs fewer pods and misses more. The others make a shape. Shapes are
compared where a lever brings them to the goal, since off it a shape would win merely by being leaner or safer.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from random import Random
from typing import NamedTuple

from capsim.analysis.frontier import SAME_COST, MeanScore, Point
from capsim.experiment.search import Lever, Space, moved
from capsim.experiment.workers.plans import Plan, together

Measure = Callable[[Sequence[Point]], Plan[list[MeanScore | None]]]
"""It gives None for a combination that cannot run."""

_OUT_OF_REACH = 100
"""Added to the worth of a shape that no lever brings to the goal. It is more than any logarithm here."""
_NO_MISSES = 1e-7
_NO_COST = 1e-30
"""Cost is money, in any currency and for any length of run, so no amount is too small to count."""
_DOUBT = 0.005
"""A move that looks worse by less than this share of the cost may still be better at the goal."""
_NEAR_ENOUGH = 0.03
"""A start that is worse than the best by less than this share of the cost is descended from too."""
_FAR = 0.25
_FLOORS = (0.55, 0.85)
"""Those to start from, as shares of the mean pods."""
_IDLE_JUMPS = 20


class Goal(NamedTuple):
    """The least cost within `misses`, or the fewest misses within `cost`."""

    misses: float | None = None
    cost: float | None = None

    def gap(self, score: MeanScore) -> float:
        """Above 0 on the side with fewer pods."""
        if self.cost is not None:
            return math.log(max(self.cost, _NO_COST) * (1 + SAME_COST) / max(score.cost, _NO_COST))
        limit = self.misses or _NO_MISSES
        return math.log(max(score.slo_miss_ratio, limit / 50) / limit)

    def loss(self, score: MeanScore) -> float:
        return math.log(max(score.cost, _NO_COST) if self.cost is None else max(score.slo_miss_ratio, _NO_MISSES))


class Settled(NamedTuple):
    """Neighbours along a lever on both sides of a goal. One is None if the lever ends before it."""

    safe: Point | None
    lean: Point | None
    lever: Lever
    worth: float
    """The loss at the goal. Lower is better."""

    @property
    def point(self) -> Point:
        return self.safe or self.lean or ()


class Descent:
    """Its course depends on the seed and the scores alone, so the workers have no say in it."""

    def __init__(
        self, space: Space, measure: Measure, pod_cost: float, seed: int = 0, prices: Sequence[float] = ()
    ) -> None:
        """`pod_cost` is that of one pod for the whole run, in the scores' unit.

        `prices` has, for each axis, the share of the cost that a change from the scenario's own has to save.
        """
        self.space, self._measure, self._random, self._prices = space, measure, Random(seed), prices
        self._pod_cost = pod_cost
        self.found: dict[Point, MeanScore] = {}
        self._refused: set[Point] = set()
        self._gap_a_step: dict[tuple[Lever, bool], float] = {}

    @property
    def spent(self) -> int:
        return len(self.found) + len(self._refused)

    async def try_points(self, points: Iterable[Point]) -> None:
        new = [point for point in self._untried(points) if self.space.holds(point)]
        for point, score in zip(new, await self._measure(new), strict=True):
            if score:
                self.found[point] = score
            else:
                self._refused.add(point)

    async def search(self, goal: Goal, starts: Iterable[tuple[Point, Lever]], budget: int) -> list[Settled]:
        """Every shape that it brought to the goal, the best first. It begins no move once `budget` points are spent."""
        await self.try_points([self.space.origin])
        if self.space.size <= budget:
            await self.try_points(product(*(range(len(axis.values)) for axis in self.space.axes)))
        shapes = await self.settle_all(goal, starts)
        if self.spent < budget:
            shapes += await self.settle_all(goal, self._on_higher_floors(goal, shapes))
        for start in sorted(shapes, key=self._worth):
            await self._descend(goal, start, shapes, budget)
        idle = 0
        while self.spent < budget and idle < _IDLE_JUMPS:
            before, best = self.spent, min(shapes, key=self._worth)
            shapes.append(start := await self.settle(goal, self._jump(best.point), best.lever))
            if self._is_near(goal, start, shapes):
                await self._descend(goal, start, shapes, budget)
            idle = idle + 1 if self.spent == before else 0
        if meeting := [point for point, score in self.found.items() if (goal.gap(score) > 0) == bool(goal.cost)]:
            lucky = min(meeting, key=lambda point: goal.loss(self.found[point]) + self.price(point))
            shapes.append(await self.settle(goal, lucky, min(shapes, key=self._worth).lever))
        distinct: dict[object, Settled] = {}
        for shape in sorted(shapes, key=self._worth):
            distinct.setdefault((self.found.get(shape.safe or ()), self.found.get(shape.lean or ())), shape)
        return [shape for shape in distinct.values() if shape.point in self.found]

    def learn_from(self, other: "Descent") -> None:
        """How far a step of each lever goes, so that the first steps are of the right length."""
        self._gap_a_step |= other._gap_a_step

    def contenders(self, goal: Goal, shapes: Sequence[Settled]) -> list[Settled]:
        """Those that other seeds, or the simulator in place of the model, could make the best."""
        return [shape for shape in shapes if self._is_near(goal, shape, shapes)]

    async def settle(self, goal: Goal, point: Point, lever: Lever, *, only_safer: bool = False) -> Settled:
        return (await self.settle_all(goal, [(point, lever)], only_safer))[0]

    async def settle_all(
        self, goal: Goal, starts: Iterable[tuple[Point, Lever]], only_safer: bool = False
    ) -> list[Settled]:
        """Side by side. What they learn is taken in afterwards and in order, whichever ends first."""
        settled = await together(self._settle(goal, point, lever, only_safer) for point, lever in starts)
        self._gap_a_step |= {(one.lever, bool(goal.cost)): slope for one, slope in settled if slope}
        self.found = dict(sorted(self.found.items()))
        return [one for one, _ in settled]

    async def safest_within(self, cost: float, point: Point, lever: Lever) -> Point:
        """Where cost moves in steps, as that of nodes does, a lever can go some way back from the goal for nothing."""
        start, free, dear = point, point[lever.axis], -1 if lever.sign > 0 else len(self.space.axes[lever.axis].values)
        while abs(dear - free) > 1:
            await self.try_points([at := moved(point, lever.axis, middle := (free + dear) // 2)])
            score = self.found.get(at)
            if score and score.cost <= cost and score.slo_miss_ratio <= self.found[point].slo_miss_ratio:
                free, point = middle, at
            else:
                dear = middle
        return point if self.found[point].slo_miss_ratio < self.found[start].slo_miss_ratio else start

    async def _settle(self, goal: Goal, point: Point, lever: Lever, only_safer: bool) -> tuple[Settled, float]:
        """Moves `lever` by the secant's rule until two neighbours lie on either side of the goal."""
        ends: dict[bool, tuple[int, float]] = {}
        last, known = len(self.space.axes[lever.axis].values) - 1, self._gap_a_step.get((lever, bool(goal.cost)), 0)
        place, step, width, learnt = point[lever.axis], 0, 2 * last + 2, 0.0
        while True:
            await self.try_points([at := moved(point, lever.axis, place)])
            if at not in self.found:
                break
            is_lean = (gap := goal.gap(self.found[at])) > 0
            before, ends[is_lean] = ends.get(is_lean), (place, gap)
            if len(ends) == 2:
                (safe, low), (lean, high) = ends[False], ends[True]
                if abs(lean - safe) == 1:
                    break
                learnt = (high - low) / abs(lean - safe)
                part = 0.5 if abs(lean - safe) > 0.7 * width else low / (low - high)
                width = abs(lean - safe)
                place = safe + lever.sign * min(max(round(part * width), 1), width - 1)
                continue
            if only_safer and not is_lean:
                break
            if before:
                slope = (abs(before[1]) - abs(gap)) / step
                step = min(max(math.ceil(abs(gap) / slope), step // 2, 1), 4 * step) if slope > 0 else 3 * step
            elif known:
                step = min(max(math.ceil(abs(gap) / known), 1), 1 + last // 4)
            else:
                step = 1 + last // 12
            if (further := min(max(place + (-step if is_lean else step) * lever.sign, 0), last)) == place:
                break
            step, place = abs(further - place), further
        sides = [moved(point, lever.axis, ends[side][0]) if side in ends else None for side in (False, True)]
        return Settled(sides[0], sides[1], lever, self._at_goal(goal, *sides)), learnt

    def _at_goal(self, goal: Goal, safe: Point | None, lean: Point | None) -> float:
        within, beyond = (lean, safe) if goal.cost else (safe, lean)
        if within is None:
            return _OUT_OF_REACH + (math.inf if beyond is None else abs(goal.gap(self.found[beyond])))
        near, far = self.found[within], self.found[within if beyond is None else beyond]
        # Only a rival is blended. Advice is one setting, which may have to pay for a whole step.
        if self._prices or goal.loss(far) >= goal.loss(near):
            return goal.loss(near) + self.price(within)
        bounded = 0 if goal.cost else 1
        part = ((goal.cost or goal.misses or 0) - near[bounded]) / (far[bounded] - near[bounded])
        return goal.loss(MeanScore(*(one + max(part, 0) * (other - one) for one, other in zip(near, far, strict=True))))

    async def _descend(self, goal: Goal, best: Settled, shapes: list[Settled], budget: int) -> None:
        """A pattern search: each setting is moved both ways, by a stride that halves whenever that does not help."""
        sizes = [len(axis.values) for axis in self.space.axes]
        strides = {axis: (size + 1) // 3 for axis, size in enumerate(sizes) if axis != best.lever.axis and size > 1}
        if (floor := self.space.floor.axis) in strides and best.point in self.found:
            strides[floor] = max(1, (self._floor_at(best, 1) - self._floor_at(best, 0.5)) // 3)
        while strides and self.spent < budget and (base := best.point) in self.found:
            moves = {
                moved(base, axis, min(max(base[axis] + step, 0), sizes[axis] - 1)): axis
                for axis, stride in strides.items()
                for step in (-stride, stride)
            }
            await self.try_points(self._untried(moves)[: budget - self.spent])
            merit = self._merit(goal, best)
            gains = {one: merit(base) - merit(one) for one in moves if one in self.found}
            hopes = {one: gains[one] + self._doubt(base, one) for one in gains if self.found[one] != self.found[base]}
            hopeful = sorted((one for one in hopes if hopes[one] > 0), key=hopes.__getitem__, reverse=True)
            all_at_once = base
            for one in reversed([one for one in hopeful if gains[one] > 0]):
                all_at_once = moved(all_at_once, moves[one], one[moves[one]])
            tried = [one for one in dict.fromkeys([all_at_once, *hopeful[:1]]) if one != base]
            shapes += (settled := await self.settle_all(goal, [(one, best.lever) for one in tried]))
            best = min([best, *settled], key=self._worth)
            for axis in list(strides):
                strides[axis] //= 1 + (best.point[axis] == base[axis])
            strides = {axis: stride for axis, stride in strides.items() if stride}

    def _on_higher_floors(self, goal: Goal, shapes: Sequence[Settled]) -> list[tuple[Point, Lever]]:
        """A floor that takes the small bursts pays only with a laxer target, so no move on its own would find it."""
        floor, best = self.space.floor.axis, min(shapes, key=self._worth)
        scaling = [shape for shape in shapes if shape.lever.axis != floor and shape.point in self.found]
        return [
            (moved(shape.point, floor, place), shape.lever)
            for shape in sorted(scaling, key=self._worth)[:2]
            if self._is_near(goal, shape, scaling, _FAR)
            for place in dict.fromkeys(self._floor_at(best, share) for share in _FLOORS)
            if place > shape.point[floor]
        ]

    def _floor_at(self, shape: Settled, share: float) -> int:
        """The position of the floor that is this share of the shape's mean pods."""
        pods = share * self.found[shape.point].cost / self._pod_cost
        floors = self.space.axes[self.space.floor.axis].values
        return min(range(len(floors)), key=lambda place: abs(floors[place] - pods))

    def _doubt(self, base: Point, other: Point) -> float:
        """The further a move goes along the frontier, the less sure it is that it has not passed it."""
        moved_to, moved_from = (self.found[point].cost + self._pod_cost / 1000 for point in (other, base))
        return _DOUBT + abs(math.log(moved_to / moved_from)) / 3

    def _merit(self, goal: Goal, settled: Settled) -> Callable[[Point], float]:
        """The logarithm of the cost, with a point's misses priced at what the lever would charge to remove them."""
        least, price = (goal.misses or 0) / 50 + _NO_MISSES, self._price_of_misses(goal, settled)

        def merit(point: Point) -> float:
            cost, misses = self.found[point]
            return math.log(max(cost, _NO_COST)) + price * math.log(max(misses, least)) + self.price(point)

        return merit

    def _price_of_misses(self, goal: Goal, settled: Settled) -> float:
        """By what share the cost falls along the lever as misses rise by a share."""
        if settled.safe is None:
            return 10
        if settled.lean is None:
            return 0
        point, axis = settled.point, settled.lever.axis
        line = [
            (abs(other[axis] - point[axis] - settled.lever.sign / 2), math.log(cost), math.log(misses))
            for other, (cost, misses) in self.found.items()
            if moved(other, axis, point[axis]) == point and cost and misses
        ]
        nearest = [logs for _, *logs in sorted(line)[:4]] or [[0, 0]]
        (low_cost, most), (high_cost, fewest) = min(nearest), max(nearest)
        return min(max((high_cost - low_cost) / (most - fewest), 0.01), 1) if most > fewest else 1

    def _is_near(self, goal: Goal, shape: Settled, shapes: Sequence[Settled], within: float = _NEAR_ENOUGH) -> bool:
        best = min(shapes, key=self._worth)
        in_cost = max(self._price_of_misses(goal, best), 0.01) if goal.cost else 1
        return shape.worth == best.worth or (shape.worth - best.worth) * in_cost < within

    def _jump(self, point: Point) -> Point:
        weights = [0.4 if axis.is_minor else 1 for axis in self.space.axes]
        for axis in self._random.choices(range(len(point)), weights, k=self._random.randint(1, 3)):
            point = moved(point, axis, self._random.randrange(len(self.space.axes[axis].values)))
        return point

    def price(self, point: Point) -> float:
        """Of its changes, as a share of the cost."""
        changed = zip(self._prices, point, self.space.origin, strict=False)
        return sum(price for price, place, own in changed if place != own)

    def _worth(self, settled: Settled) -> tuple[float, int]:
        return round(settled.worth, 9), len(self.space.changes(settled.point)) if settled.point else 0

    def _untried(self, points: Iterable[Point]) -> list[Point]:
        return [point for point in dict.fromkeys(points) if point not in self.found and point not in self._refused]
