"""The best plain HPAs at a mode's cost, and at its misses. docs/method/comparison.md gives the method."""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

from capsim.analysis.frontier import SAME_COST, MeanScore, Point, bracket, bracket_misses, frontier, rounded
from capsim.analysis.statistics import least_miss_ratio
from capsim.experiment.descent import Descent, Goal
from capsim.experiment.rivals import RivalFamily, rival_families
from capsim.experiment.search import Measurement, default_budget, is_screened, measure, pod_cost
from capsim.experiment.workers import Workers
from capsim.experiment.workers.plans import together
from capsim.records.cost import price_of_replicas
from capsim.records.record import BestRival, EqualCostHpa, Family, FrontierPoint, PlainHpa, RivalPoint
from capsim.records.summary import Score
from capsim.scenario.arms import Arm

_WORST = attrgetter("worst_window_miss_ratio")
_RESULTS = ("cost", "replica_seconds", "node_seconds", "slo_miss_ratio")
_SEARCH_SEEDS = 2
_LONG_BUDGET = 100
_FINALISTS, _SCREENED_FINALISTS = 4, 2


class Rivals(NamedTuple):
    equal_cost_hpa: EqualCostHpa | None
    best_rival: BestRival
    rivals: dict[Family, BestRival]


class _Side(NamedTuple):
    family: RivalFamily
    point: Point
    result: Measurement

    def on(self, seed: int) -> RivalPoint:
        score = self.result.scores[seed]
        return RivalPoint(
            family=self.family.name,
            settings=self.family.settings(self.point),
            description=self.family.description(self.point),
            cost=score.cost,
            replica_seconds=score.replica_seconds,
            node_seconds=score.node_seconds,
            slo_miss_ratio=score.slo_miss_ratio,
            worst_window_miss_ratio=score.worst_window_miss_ratio if self.family.arm.scenario.slo.window else None,
            pod_starts=score.pod_starts,
        )


class Search(NamedTuple):
    """What was found for one arm."""

    rivals: dict[int, Rivals]
    """By seed."""
    confirmed: list[_Side]
    """The settings that were simulated on every seed."""

    def frontier_on(self, seed: int) -> list[FrontierPoint]:
        best = frontier({(place,): side.result.worst for place, side in enumerate(self.confirmed)})
        return [FrontierPoint.model_validate(self.confirmed[at].on(seed), from_attributes=True) for (at,) in best]


class _Blend(NamedTuple):
    """The points and the weight come from the means: the best of each seed would be the luckiest."""

    cheaper: _Side
    dearer: _Side
    weight: float = 0
    idle: float = 0
    """Money that buys nothing."""
    misses: Callable[[Score], float] = attrgetter("slo_miss_ratio")

    @property
    def nearer_first(self) -> tuple[_Side, _Side]:
        return (self.cheaper, self.dearer) if self.weight <= 0.5 else (self.dearer, self.cheaper)

    @property
    def mean(self) -> MeanScore:
        return MeanScore(*map(fmean, zip(*map(self.on, self.cheaper.result.scores), strict=True)))

    def on(self, seed: int) -> MeanScore:
        return MeanScore(self._blended(seed, attrgetter("cost")) + self.idle, self._blended(seed, self.misses))

    def results(self, seed: int) -> dict[str, Any]:
        """As a record holds them. Idle money counts as idle pods, unless it is nodes that are paid for."""
        scenario, (cost, misses) = self.cheaper.family.arm.scenario, self.on(seed)
        pods, nodes = self._blended(seed, attrgetter("replica_seconds")), None
        if scenario.node_pools:
            nodes = round(self._blended(seed, attrgetter("node_seconds")), 3)
        else:
            pods += self.idle / price_of_replicas(scenario, 1)
        return {"cost": cost, "replica_seconds": round(pods, 3), "node_seconds": nodes, "slo_miss_ratio": misses}

    def _blended(self, seed: int, measure: Callable[[Score], float]) -> float:
        low, high = (measure(side.result.scores[seed]) for side in (self.cheaper, self.dearer))
        return low + self.weight * (high - low)


class _Best(NamedTuple):
    at_cost: _Blend | None
    at_misses: _Blend | None
    nearest: _Side
    """For a family that reaches neither."""
    confirmed: Sequence[_Side] = ()


def check_searchable(arm: Arm) -> None:
    """Refuse, before anything has run, a scenario that has no plain HPA to search."""
    list(rival_families(arm))


