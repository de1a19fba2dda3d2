"""A whole tuning: search each mode, choose, and only then look at the held-out data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from capsim.analysis.frontier import MeanScore, Point
from capsim.analysis.gates import breaches
from capsim.analysis.statistics import paired_interval
from capsim.autoscalers.contract import MAX_REPLICAS, Signal
from capsim.control.registry import REACTIVE, Mode
from capsim.errors import InputError
from capsim.experiment.running import remarks_on
from capsim.experiment.search import Measurement, Space, evaluate, evaluate_in_full
from capsim.experiment.tuning.axes import search_space
from capsim.experiment.tuning.planning import Seeds, Stretch, TuneRequest
from capsim.experiment.tuning.surrogate import MATERIAL_SAVING, Finalists, SurrogateSearch
from capsim.experiment.workers import Workers
from capsim.progress import log
from capsim.records.record import Record
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import prepare_arm
from capsim.text import one_line

_ROOMIER = 4


class Standing(StrEnum):
    MEETS = "meets"
    UNCLEAR = "unclear"
    """The mean is within the SLO, and its interval is not."""
    FAILS = "fails"


def standing(result: Measurement, allowed: float) -> Standing:
    if result.bound(1) <= allowed:
        return Standing.MEETS
    return Standing.UNCLEAR if result.misses.mean <= allowed else Standing.FAILS


class HeldOut(NamedTuple):
    """On the report's seeds."""

    searched: Measurement
    later: Measurement | None

    def standing(self, allowed: float) -> Standing:
        """The worse of the two."""
        return max((standing(one, allowed) for one in self if one), key=list(Standing).index)


@dataclass(frozen=True, eq=False)
class TunedArm:
    mode: Mode
    space: Space
    found: dict[Point, MeanScore]
    confirmed: dict[Point, Measurement]
    best: Point
    """The cheapest that passed, or the closest if none did."""
    passed: bool
    scenario: Scenario
    """With the settings of `best`."""

    @property
    def result(self) -> Measurement:
        return self.confirmed[self.best]

    @property
    def is_on_hpa(self) -> bool:
        return self.scenario.is_on_hpa


class FixedPods(NamedTuple):
    replicas: int
    result: Measurement


@dataclass(frozen=True)
class Tuning:
    request: TuneRequest
    remarks: Remarks
    arms: Sequence[TunedArm]
    choice: TunedArm | None
    as_it_is: HeldOut
    checks: dict[TunedArm, HeldOut]
    alone: dict[TunedArm, HeldOut]
    """The autoscaler that was tuned beside each policy, with no policy: what is left if capsim stops."""
    without_memory: Measurement | None
    """The choice on fresh seeds, had its HPA no memory metric. None if it has none."""
    fixed_pods: Sequence[FixedPods]
    """If nothing passed: `maxReplicas` pods all the time, and many more, which tell why."""
    failures: Sequence[str]
    """A sentence for each `--fail-if` that is met."""

    @property
    def allowed(self) -> float:
        return _allowed_misses(self.request.scenario)


def tune(workers: Workers, request: TuneRequest, budget: int) -> Tuning:
    seeds, (searched, later, _) = request.seeds, request.stretches

    def entrant(mode: Mode, scenario: Scenario) -> Arm:
        return Arm(mode, scenario, searched.curve)

    def on(stretch: Stretch, entrants: Sequence[Arm]) -> list[Measurement]:
        return evaluate(workers, [(_prepared_for(stretch, arm), seeds.report) for arm in entrants])

    def held_out(entrants: Sequence[Arm]) -> list[HeldOut]:
        afterwards = on(later, entrants) if later else [None] * len(entrants)
        return list(map(HeldOut, on(searched, entrants), afterwards))

    as_it_is = entrant(REACTIVE, request.scenario.changed(arms={}))
    for stretch in filter(None, (searched, later)):  # a refusal comes now, and not after the search
        for arm in (*request.arms, as_it_is):
            _prepared_for(stretch, arm)
    prepared = [_prepared_for(searched, arm) for arm in request.arms]
    spaces = [search_space(arm.scenario, arm.mode, searched.peak_rps) for arm in prepared]
    remarks = remarks_on([arm.with_notes(*_on_space(arm, space)) for arm, space in zip(prepared, spaces, strict=True)])
    announce(remarks.since(remarks_on(request.arms)))

    arms = [_tune_arm(workers, arm, space, seeds, budget) for arm, space in zip(prepared, spaces, strict=True)]
    choice = choose(arms)

    own, *checks = held_out([as_it_is, *(entrant(arm.mode, arm.scenario) for arm in arms)])
    policies = [arm for arm in arms if arm.mode.acts and not arm.mode.is_bound]
    alone = dict(zip(policies, held_out([entrant(REACTIVE, arm.scenario) for arm in policies]), strict=True))
    unheld = None
    if choice and choice.is_on_hpa and _has_memory_beside_others(choice.scenario):
        (unheld,) = on(searched, [entrant(choice.mode, change_scenario(choice.scenario, {"signals.memory": "ignore"}))])
    fixed = [] if choice else _fixed_pods(workers, closest(arms), searched, seeds.choice)
    by_arm, failures = dict(zip(arms, checks, strict=True)), list(_failures(workers, request, arms, choice))
    return Tuning(request, remarks, arms, choice, own, by_arm, alone, unheld, fixed, failures)


