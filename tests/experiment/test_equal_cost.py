from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
import pytest

from capsim.autoscalers.hpa.families import cpu_family
from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import InputError
from capsim.experiment.equal_cost import equal_cost_hpas
from capsim.experiment.workers import open_workers
from capsim.records.summary import Score
from capsim.scenario.changes import change_scenario
from capsim.sim.backend import score
from tests.experiment.arms import arm_of, run_of

BURST = (
    "load={start_rps: 8, arrivals: poisson, stages: "
    "[{duration: 1m, rps: 8}, {duration: 40s, rps: 50}, {duration: 1m, rps: 50}, {duration: 20s, rps: 8}]}",
    "hpa={minReplicas: 2, maxReplicas: 6, behavior: {scaleDown: {stabilizationWindowSeconds: 30}}}",
)
SEEDS = (1, 2)


def equal_cost_hpa(workers, arm, costs):
    return equal_cost_hpas(workers, [(arm, costs)])[0]


@pytest.fixture(scope="module")
def workers():
    with open_workers(1) as workers:
        yield workers


def plain(floor, target, *overrides):
    return arm_of("spike", *overrides, f"hpa.minReplicas={floor}", f"hpa.targetCPUUtilizationPercentage={target}")


def test_each_seed_gets_the_same_blend_of_its_own_two_runs(workers):
    found = equal_cost_hpa(workers, arm_of("spike", *BURST), {1: 640, 2: 660})
    sides = [plain(side.min_replicas, side.target, *BURST) for side in found[1].between]
    low, high = ({seed: score(run_of(side, REACTIVE, seed)) for seed in SEEDS} for side in sides)
    cheaper, dearer = (fmean(run.replica_seconds for run in side.values()) for side in (low, high))
    weight = (650 - cheaper) / (dearer - cheaper)
    assert 0 < weight < 1
    for seed, hpa in found.items():
        for measure in ("replica_seconds", "slo_miss_ratio"):
            blend = (1 - weight) * getattr(low[seed], measure) + weight * getattr(high[seed], measure)
            assert getattr(hpa, measure) == pytest.approx(blend, rel=1e-5)
        nearer = hpa.between[weight > 0.5]
        assert (hpa.target, hpa.min_replicas) == (nearer.target, nearer.min_replicas)


def test_with_one_seed_the_cost_is_the_policys(workers):
    arm = arm_of("spike", *BURST)
    cost = round(score(run_of(arm, mode_named("predictive"), 1)).replica_seconds, 3)
    assert equal_cost_hpa(workers, arm, {1: cost})[1].replica_seconds == cost


def test_the_frontier_runs_from_a_fixed_minimum_to_a_fixed_maximum(workers):
    arm, duration = arm_of("spike", *BURST), 180
    assert equal_cost_hpa(workers, arm, {1: 2 * duration - 1}) is None
    assert equal_cost_hpa(workers, arm, {1: 6 * duration + 1}) is None
    for pods in (2, 6):
        fixed = score(run_of(plain(pods, 60, *BURST, f"hpa.maxReplicas={pods}"), REACTIVE, 1))
        assert equal_cost_hpa(workers, arm, {1: pods * duration})[1].slo_miss_ratio <= fixed.slo_miss_ratio


@pytest.mark.slow
def test_no_setting_of_an_exhaustive_grid_is_better(workers):
    points, burst = set(), arm_of("spike", *BURST)
    for floor, target in [*product(range(2, 6), range(1, 101)), (6, 60)]:
        settings = {"hpa.minReplicas": floor, "hpa.targetCPUUtilizationPercentage": target}
        arm = replace(burst, scenario=change_scenario(burst.scenario, settings))
        scores = workers.score([run_of(arm, REACTIVE, seed) for seed in SEEDS])
        points.add((round(fmean(s.replica_seconds for s in scores), 6), fmean(s.slo_miss_ratio for s in scores)))
    frontier = []
    for cost, misses in sorted(points):
        if not frontier or misses <= frontier[-1][1]:
            frontier.append((cost, misses))

    costs = np.linspace(frontier[0][0], frontier[-1][0], 14)[1:-1]
    arms = [(burst, dict.fromkeys(SEEDS, cost)) for cost in costs]
    for cost, found in zip(costs, equal_cost_hpas(workers, arms), strict=True):
        misses = fmean(hpa.slo_miss_ratio for hpa in found.values())
        assert misses <= min(ratio for spent, ratio in points if spent <= cost) + 1e-12
        assert misses == pytest.approx(np.interp(cost, *zip(*frontier, strict=True)), rel=0.02)
        assert fmean(hpa.replica_seconds for hpa in found.values()) == pytest.approx(cost, abs=1e-3)