def highest_cost(arm: Arm) -> float:
    """Of a rival that runs every pod it may. With pools it can always buy more nodes, as headroom."""
    most = arm.scenario.autoscaler.max_replicas * arm.curve.duration
    return math.inf if arm.scenario.node_pools else price_of_replicas(arm.scenario, most)


def rivals_of(workers: Workers, arms: Sequence[tuple[Arm, Mapping[int, Score]]]) -> list[dict[int, Rivals]]:
    """For each arm, by seed."""
    return [search.rivals for search in search_rivals(workers, arms)]


def search_rivals(workers: Workers, arms: Sequence[tuple[Arm, Mapping[int, Score]]]) -> list[Search]:
    """Each arm has a search of its own, so that the others have no say in its result."""
    return workers.drive(together(_rivals(workers, arm, Measurement(scores)) for arm, scores in arms))


async def _rivals(workers: Workers, arm: Arm, own: Measurement) -> Search:
    least = least_miss_ratio(arm.scenario.slo.allowed_misses)
    goal = MeanScore(own.cost, max(own.worst.slo_miss_ratio, least))
    families = list(rival_families(arm))
    searches = await together(_search(workers, family, sorted(own.scores), goal) for family in families)
    best: dict[Family, _Best] = {}
    for family, found in zip(families, searches, strict=True):
        best[family.name] = _better([best.get(family.name, found), found])
    overall = _better(list(best.values()))
    rivals = {
        seed: Rivals(
            _on_cpu(searches[0].at_cost, seed) if "cpu" in best else None,
            _as_recorded(overall, own, goal, seed),
            {name: _as_recorded(one, own, goal, seed) for name, one in best.items()},
        )
        for seed in own.scores
    }
    return Search(rivals, [side for found in searches for side in found.confirmed])


async def _search(workers: Workers, family: RivalFamily, seeds: Sequence[int], own: MeanScore) -> _Best:
    """Shapes are searched on few seeds, or on the model. The best are then brought to each goal on every seed."""
    space, screened, confirmed = family.space, is_screened(family.arm), dict[Point, Measurement]()

    def descent(on: Sequence[int], is_rough: bool, is_by_window: bool = False) -> Descent:
        async def scores(points: Sequence[Point]) -> list[MeanScore | None]:
            results = await measure(workers, (space.apply(point, family.arm) for point in points), on, is_rough)
            if not is_rough and len(on) == len(seeds):
                confirmed.update(zip(points, results, strict=True))
            return [result.worst if is_by_window else result.mean for result in results]

        return Descent(space, scores, pod_cost(family.arm), seeds[0])

    few = seeds[: 1 if screened else _SEARCH_SEEDS]
    rough, exact = descent(few, screened), descent(seeds, False)
    await exact.try_points([space.origin] * (family.name in ("cpu", "own")))  # which the mode itself may be
    starts, budget = family.starts, default_budget(family.arm, _LONG_BUDGET)
    for goal in (Goal(cost=own.cost), Goal(misses=own.slo_miss_ratio)):
        if goal.misses and family.arm.scenario.slo.window:
            rough, exact = descent(few, screened, True), descent(seeds, False, True)
        shapes = await rough.search(goal, starts, rough.spent + budget)
        finalists = rough.contenders(goal, shapes)[: _SCREENED_FINALISTS if screened else _FINALISTS]
        settled = await exact.settle_all(goal, [(shape.point, shape.lever) for shape in finalists])
        for safe, _, lever, _ in settled if family.arm.scenario.node_pools else ():
            if safe:  # the first setting to take another node seldom makes the most of it
                await exact.safest_within(exact.found[safe].cost * (1 + SAME_COST), safe, lever)
        starts, budget = [(shapes[0].point, shapes[0].lever), *starts], budget // 2
        workers.best_so_far = f"Best so far in its family: {family.description(shapes[0].point)}"
    sides = {point: _Side(family, point, result) for point, result in sorted(confirmed.items())}
    at_cost = _at_cost(sides, own.cost, family)
    nearest = min(sides.values(), key=lambda side: abs(side.result.cost - own.cost))
    return _Best(at_cost, _at_misses(sides, own.slo_miss_ratio), nearest, list(sides.values()))