def _prepared_for(stretch: Stretch, arm: Arm) -> Arm:
    return prepare_arm(replace(arm, curve=stretch.curve))


def _on_space(arm: Arm, space: Space) -> Iterator[str]:
    spec = arm.scenario.custom_autoscaler
    if spec and not any(axis.key.startswith(f"{space.section}.settings.") for axis in space.axes):
        yield (
            f"The autoscaler {spec.kind} offers no settings to search, so tune changes only its minReplicas and "
            "maxReplicas. To search the others, list their candidates in its search_space."
        )


def _tune_arm(workers: Workers, arm: Arm, space: Space, seeds: Seeds, budget: int) -> TunedArm:
    def score(points: Sequence[Point]) -> list[MeanScore | None]:
        arms = {point: changed for point in points if (changed := _if_runnable(space, point, arm))}
        results = dict(zip(arms, evaluate(workers, [(one, seeds.search) for one in arms.values()]), strict=True))
        return [results[point].mean if point in results else None for point in points]

    def measure(points: Sequence[Point]) -> list[Measurement]:
        return evaluate(workers, [(space.apply(point, arm), seeds.choice) for point in points])

    log.info(f"Searching {arm.mode.name}: {min(budget, space.size):,} of {space.size:,} combinations of settings.")
    search, allowed = SurrogateSearch(space, score, seeds.search.start), _allowed_misses(arm.scenario)
    finalists = Finalists(search, measure, allowed)
    if space.size <= budget:
        search.try_all()
    else:
        search.spread(budget // 4)
        search.refine(budget * 2 // 3, finalists.line)
        finalists.confirm(rounds=1)  # which shows how far under the SLO's line the search has to aim
        search.refine(budget, finalists.line)
    best = finalists.choose()
    passed = standing(finalists.confirmed[best], allowed) is Standing.MEETS
    return TunedArm(arm.mode, space, search.found, finalists.confirmed, best, passed, space.apply(best, arm).scenario)


def _if_runnable(space: Space, point: Point, arm: Arm) -> Arm | None:
    """A policy or an autoscaler may refuse a combination of values that it takes one by one."""
    try:
        changed = space.apply(point, arm)
        changed.scenario.policy(arm.mode.policy)
        if changed.scenario.custom_autoscaler:
            changed.scenario.service.new_autoscaler().check()
    except InputError:
        return None
    return changed


def _allowed_misses(scenario: Scenario) -> float:
    return round(1 - scenario.slo.percentile / 100, 9)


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


def _fixed_pods(workers: Workers, nearest: TunedArm, stretch: Stretch, seeds: range) -> list[FixedPods]:
    scenario, space, workload = nearest.scenario, nearest.space, nearest.scenario.workload
    busy = stretch.peak_rps * (workload.cpu_per_request + workload.wait_time) / min(1, workload.cpu_ceiling)
    counts = [scenario.autoscaler.max_replicas]
    counts.append(min(MAX_REPLICAS, _ROOMIER * max(counts[0], round(busy))))
    settings = [
        {space.floor_key: count, space.ceiling_key: count, "cluster.initial_replicas": None} for count in counts
    ]
    arms = [prepare_arm(Arm(REACTIVE, change_scenario(scenario, one), stretch.curve)) for one in settings]
    return list(map(FixedPods, counts, evaluate(workers, [(arm, seeds) for arm in arms])))


def _failures(
    workers: Workers, request: TuneRequest, arms: Sequence[TunedArm], choice: TunedArm | None
) -> Iterator[str]:
    """A rule is held to the reported runs of the choice, or of the mode that it names."""
    seeds, (searched, later, _) = request.seeds.report, request.stretches
    for gate in request.gates:
        if (tuned := next((arm for arm in arms if arm.mode.name == gate.mode), choice)) is None:
            yield one_line(f"Nothing meets the SLO, so nothing passes --fail-if '{gate.text}'.")
            continue
        for place, stretch in (("On fresh seeds", searched), ("On the later stretch", later)):
            if stretch is None:
                continue
            arm = prepare_arm(Arm(tuned.mode, tuned.scenario, stretch.curve))
            results = evaluate_in_full(workers, [Run(arm, seed) for seed in seeds])
            # All that a rule reads. These runs are not stored.
            records = [
                Record.model_construct(mode=arm.mode.name, policy=None, seed=seed, summary=summary)  # type: ignore[call-arg]
                for seed, (summary, _) in zip(seeds, results, strict=True)
            ]
            yield from (f"{place}, {sentence}" for sentence in breaches([gate], records, request.price))
