from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.equal_cost import rivals_of, search_rivals
from capsim.experiment.rivals import rival_families
from capsim.experiment.search import is_screened, moved
from capsim.experiment.workers import open_workers
from capsim.records.cost import price_of_replicas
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
    found = {seed: one.equal_cost_hpa for seed, one in rivals(workers, arm, costs).items()}
    return found if all(found.values()) else None


def rivals(workers, arm, costs, misses=(100, 100)):
    scores = {
        seed: Score(1000, count, cost, 0, count / 1000, price_of_replicas(arm.scenario, cost))
        for (seed, cost), count in zip(costs.items(), misses, strict=False)
    }
    return rivals_of(workers, [(arm, scores)])[0]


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
@pytest.mark.full_search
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
    for cost in costs:
        found = equal_cost_hpa(workers, burst, dict.fromkeys(SEEDS, cost))
        misses = fmean(hpa.slo_miss_ratio for hpa in found.values())
        assert misses <= min(ratio for spent, ratio in points if spent <= cost) + 1e-12
        assert misses == pytest.approx(np.interp(cost, *zip(*frontier, strict=True)), rel=0.02)
        assert fmean(hpa.replica_seconds for hpa in found.values()) == pytest.approx(cost, abs=1e-3)


def test_where_no_setting_avoids_the_misses_the_scenarios_own_floor_is_named():
    with open_workers(1) as workers:
        hpa = equal_cost_hpa(workers, arm_of("spike", *BURST, "slo.p95=10ms"), {1: 700, 2: 700})[1]
    assert (hpa.slo_miss_ratio, hpa.min_replicas) == (1, 2)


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


def test_a_pod_without_a_cpu_request_has_the_other_families(workers):
    found = rivals(workers, arm_of("spike", *BURST, "workload.cpu_request=null"), {1: 700})[1]
    assert (found.equal_cost_hpa, list(found.rivals)) == (None, ["rate", "in_flight"])


def test_the_rival_has_every_target_that_the_modes_pods_can_reach():
    pod = "workload={cpu_request: 2, cpu_limit: null, cpu_available: 1, concurrency: 200}"
    arm = arm_of("spike", pod, "workload.sidecars=[{name: proxy, cpu_request: 500m}]")
    assert next(rival_families(arm)).space.axes[0].values[-1] == 100 * 2 / 2.5


def test_a_memory_metric_that_holds_the_modes_pods_does_not_hold_the_rivals(workers):
    memory = "{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 800Mi}}}"
    held = arm_of("spike", *BURST, f"hpa.metrics=[{memory}]", "workload.memory=2Gi")
    assert equal_cost_hpa(workers, held, {1: 650}) == equal_cost_hpa(workers, arm_of("spike", *BURST), {1: 650})


def test_the_best_rival_is_the_best_of_the_families_and_no_worse_than_the_cpu_hpa(workers):
    found = rivals(workers, arm_of("spike", *BURST), {1: 700})[1]
    assert list(found.rivals) == ["cpu", "rate", "in_flight"]
    assert found.best_rival.slo_miss_ratio == min(one.slo_miss_ratio for one in found.rivals.values())
    assert found.best_rival.saving == min(one.saving for one in found.rivals.values())
    assert found.rivals["cpu"].slo_miss_ratio <= found.equal_cost_hpa.slo_miss_ratio


def test_the_saving_is_against_the_cost_at_which_the_rival_misses_as_much(workers):
    found = rivals(workers, arm_of("spike", *BURST), {1: 600, 2: 620}, misses=(90, 110))
    ends = sorted(
        (fmean(side.slo_miss_ratio for side in sides), fmean(side.replica_seconds for side in sides))
        for sides in zip(*(one.best_rival.saving_between for one in found.values()), strict=True)
    )
    assert ends[0][0] <= 0.1 < ends[1][0]
    theirs = np.interp(0.1, *zip(*ends, strict=True))
    assert fmean(one.best_rival.saving for one in found.values()) == pytest.approx(1 - 610 / theirs)


def test_the_hpa_itself_saves_nothing_against_its_best_rival(workers):
    arm = arm_of("spike", *BURST)
    found = rivals_of(workers, [(arm, {1: score(run_of(arm, REACTIVE, 1))})])[0][1]
    assert found.rivals["cpu"].saving <= 1e-9


def test_a_mode_that_is_cheaper_than_every_rival_still_has_a_saving(workers):
    best = rivals(workers, arm_of("spike", *BURST), {1: 180}, misses=[1000])[1].best_rival
    assert (best.slo_miss_ratio, best.between, best.saving) == (None, (), 0.5)


@pytest.mark.slow
@pytest.mark.full_search
def test_a_short_down_window_is_found_where_it_halves_the_bill(workers):
    """After a minute's burst the default window holds its pods for five more."""
    stages = "[{duration: 2m, rps: 10}, {duration: 1m, rps: 90}, {duration: 1m, rps: 10}, {duration: 5m, rps: 10}]"
    arm = arm_of("spike", f"load={{start_rps: 10, stages: {stages}}}")
    by_hand = change_scenario(arm.scenario, {"hpa.behavior.scaleDown.stabilizationWindowSeconds": 0})
    own, quick = (score(run_of(one, REACTIVE, 1)) for one in (arm, replace(arm, scenario=by_hand)))
    assert quick.slo_misses <= own.slo_misses
    saving = rivals_of(workers, [(arm, {1: own})])[0][1].rivals["cpu"].saving
    assert saving <= 1 - own.replica_seconds / quick.replica_seconds + 1e-6 < -0.3


