from statistics import fmean

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.sim.backend import score
from tests.experiment.equal_cost.bursts import BURST, SEEDS, equal_cost_hpa
from tests.experiment.plans import plan_of, run_of


def plain(floor, target, *overrides):
    return plan_of("spike", *overrides, f"hpa.minReplicas={floor}", f"hpa.targetCPUUtilizationPercentage={target}")


def test_each_seed_gets_the_same_blend_of_its_own_two_runs(workers):
    found = equal_cost_hpa(workers, plan_of("spike", *BURST), {1: 640, 2: 660})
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
    plan = plan_of("spike", *BURST)
    cost = round(score(run_of(plan, mode_named("predictive"), 1)).replica_seconds, 3)
    assert equal_cost_hpa(workers, plan, {1: cost})[1].replica_seconds == cost


def test_the_frontier_runs_from_a_fixed_minimum_to_a_fixed_maximum(workers):
    plan, duration = plan_of("spike", *BURST), 180
    assert equal_cost_hpa(workers, plan, {1: 2 * duration - 1}) is None
    assert equal_cost_hpa(workers, plan, {1: 6 * duration + 1}) is None
    for pods in (2, 6):
        fixed = score(run_of(plain(pods, 60, *BURST, f"hpa.maxReplicas={pods}"), REACTIVE, 1))
        assert equal_cost_hpa(workers, plan, {1: pods * duration})[1].slo_miss_ratio <= fixed.slo_miss_ratio
