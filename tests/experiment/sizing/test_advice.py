import math

import pytest

from benchmarks.sizing import simulated_p95
from capsim.errors import InputError
from capsim.experiment.sizing.advice import advise
from capsim.experiment.sizing.demand import Demand, overloaded_share


def demand(**changes):
    return Demand(**{"rps": 120, "service_time": 0.05, "slo": 0.25} | changes)


@pytest.mark.parametrize(
    ("routing", "distribution", "arrivals"),
    [  # each model with each law of gaps; benchmarks/sizing.py has every combination
        ("random", "fixed", "poisson"),
        ("random", "lognormal", "even"),
        ("round-robin", "lognormal", "poisson"),
        ("round-robin", "exponential", "even"),
        ("shared-queue", "fixed", "poisson"),
        ("shared-queue", "exponential", "poisson"),
        ("shared-queue", "lognormal", "even"),
        ("least-request", "fixed", "poisson"),
        ("sticky", "fixed", "poisson"),
    ],
)
@pytest.mark.slow
def test_the_p95_agrees_with_the_simulator(routing, distribution, arrivals):
    asked = demand(routing=routing, distribution=distribution, arrivals=arrivals, slo=0.3 if routing != "sticky" else 1)
    sizing = advise(asked).routed
    assert sizing.p95 <= asked.slo
    assert sizing.p95 == pytest.approx(simulated_p95(asked, sizing.replicas, 200_000, placements=100), rel=0.05)


@pytest.mark.parametrize("rps", [0.001, 7, 120, pytest.param(5_000_000, marks=pytest.mark.slow)])
def test_the_count_is_the_least_that_mm1_allows(rps):
    most_load = 1 - 0.05 * math.log(20) / 0.25
    sizing = advise(demand(rps=rps, distribution="exponential")).routed
    assert sizing.replicas == pytest.approx(math.ceil(rps * 0.05 / most_load), rel=1e-3)
    assert sizing.set_by == "slo"


@pytest.mark.slow
def test_an_slo_equal_to_fixed_work_lets_only_5_percent_wait():
    assert advise(demand(rps=110, slo=0.05)).routed.replicas in (110, 111)  # a pod is busy 5.5 / 110 = 5 % of the time
    assert advise(demand(rps=10, slo=0.05, routing="least-request")).routed.p95 == 0.05


def test_the_ceiling_binds_both_columns_and_can_be_raised():
    held, raised = (advise(demand(routing="round-robin", max_utilization=share)) for share in (0.75, 0.9))
    assert [(one.replicas, one.set_by) for one in (held.routed, held.textbook)] == [(8, "utilization")] * 2
    assert (raised.routed.replicas, raised.textbook.replicas, raised.routed.cpu_target) == (7, 7, 85)


def test_sticky_routing_leaves_at_most_1_percent_on_overloaded_pods():
    asked = demand(routing="sticky", connections=20, slo=10)
    sizing = advise(asked).routed
    assert sizing.set_by == "overload"
    assert overloaded_share(asked, sizing.replicas) <= 0.01 < overloaded_share(asked, sizing.replicas - 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slo": 0.04}, "the best possible is 50 ms"),
        ({"slo": 0.149, "distribution": "exponential"}, "the best possible is 149.8 ms"),
        ({"slo": 0.1, "distribution": "lognormal", "routing": "least-request"}, "the best possible is 139.1 ms"),
        ({"routing": "sticky", "connections": 5}, "each of the 5 connections carries more than one pod"),
        ({"routing": "sticky", "connections": 7, "slo": 0.06}, "with a pod for each of the 7 connections"),
        ({"rps": 1e9}, "50,000,000 cores busy"),
        ({"rps": 1e7, "distribution": "exponential"}, "more than 1,000,000 pods"),
        ({"rps": 1e6, "routing": "least-request"}, "more than 10,000 pods"),
    ],
)
def test_what_cannot_be_sized_is_refused_with_the_reason(changes, message):
    with pytest.raises(InputError, match=message):
        advise(demand(**changes))
