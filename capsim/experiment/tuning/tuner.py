"""A whole tuning: search each mode, choose, and only then look at the held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from capsim.analysis.statistics import paired_interval
from capsim.autoscalers.contract import MAX_REPLICAS, Signal
from capsim.control.registry import REACTIVE, Mode
from capsim.errors import InputError
from capsim.experiment.limits import HIGHEST_SEED
from capsim.experiment.planning import remarks_on
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.confirming import MATERIAL_SAVING, Finals
from capsim.experiment.tuning.measuring import Bench, Measurement, Standing, allowed_misses, measure
from capsim.experiment.tuning.search import Estimate, Search
from capsim.experiment.tuning.space import CEILING, FLOOR, Point, Space
from capsim.experiment.tuning.stretches import Stretch, Stretches
from capsim.experiment.workers import Workers
from capsim.progress import log
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import prepare_arm

_HOUR = 3600
_ROOMIER = 4


class Seeds(NamedTuple):
    search: range
    choice: range
    report: range

    @classmethod
    def starting_at(cls, first: int, repeats: int, duration: float) -> Self:
        """A long run averages its own luck, so it is searched on fewer seeds."""
        second = first + (4 if duration < _HOUR else 2 if duration < 6 * _HOUR else 1)
        third = second + repeats
        if third + repeats - 1 > HIGHEST_SEED:
            raise InputError(f"Tuning from --seed {first} needs seeds above {HIGHEST_SEED}. Give a lower one.")
        return cls(range(first, second), range(second, third), range(third, third + repeats))


class Check(NamedTuple):
    """On the report's seeds."""

    searched: Measurement
    later: Measurement | None

    def standing(self, allowed: float) -> Standing:
        """The worse of the two."""
        return max((one.standing(allowed) for one in self if one), key=list(Standing).index)


@dataclass(frozen=True, eq=False)
class TunedArm:
    mode: Mode
    space: Space
    found: dict[Point, Estimate]
    confirmed: dict[Point, Measurement]
    best: Point
    """The cheapest that passed, or the closest if none did."""
    passed: bool
    scenario: Scenario
    """With the settings of `best`."""

    @property
    def result(self) -> Measurement:
        return self.confirmed[self.best]


class FixedPods(NamedTuple):
    replicas: int
    result: Measurement


@dataclass(frozen=True)
class Tuning:
    scenario: Scenario
    remarks: Remarks
    stretches: Stretches
    seeds: Seeds
    arms: Sequence[TunedArm]
    choice: TunedArm | None
    as_it_is: Check
    checks: dict[TunedArm, Check]
    alone: dict[TunedArm, Check]
    """The HPA that was tuned beside each policy, with no policy: what is left if capsim stops."""
    without_memory: Measurement | None
    """The choice on fresh seeds, had its HPA no memory metric. None if it has none."""
    fixed_pods: Sequence[FixedPods]
    """If nothing passed: `maxReplicas` pods all the time, and many more, which tell why."""

    @property
    def allowed(self) -> float:
        return allowed_misses(self.scenario.slo)