def _at_cost(sides: Mapping[Point, _Side], cost: float, family: RivalFamily) -> _Blend | None:
    space = family.space

    def preference(point: Point) -> tuple[int, ...]:
        """Orders points that behave alike: the scenario's own, then the lowest floor and the nearest target."""
        return len(space.changes(point)), point[space.floor.axis], abs(point[0] - space.origin[0])

    means = {point: side.result.mean for point, side in sides.items()}
    if family.arm.scenario.node_pools:  # a setting that takes another node for the same misses would flatten the line
        best = {means[point] for point in frontier(means)}
        means = {point: score for point, score in means.items() if score in best}
    cheaper, dearer = bracket(means, cost, preference)
    most = highest_cost(family.arm)
    if cheaper is None or cost > max(most, *(side.result.cost for side in sides.values())) * (1 + SAME_COST):
        return None
    # With nothing dearer that is as good, the best use of the rest of the money is to leave it idle.
    least = means[cheaper].cost
    if dearer is None or least >= cost * (1 - SAME_COST):
        return _Blend(sides[cheaper], sides[cheaper], idle=cost - least)
    return _Blend(sides[cheaper], sides[dearer], (cost - least) / (means[dearer].cost - least))


def _at_misses(sides: Mapping[Point, _Side], misses: float) -> _Blend | None:
    means = {point: side.result.worst for point, side in sides.items()}
    cheaper, dearer = bracket_misses(means, misses * (1 + 1e-9))
    if dearer is None or cheaper is None:
        return None if dearer is None else _Blend(sides[dearer], sides[dearer], misses=_WORST)
    more, fewer = means[cheaper].slo_miss_ratio, means[dearer].slo_miss_ratio
    return _Blend(sides[cheaper], sides[dearer], min(1, (more - misses) / (more - fewer)), misses=_WORST)


def _better(found: Sequence[_Best]) -> _Best:
    """The fewest misses at the cost and the least cost at the misses. Of equals, the first."""
    at_cost = min(filter(None, (one.at_cost for one in found)), key=lambda one: round(one.mean[1], 12), default=None)
    at_misses = min(filter(None, (one.at_misses for one in found)), key=lambda one: rounded(one.mean[0]), default=None)
    return _Best(at_cost, at_misses, found[0].nearest)


def _as_recorded(best: _Best, own: Measurement, goal: MeanScore, seed: int) -> BestRival:
    at_cost, at_misses, nearest, _ = best
    named = (blend.nearer_first[0] if (blend := at_cost or at_misses) else nearest).on(seed)
    return BestRival(
        family=named.family,
        settings=named.settings,
        description=named.description,
        **(at_cost.results(seed) if at_cost else dict.fromkeys(_RESULTS)),
        between=(at_cost.cheaper.on(seed), at_cost.dearer.on(seed)) if at_cost else (),
        saving=at_misses and _saving(at_misses, own, goal, seed),
        saving_between=tuple(side.on(seed) for side in at_misses.nearer_first) if at_misses else (),
    )


def _saving(rival: _Blend, own: Measurement, goal: MeanScore, seed: int) -> float:
    """A seed's luck in misses is priced at the frontier's slope, so that an interval over seeds covers it too."""
    (cost, misses), mean, score = rival.on(seed), rival.mean, own.scores[seed]
    low, high = rival.cheaper.result.worst, rival.dearer.result.worst
    luck = misses - mean.slo_miss_ratio
    if own.worst.slo_miss_ratio == goal.slo_miss_ratio:
        luck -= _WORST(score) - goal.slo_miss_ratio
    if fewer := low.slo_miss_ratio - high.slo_miss_ratio:
        # Between two settings with nearly the same misses the slope is chance. At most, cost times misses is constant.
        cost += luck * min((high.cost - low.cost) / fewer, mean[0] / goal.slo_miss_ratio)
    return round((cost - score.cost) / (mean.cost or own.cost or 1), 9)


def _on_cpu(blend: _Blend | None, seed: int) -> EqualCostHpa | None:
    def plain(side: _Side) -> PlainHpa:
        (target, floor), score = side.family.space.values(side.point).values(), side.result.scores[seed]
        return PlainHpa(target=target, min_replicas=floor, **{key: getattr(score, key) for key in _RESULTS})

    if blend is None:
        return None
    nearer = plain(blend.nearer_first[0])
    return EqualCostHpa(
        target=nearer.target,
        min_replicas=nearer.min_replicas,
        **blend.results(seed),
        between=(plain(blend.cheaper), plain(blend.dearer)),
    )
