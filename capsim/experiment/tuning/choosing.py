"""From one candidate's space to its best settings: search, buy room for a worse day, and confirm on other seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from capsim.analysis.frontier import MeanScore, Point
from capsim.control.registry import Mode
from capsim.errors import InputError
from capsim.experiment.axes import HEADROOM
from capsim.experiment.descent import Descent, Goal, Settled
from capsim.experiment.search import Lever, Measurement, Space, default_budget, is_screened, measure, moved, pod_cost
from capsim.experiment.tuning.candidates import Candidate, Step
from capsim.experiment.tuning.days import BUSIER, SLOWER
from capsim.experiment.tuning.planning import MOST_SIMULATED, TuneRequest
from capsim.experiment.workers import Workers
from capsim.experiment.workers.plans import together
from capsim.scenario.arms import Arm
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario

MATERIAL_SAVING = 0.05
"""Less than this pays neither for running a policy nor for a lower ceiling."""
POD_START_SECONDS = 60
"""What each new pod is charged on top of its life, for the cold caches and the image pull that are not simulated."""
NEGLIGIBLE_SAVING = 0.003
_HALF_WIDTHS = 2
"""One for the error on these seeds, and one for the interval on the next."""
ONE_SEEDS_ERROR = 1.1
_FINALISTS = 3
_NEARBY_FLOORS = 4
_LONG_BUDGET = 50
"""A policy, whose runs take five times as long, gets half."""
_TIGHTEST = 1 / 30
"""The least share of the allowed misses that a search aims at."""


class SpotCheck(NamedTuple):
    """The same settings and seed on the simulator and on the screening model."""

    duration: float
    simulated: Measurement
    screened: Measurement


class _Room(NamedTuple):
    point: Point
    days: list[Descent]
    """Those on which it holds."""
    was_moved_by_later: bool


@dataclass(frozen=True, eq=False)
class TunedArm:
    candidate: Candidate
    searched: dict[Point, Measurement]
    confirmed: dict[Point, Measurement]
    best: Point
    """The closest, if none passed."""
    passed: bool
    days_held: int
    was_moved_by_later: bool
    bare: Point
    """`best` before it was given room for a worse day."""
    charges: list[float]
    """On each of the choice's seeds: the cost of `best` and of its churn, less what the model is known to be off by."""
    spot_check: SpotCheck | None

    @property
    def mode(self) -> Mode:
        return self.candidate.arm.mode

    @property
    def space(self) -> Space:
        return self.candidate.space

    @property
    def arm(self) -> Arm:
        return self.space.apply(self.best, self.candidate.arm)

    @property
    def scenario(self) -> Scenario:
        return self.arm.scenario

    @property
    def changes(self) -> dict[str, Any]:
        """As they may be shown: without how a trigger connects."""
        given, keda = dict(self.candidate.given), self.candidate.arm.scenario.keda
        if keda and "keda.triggers" in given:
            given["keda.triggers"] = keda.as_reported().as_stated()["triggers"]
        return given | self.space.changes(self.best)

    @property
    def found(self) -> dict[Point, MeanScore]:
        return {point: one.worst for point, one in sorted(self.searched.items())}

    @property
    def result(self) -> Measurement:
        return self.confirmed[self.best]

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Lower is better."""
        return (False, -self.days_held, sum(self.charges)) if self.passed else (True, self.result.bound(1), 0)


class Charge(NamedTuple):
    """What the search lowers: a run's cost, and its churn in the same money."""

    a_start: float
    waived: float = 0
    """With pools, that for the churn which there is already: calmer pods that free no node are no saving."""

    @classmethod
    def on(cls, arm: Arm, waived: float = 0) -> Self:
        return cls(pod_cost(arm) / arm.curve.duration * POD_START_SECONDS, waived)

    def __call__(self, result: Measurement) -> float:
        return result.cost + max(0, self.a_start * result.pod_starts - self.waived)


