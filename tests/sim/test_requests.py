"""The requests of a run, and what a seed fixes."""

from dataclasses import replace

import numpy as np
import pytest

from capsim.control.registry import mode_named
from capsim.experiment.recording import run_arms
from capsim.sim.backend import SimBackend
from tests.sim.runs import prepare, requests_of, simulate, steady, steps

SPIKE = steps((10, 60), (150, 120), (10, 60), arrivals="poisson")


def test_even_arrivals_come_when_the_integral_of_the_rate_reaches_each_whole_number():
    ramp = {"start_rps": 0, "stages": [{"duration": "10s", "rps": 20}], "warmup": "0s"}
    arrived, _, _ = requests_of(prepare(ramp))
    assert arrived == pytest.approx(np.sqrt(np.arange(1, 100)))


def test_fractions_of_a_request_carry_over_a_silence():
    arrived, _, _ = requests_of(prepare(steps((0.5, 3), (0, 10), (1, 2), warmup="0s")))
    assert arrived == pytest.approx([2, 13.5, 14.5])


def test_poisson_counts_have_the_mean_and_variance_of_the_rate():
    arrived, _, _ = requests_of(prepare(steps((5, 4000), (50, 4000), arrivals="poisson", warmup="0s")))
    for rate, counts in zip((5, 50), np.bincount(arrived.astype(int)).reshape(2, 4000), strict=True):
        assert counts.mean() == pytest.approx(rate, abs=4 * np.sqrt(rate / 4000))
        assert counts.var() == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("distribution", ["fixed", "exponential", "lognormal"])
def test_the_size_of_a_block_changes_no_request(distribution):
    plan = prepare(SPIKE, workload={"distribution": distribution})
    np.testing.assert_array_equal(requests_of(plan, block=64), requests_of(plan, block=50_000))


def test_the_warm_up_is_left_out():
    assert simulate(prepare(steady(10, 30, warmup="60s"))).total("requests") == 300


def test_a_seed_gives_the_same_bytes_and_another_seed_does_not(tmp_path):
    plan = prepare(SPIKE, workload={"distribution": "lognormal"})
    results = run_arms(SimBackend(), [replace(plan, mode=mode_named("predictive"))], [7, 8, 7], tmp_path)
    first, other, again = (result.csv.read_bytes() for result in results)
    assert first == again != other


def test_all_modes_of_a_seed_get_the_same_requests():
    # With a worker for everyone, a latency is its request's work, whichever pod serves it.
    workload = {"distribution": "exponential", "concurrency": 1000, "cpu_limit": None}
    plan = prepare(SPIKE, workload=workload)
    reactive, predictive = (simulate(plan, mode) for mode in ("reactive", "predictive"))
    assert reactive.total("replica_seconds") != predictive.total("replica_seconds")
    assert [row.requests for row in reactive.rows] == [row.requests for row in predictive.rows]
    np.testing.assert_array_equal(reactive.outcome.latencies.counts, predictive.outcome.latencies.counts)