def tune(
    workers: Workers, scenario: Scenario, given: Sequence[Arm], stretches: Stretches, seeds: Seeds, budget: int
) -> Tuning:
    """The scenarios are `with_assured_cpu` already, and the arms have been `reviewed`."""
    if all(arm.mode.is_bound for arm in given):
        raise InputError("An oracle knows the future, so it is never recommended. Add a mode that can be deployed.")

    def prepared_for(stretch: Stretch, entrants: Sequence[Arm]) -> list[Arm]:
        return [prepare_arm(replace(arm, curve=stretch.curve)) for arm in entrants]

    def entrant(mode: Mode, own: Scenario) -> Arm:
        return Arm(mode, own, searched.curve)

    searched = stretches.searched
    as_it_is, prepared = entrant(REACTIVE, scenario.changed(arms={})), prepared_for(searched, given)
    for stretch in filter(None, (searched, stretches.later)):  # a refusal comes now, and not after the search
        prepared_for(stretch, [as_it_is, *given])
    benches = [Bench(workers, arm, search_space(arm.scenario, arm.mode, searched.peak_rps)) for arm in prepared]
    remarks = remarks_on(prepared)
    announce(remarks.since(remarks_on(given)))
    arms = [_tune_arm(bench, seeds, budget) for bench in benches]
    choice = choose(arms)

    def on(stretch: Stretch, entrants: Sequence[Arm]) -> list[Measurement]:
        return measure(workers, prepared_for(stretch, entrants), seeds.report)

    def check(entrants: Sequence[Arm]) -> list[Check]:
        later = on(stretches.later, entrants) if stretches.later else [None] * len(entrants)
        return list(map(Check, on(searched, entrants), later))

    own, *checks = check([as_it_is, *(entrant(arm.mode, arm.scenario) for arm in arms)])
    policies = [arm for arm in arms if arm.mode.acts and not arm.mode.is_bound]
    alone = dict(zip(policies, check([entrant(REACTIVE, arm.scenario) for arm in policies]), strict=True))
    unheld = None
    if choice and _has_memory_beside_others(choice.scenario):
        (unheld,) = on(searched, [entrant(choice.mode, change_scenario(choice.scenario, {"signals.memory": "ignore"}))])
    fixed = [] if choice else _fixed_pods(workers, closest(arms).scenario, searched, seeds.choice)
    by_arm = dict(zip(arms, checks, strict=True))
    return Tuning(scenario, remarks, stretches, seeds, arms, choice, own, by_arm, alone, unheld, fixed)


def _tune_arm(bench: Bench, seeds: Seeds, budget: int) -> TunedArm:
    mode, space = bench.arm.mode, bench.space
    log.info(f"Searching {mode.name}: {min(budget, space.size):,} of {space.size:,} combinations of settings.")
    search = Search(space, lambda points: bench.estimate(points, seeds.search), seeds.search.start)
    allowed = allowed_misses(bench.arm.scenario.slo)
    finals = Finals(bench, search, seeds.choice, allowed)
    if space.size <= budget:
        search.try_all()
    else:
        search.spread(budget // 4)
        search.refine(budget * 2 // 3, finals.line)
        finals.confirm(rounds=1)  # which shows how far under the SLO's line the search has to aim
        search.refine(budget, finals.line)
    best = finals.choose()
    passed = finals.confirmed[best].standing(allowed) is Standing.MEETS
    return TunedArm(mode, space, search.found, finals.confirmed, best, passed, bench.at(best).scenario)


def cheapest(arms: Sequence[TunedArm], *, acts: bool) -> TunedArm | None:
    """Of the policies, or of the plain HPAs, that passed and can be deployed."""
    fit = [arm for arm in arms if arm.passed and arm.mode.acts == acts and not arm.mode.is_bound]
    return min(fit, key=lambda arm: arm.result.cost, default=None)


def closest(arms: Sequence[TunedArm]) -> TunedArm:
    return min((arm for arm in arms if not arm.mode.is_bound), key=lambda arm: arm.result.bound(1))


def choose(arms: Sequence[TunedArm]) -> TunedArm | None:
    """The plain HPA, unless a policy is both clearly and materially cheaper."""
    plain, policy = cheapest(arms, acts=False), cheapest(arms, acts=True)
    if plain is None or policy is None:
        return plain or policy
    is_clear = paired_interval(policy.result.costs, plain.result.costs).is_below_zero
    return policy if is_clear and policy.result.cost <= plain.result.cost * (1 - MATERIAL_SAVING) else plain


def _has_memory_beside_others(scenario: Scenario) -> bool:
    return {Signal.MEMORY} < set(filter(None, map(scenario.hpa_metrics.signal, scenario.hpa.metrics)))


def _fixed_pods(workers: Workers, scenario: Scenario, stretch: Stretch, seeds: range) -> list[FixedPods]:
    workload = scenario.workload
    busy = stretch.peak_rps * (workload.cpu_per_request + workload.wait_time) / min(1, workload.cpu_ceiling)
    counts = [scenario.hpa.max_replicas]
    counts.append(min(MAX_REPLICAS, _ROOMIER * max(counts[0], round(busy))))
    settings = [{FLOOR: count, CEILING: count, "cluster.initial_replicas": None} for count in counts]
    arms = [prepare_arm(Arm(REACTIVE, change_scenario(scenario, one), stretch.curve)) for one in settings]
    return list(map(FixedPods, counts, measure(workers, arms, seeds)))