@pytest.mark.slow
def test_a_screened_search_reports_only_what_the_simulator_gives(workers):
    stages = "[{duration: 20m, rps: 600}, {duration: 20m, rps: 100}]"
    arm = arm_of("spike", f"load={{start_rps: 100, arrivals: poisson, stages: {stages}}}", "hpa.maxReplicas=80")
    assert is_screened(arm)
    for family in rivals_of(workers, [(arm, {1: score(run_of(arm, REACTIVE, 1))})])[0][1].rivals.values():
        for side in family.between:
            again = score(run_of(replace(arm, scenario=change_scenario(arm.scenario, side.settings)), REACTIVE, 1))
            assert (again.replica_seconds, again.slo_miss_ratio) == (side.replica_seconds, side.slo_miss_ratio)


RATE = (
    "{type: External, external: {metric: {name: requests_per_second}, target: {type: AverageValue, averageValue: 9}}}"
)
CPU = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 95}}}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "own", [(BURST[1], f"hpa.metrics=[{CPU}, {RATE}]"), ("knative={target: 1, min-scale: 2, max-scale: 6}",)]
)
def test_a_policy_that_does_nothing_is_not_credited_with_what_its_autoscaler_does(workers, own):
    arm = replace(arm_of("spike", BURST[0], *own, "policies.static.replicas=1"), mode=mode_named("static"))
    idle = score(run_of(arm, arm.mode, 1))
    assert idle == score(run_of(arm, REACTIVE, 1))
    found = rivals_of(workers, [(arm, {1: idle})])[0][1]
    assert found.rivals["own"].saving <= 1e-9
    assert found.best_rival.slo_miss_ratio <= idle.slo_miss_ratio + 1e-12


def test_a_consumers_rivals_have_a_backlog_no_pod_past_the_partitions_and_settings_that_run():
    arm = arm_of("spike", BURST[0], "queue.partitions=4", "keda={triggers: [{type: kafka, metadata: {}}]}")
    families = list(rival_families(arm))
    assert [family.name for family in families] == ["cpu", "cpu", "rate", "backlog"]
    for family in families:
        point = family.space.origin
        rival = change_scenario(arm.scenario, family.settings(point))
        assert (rival.hpa.max_replicas, family.space.values(family.space.fullest)["hpa.minReplicas"]) == (4, 4)
        searched, typed = family.space.apply(point, family.arm), arm.with_scenario(rival)
        assert score(run_of(typed, REACTIVE, 1)) == score(run_of(searched, REACTIVE, 1))
        assert score(run_of(typed, REACTIVE, 1)).pod_starts > 0


def test_with_a_window_the_saving_is_at_the_same_misses_in_the_worst(workers):
    own = {1: Score(1000, 100, 700, 0, 0.15, 700 / 3600 * 0.031611)}
    (search,) = search_rivals(workers, [(arm_of("spike", *BURST, "slo.window=1m"), own)])
    sides = search.rivals[1].best_rival.saving_between
    fewer, more = sorted(side.worst_window_miss_ratio for side in sides)
    assert fewer <= 0.15 < more
    costs, misses = zip(*((one.cost, one.worst_window_miss_ratio) for one in search.frontier_on(1)), strict=True)
    assert len(costs) > 2
    assert (list(costs), list(misses)) == (sorted(set(costs)), sorted(set(misses), reverse=True))
    assert min(cost for cost, ratio in zip(costs, misses, strict=True) if ratio <= 0.15) <= max(s.cost for s in sides)


POOL = "node_pools=[{name: general, cpu: 2, price: 0.2, boot: 60s}]"


def test_with_pools_every_family_may_keep_headroom_and_says_so():
    arm = replace(arm_of("spike", *BURST, POOL, "headroom=1"), mode=mode_named("rate"))
    _, *families = rival_families(arm)
    for family in families:
        axis = [axis.key for axis in family.space.axes].index("headroom")
        point = moved(family.space.origin, axis, family.space.axes[axis].values.index(3))
        assert (family.settings(point)["headroom"], family.description(point)[-10:]) == (3, "headroom 3")
    assert all("headroom" not in family.space.given for family in rival_families(arm_of("spike", *BURST)))


def test_with_pools_a_rival_has_the_modes_money_and_its_own_pods(workers):
    arm = arm_of("spike", *BURST, POOL)
    own = score(run_of(arm, mode_named("predictive"), 1))
    best = rivals_of(workers, [(arm, {1: own})])[0][1].best_rival
    assert best.cost == pytest.approx(own.node_seconds * 0.2 / 3600, rel=1e-5)
    assert min(side.replica_seconds for side in best.between) <= best.replica_seconds
    assert best.replica_seconds <= max(side.replica_seconds for side in best.between)
    cheaper, dearer = best.between
    assert cheaper == dearer or (
        cheaper.cost < best.cost < dearer.cost and cheaper.slo_miss_ratio > dearer.slo_miss_ratio
    )
    for side in (*best.between, *best.saving_between):
        again = score(run_of(arm.with_scenario(change_scenario(arm.scenario, side.settings)), REACTIVE, 1))
        assert (again.cost, again.node_seconds, again.slo_miss_ratio) == (
            side.cost,
            side.node_seconds,
            side.slo_miss_ratio,
        )


def test_the_unit_of_money_moves_no_saving(workers):
    found = [
        rivals(workers, arm_of("spike", *BURST, f"prices.replica={price}"), {1: 700})[1] for price in ("1.0e-9", 900)
    ]
    assert found[0].best_rival.saving == pytest.approx(found[1].best_rival.saving)
    assert found[0].best_rival.settings == found[1].best_rival.settings
