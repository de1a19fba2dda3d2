from dataclasses import replace

import pytest

from capsim.control.registry import REACTIVE, mode_named
from capsim.experiment.recording import run_arms, summarise
from capsim.sim.backend import SimBackend
from tests.experiment.arms import arm_of, run_of


def test_a_fixed_number_of_pods_on_the_spike():
    summary, _ = summarise(
        run_of(arm_of("spike", "workload.routing=round-robin", "hpa.minReplicas=4", "hpa.maxReplicas=4"), REACTIVE, 1)
    )
    # Demand is 1, 6 and 1 for three minutes each.
    assert (summary.accuracy_under, summary.accuracy_over) == pytest.approx((2 / 3, 2), abs=1e-5)
    assert (summary.timeshare_under, summary.jitter_per_min) == pytest.approx((1 / 3, -10 / 9), abs=1e-5)
    assert (summary.jumps, summary.jumps_reached, summary.time_to_capacity_s) == (1, 0, None)


def test_the_hpa_alone_notices_when_it_first_scales_whatever_the_predictor_saw(tmp_path):
    ((_, record),) = run_arms(SimBackend(), [replace(arm_of(), mode=REACTIVE)], [1], tmp_path)
    summary = record.summary
    assert (summary, []) == summarise(run_of(arm_of(), REACTIVE, 1))
    assert summary.noticing_s == pytest.approx(record.pods[2].created - 180, abs=1e-3)
    assert summary.starting_s == 10
    assert summary.time_to_capacity_s == pytest.approx(summary.noticing_s + summary.deciding_s + summary.starting_s)
    assert summarise(run_of(arm_of(), mode_named("predictive"), 1))[0].noticing_s < summary.noticing_s


def test_without_a_known_demand_only_the_time_out_of_slo_is_measured():
    summary, _ = summarise(run_of(arm_of("spike", "load.duration=20s", "slo={p95: 40ms}"), REACTIVE, 1))
    assert (summary.time_out_of_slo_s, summary.jumps, summary.accuracy_under) == (20, None, None)
