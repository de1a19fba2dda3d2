import math

import numpy as np
import pytest

from capsim.experiment.capacity import pods_demanded
from capsim.inputs.layers import load_scenario


def demand(rates, *overrides):
    return pods_demanded(load_scenario("spike", overrides), np.array(rates, dtype=float))


@pytest.mark.slow
def test_demand_is_that_of_separate_mm1_queues():
    # An M/M/1's latency is exponential with rate μ − λ, so a p95 of 250 ms allows λ = 20 − ln 20 / 0.25 a pod.
    rates = np.array([4, 20, 44, 400, 40_000])
    pods = demand(rates, "workload.distribution=exponential", "load.arrivals=poisson")
    assert pods == pytest.approx(np.ceil(rates / (20 - math.log(20) / 0.25)), rel=0.03)


def test_with_nothing_random_demand_is_the_offered_work():
    assert demand([0, 20, 21, 120], "workload.routing=round-robin").tolist() == [1, 1, 2, 6]


def test_demand_is_unknown_where_no_number_of_pods_is_enough():
    assert demand([10], "slo={p95: 40ms}") is None
    assert demand([120], "workload.routing=sticky", "workload.connections=2") is None