class Chooser:
    def __init__(
        self, workers: Workers, request: TuneRequest, candidate: Candidate, charge: Charge, on_found: "OnFound"
    ) -> None:
        self._charge, self._is_in_steps = charge, bool(candidate.arm.scenario.node_pools)
        self._workers, self._request, self._candidate, self._on_found = workers, request, candidate, on_found
        self._allowed, self._is_screened = request.scenario.slo.allowed_misses, is_screened(candidate.arm)
        self._searched: dict[Point, Measurement] = {}
        self._confirmed: dict[Point, Measurement] = {}
        self._rough = self._descent(request.seeds.search, self._as_searched)

    async def choose(self, starts: Sequence[tuple[Point, Lever]] = ()) -> TunedArm:
        rough, request, arm, line = self._rough, self._request, self._candidate.arm, self._allowed
        starts = [*starts, *self._candidate.starts]
        budget = request.budget or default_budget(arm, _LONG_BUDGET // (1 + arm.mode.acts))
        if self._candidate.step is Step.AS_METRIC:  # a further step, with few axes
            budget //= 4
        opening = await rough.search(Goal(line), starts, 0)
        if request.margin:  # the search aims as far under the SLO's line as a worse day will ask for
            held = (await self._with_room(opening[0], 1)).point
            line = max(min(line, rough.found[held].slo_miss_ratio), line * _TIGHTEST)
        shapes = await rough.search(goal := Goal(line), starts, budget)
        if shapes[0].safe is None:
            shapes = await rough.search(goal, [*starts, (rough.space.fullest, rough.space.floor)], budget)
        finalists = rough.contenders(goal, shapes)[: 1 if self._is_screened else _FINALISTS]
        check = await self._spot_check(finalists[0].point) if self._is_screened else None
        finalists += opening[:1] * (not self._is_screened)
        if self._is_in_steps:
            nearby = await rough.search(goal, self._on_floors_nearby(shapes[0].point), 0)
            finalists += [shape for shape in rough.contenders(goal, nearby) if shape not in finalists][:_FINALISTS]
        tuned = [await self._finish(await self._leanest(shape, check), check) for shape in finalists]
        own, least = rough.found.get(origin := rough.space.origin), min(rough.found[one.best][0] for one in tuned)
        if own and own.slo_miss_ratio <= self._allowed and own.cost <= least * (1 + MATERIAL_SAVING):
            tuned.append(await self._finish(Settled(origin, None, starts[0][1], 0), check))
        if not any(one.passed for one in tuned):
            fullest = await self._leanest(Settled(rough.space.fullest, None, rough.space.floor, 0), check)
            tuned += [await self._finish(fullest, check)] if fullest.point else []

        def preference(one: TunedArm) -> tuple[float, ...]:
            misses = one.result.worst_misses.mean * self._is_in_steps
            return *one.rank[:2], one.rank[2] * (1 + rough.price(one.best)), misses

        return min(tuned, key=preference)

    def _on_floors_nearby(self, best: Point) -> Iterator[tuple[Point, Lever]]:
        """A floor that just fills its nodes is far better than the next, which no stride is sure to land on."""
        floor, lever = self._rough.space.floor.axis, self._candidate.starts[0][1]
        for place in range(len(self._rough.space.axes[floor].values)):
            if abs(place - best[floor]) <= _NEARBY_FLOORS:
                yield moved(best, floor, place), lever

    async def _leanest(self, shape: Settled, check: SpotCheck | None) -> Settled:
        """At the SLO's line, with the scenario's own value back wherever a change saves next to nothing."""
        rough, line = self._rough, self._allowed / self._biases(check)[1]
        settled = await rough.settle(Goal(line), shape.point, shape.lever)
        if (point := settled.safe) is None:
            return settled
        return settled._replace(safe=await self._tidied(point, line))

    async def _tidied(self, point: Point, line: float, days: Sequence[Descent] = ()) -> Point:
        """For the same cost: with fewer changes, and with pools then with fewer misses. It still holds on `days`."""
        rough, most = self._rough, self._rough.found[point].cost * (1 + NEGLIGIBLE_SAVING)

        async def is_as_good(other: Point) -> bool:
            for on, allowed in ((rough, line), *((day, self._allowed) for day in days)):
                await on.try_points([other])
                if other not in on.found or on.found[other].slo_miss_ratio > allowed or rough.found[other].cost > most:
                    return False
            return True

        for axis, own in reversed(list(enumerate(rough.space.origin))):
            if await is_as_good(simpler := moved(point, axis, own)):
                point = simpler
        for lever in self._levers() if self._is_in_steps else ():
            is_changed = point[lever.axis] != rough.space.origin[lever.axis]
            if is_changed and await is_as_good(safer := await rough.safest_within(most, point, lever)):
                point = safer
        return point

    def _levers(self, *first: Lever) -> list[Lever]:
        return list(dict.fromkeys([*first, *(lever for _, lever in self._candidate.starts), self._rough.space.floor]))

    async def _finish(self, bare: Settled, check: SpotCheck | None) -> TunedArm:
        cost_bias, miss_bias = self._biases(check)
        held, days, is_by_later = await self._with_room(bare, miss_bias)
        if self._is_in_steps and held != bare.point:  # a node more may have left a change with nothing to do
            held = await self._tidied(held, self._allowed, days)

        def as_confirmed(point: Point, result: Measurement) -> float:
            self._confirmed[point] = result
            return result.bound(_HALF_WIDTHS) * miss_bias

        exact, goal = self._descent(self._request.seeds.choice, as_confirmed), Goal(self._allowed)
        best = (await exact.settle(goal, held, bare.lever, only_safer=bool(self._request.margin))).point
        cost, risk = exact.found[held]
        if risk <= self._allowed and cost <= exact.found[best].cost * (1 + NEGLIGIBLE_SAVING):
            best = held
        await self._rough.try_points([best])
        result = self._confirmed[best]
        charges = [self._charge(Measurement({seed: score})) * cost_bias for seed, score in result.scores.items()]
        passed, lean = result.bound(1) * miss_bias <= self._allowed, bare.point if held != bare.point else best
        return TunedArm(
            self._candidate, self._searched, self._confirmed, best, passed, len(days), is_by_later, lean, charges, check
        )

    async def _with_room(self, bare: Settled, bias: float) -> _Room:
        """Made safer until each worse day meets the SLO, by the lever that costs least, where the margin pays."""
        request, rough, point, held, is_by_later = self._request, self._rough, bare.point, list[Descent](), False
        if bare.safe is None or not request.margin:
            return _Room(point, [], False)
        most, seeds = rough.found[point].cost * (1 + request.margin), request.seeds.choice
        days: list[Callable[[Arm], Arm]] = [SLOWER.of, BUSIER.of]
        if later := request.stretches.later:
            days.append(lambda arm: replace(arm, curve=later.curve))

        def risk(_: Point, result: Measurement) -> float:
            margin = result.worst_misses.mean * ONE_SEEDS_ERROR if self._is_screened else result.bound(_HALF_WIDTHS)
            return bias * margin

        every = self._levers(bare.lever)
        # One that follows the load is seldom beaten by a fixed count of pods, and so is tried alone first.
        is_count = rough.space.axes[bare.lever.axis].key.lower().endswith(("replicas", "count", "scale", HEADROOM))
        for day in days:
            on_day = self._descent(seeds[:1] if self._is_screened else seeds, risk, day)
            on_day.learn_from(rough)
            for levers in [every] if is_count else [every[:1], every[1:]]:
                settled = await on_day.settle_all(Goal(self._allowed), [(point, lever) for lever in levers], True)
                await rough.try_points(safe := [one.safe for one in settled if one.safe])
                if paid := [one for one in safe if rough.found[one].cost <= most]:
                    safer = min(paid, key=rough.found.__getitem__)
                    point, held, is_by_later = safer, [*held, on_day], day in days[2:] and safer != point
                    break
        return _Room(point, held, is_by_later)

    async def _spot_check(self, point: Point) -> SpotCheck:
        arm = self._candidate.space.apply(point, self._candidate.arm)
        arm, seeds = replace(arm, curve=_busiest(arm.curve)), self._request.seeds.search[:1]
        (simulated,), (screened,) = await together(measure(self._workers, [arm], seeds, how) for how in (False, True))
        return SpotCheck(arm.curve.duration, simulated, screened)

    def _biases(self, check: SpotCheck | None) -> tuple[float, float]:
        """The simulator's cost and misses over the model's. Misses are never taken to be fewer than the model says."""
        if check is None:
            return 1, 1
        real, model = (one.worst_misses.mean + self._allowed / 20 for one in (check.simulated, check.screened))
        screened = self._charge(check.screened)
        return self._charge(check.simulated) / screened if screened else 1, max(1, real / model)

    def _as_searched(self, point: Point, result: Measurement) -> float:
        self._searched[point] = result
        if result.worst_misses.mean <= self._allowed:
            self._on_found(self._candidate, result)
        return result.worst_misses.mean

    def _descent(
        self, seeds: range, misses: Callable[[Point, Measurement], float], day: Callable[[Arm], Arm] = lambda arm: arm
    ) -> Descent:
        space = self._candidate.space

        async def scores(points: Sequence[Point]) -> list[MeanScore | None]:
            arms = {point: day(arm) for point in points if (arm := _if_runnable(space, point, self._candidate.arm))}
            results = dict(
                zip(arms, await measure(self._workers, arms.values(), seeds, self._is_screened), strict=True)
            )
            return [(one := results.get(at)) and MeanScore(self._charge(one), misses(at, one)) for at in points]

        prices = [MATERIAL_SAVING if axis.key == space.ceiling_key else NEGLIGIBLE_SAVING for axis in space.axes]
        return Descent(space, scores, pod_cost(self._candidate.arm), seeds.start, prices)


OnFound = Callable[[Candidate, Measurement], None]
"""Told of each point that meets the SLO in the search."""


def _busiest(curve: LoadCurve) -> LoadCurve:
    """As much as may be simulated, around the peak."""
    if (total := curve.total_requests) <= MOST_SIMULATED:
        return curve
    times = np.arange(0, curve.duration + 1)
    sent = curve.requests_until(times)
    at_peak = float(curve.requests_until(curve.times[curve.rates.argmax()]))
    first = min(max(at_peak - MOST_SIMULATED * 2 / 3, 0), total - MOST_SIMULATED)
    start, end = np.interp([first, first + MOST_SIMULATED], sent, times).round().tolist()
    return replace(curve.between(start, min(max(end, start + 1), curve.duration)), history=curve.before(start))


def _if_runnable(space: Space, point: Point, arm: Arm) -> Arm | None:
    """A policy or an autoscaler may refuse a combination of values that it takes one by one."""
    try:
        changed = space.apply(point, arm)
        if arm.mode.acts:
            changed.scenario.policy(arm.mode.policy)
        if not changed.scenario.is_on_hpa:
            changed.scenario.service.new_autoscaler().check()
    except InputError:
        return None
    return changed
