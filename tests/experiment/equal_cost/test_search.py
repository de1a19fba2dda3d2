from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
import pytest

from capsim.control.registry import REACTIVE
from capsim.experiment.equal_cost import equal_cost_hpas
from capsim.experiment.workers import open_workers
from capsim.records.summary import Score
from capsim.scenario.changes import change_scenario
from tests.experiment.equal_cost.bursts import BURST, SEEDS, equal_cost_hpa
from tests.experiment.plans import plan_of, run_of


def test_no_setting_of_an_exhaustive_grid_is_better(workers):
    points, burst = set(), plan_of("spike", *BURST)
    for floor, target in [*product(range(2, 6), range(1, 101)), (6, 60)]:
        settings = {"hpa.minReplicas": floor, "hpa.targetCPUUtilizationPercentage": target}
        plan = replace(burst, scenario=change_scenario(burst.scenario, settings))
        scores = workers.score([run_of(plan, REACTIVE, seed) for seed in SEEDS])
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
        hpa = equal_cost_hpa(workers, plan_of("spike", *BURST, "slo.p95=10ms"), {1: 700, 2: 700})[1]
    assert (hpa.slo_miss_ratio, hpa.min_replicas) == (1, 2)
    assert workers.runs < 30


class Valley:
    """Stands in for the simulator, with a known best floor among a thousand."""

    runs = 0

    def score(self, trials):
        self.runs += len(trials)
        hpas = [trial.plan.scenario.hpa for trial in trials]
        return [self.at(hpa.min_replicas, hpa.metrics[0].target.average_utilization) for hpa in hpas]

    @staticmethod
    def at(floor, target):
        spare = 101 - target
        misses = 1e9 / (1 + min(floor, 137) + min(spare, 40))
        return Score(10**9, round(misses), 540 * (floor + spare / 200))


def test_a_wide_range_of_floors_is_searched_coarsely_and_then_to_the_pod():
    valley, plan = Valley(), plan_of("spike", "hpa.maxReplicas=1000")
    found = equal_cost_hpa(valley, plan, {1: valley.at(137, 61).replica_seconds})[1]
    assert (found.min_replicas, found.target) == (137, 61)
    assert valley.runs < 1000