def test_misses_that_no_setting_avoids_are_not_searched():
    with open_workers(1) as workers:
        hpa = equal_cost_hpa(workers, arm_of("spike", *BURST, "slo.p95=10ms"), {1: 700, 2: 700})[1]
    assert (hpa.slo_miss_ratio, hpa.min_replicas) == (1, 2)
    assert workers.runs < 30


class Valley:
    """Stands in for the simulator, with a known best floor among a thousand."""

    runs = 0

    def score(self, runs):
        self.runs += len(runs)
        hpas = [run.arm.scenario.hpa for run in runs]
        return [self.at(hpa.min_replicas, hpa.metrics[0].target.average_utilization) for hpa in hpas]

    @staticmethod
    def at(floor, target):
        spare = 101 - target
        misses = 1e9 / (1 + min(floor, 137) + min(spare, 40))
        return Score(10**9, round(misses), 540 * (floor + spare / 200), 0, 0)


@pytest.mark.slow
def test_a_wide_range_of_floors_is_searched_coarsely_and_then_to_the_pod():
    valley, arm = Valley(), arm_of("spike", "hpa.maxReplicas=1000")
    found = equal_cost_hpa(valley, arm, {1: valley.at(137, 61).replica_seconds})[1]
    assert (found.min_replicas, found.target) == (137, 61)
    assert valley.runs < 1000


def test_a_limit_above_the_request_takes_the_target_past_100(workers):
    arm = arm_of("spike", *BURST, "workload.cpu_request=250m")
    cheapest = equal_cost_hpa(workers, arm, {1: 2 * 180})[1]
    assert cheapest.min_replicas == 2
    assert 300 < cheapest.target <= 400


def test_among_ties_the_scenarios_own_settings_are_named(workers):
    idle = arm_of(
        "spike", "load={start_rps: 1, stages: [{duration: 1m, rps: 1}]}", "hpa.targetCPUUtilizationPercentage=47"
    )
    hpa = equal_cost_hpa(workers, idle, {1: 2 * 60})[1]
    assert (hpa.target, hpa.min_replicas, hpa.slo_miss_ratio) == (47, 2, 0)


def test_a_pod_without_a_cpu_request_has_no_target_to_search(workers):
    with pytest.raises(InputError, match=r"--set workload\.cpu_request"):
        equal_cost_hpa(workers, arm_of("spike", "workload.cpu_request=null"), {1: 4000})


def test_the_rival_has_every_target_that_the_modes_pods_can_reach():
    pod = "workload={cpu_request: 2, cpu_limit: null, cpu_available: 1, concurrency: 200}"
    arm = arm_of("spike", pod, "workload.sidecars=[{name: proxy, cpu_request: 500m}]")
    _, _, targets = cpu_family(arm.scenario.hpa, arm.scenario.workload, arm.curve.peak_rps)
    assert targets.values[-1] == 100 * 2 / 2.5


def test_a_memory_metric_that_holds_the_modes_pods_does_not_hold_the_rivals(workers):
    memory = "{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 800Mi}}}"
    held = arm_of("spike", *BURST, f"hpa.metrics=[{memory}]", "workload.memory=2Gi")
    assert equal_cost_hpa(workers, held, {1: 650}) == equal_cost_hpa(workers, arm_of("spike", *BURST), {1: 650})
