"""Each way of finding the p95, against a closed form or an independent simulator."""

import math
from fractions import Fraction
from itertools import product

import ciw
import numpy as np
import pytest

from capsim.experiment.sizing.demand import Demand, model_for, overloaded_share


def demand(erlangs, **kind):
    """With a service time of 1 s."""
    return Demand(rps=erlangs, service_time=1, slo=1000, **kind)


def p95(erlangs, pods, **kind):
    return model_for(demand(erlangs, **kind)).p95(pods)


@pytest.mark.parametrize("load", [1e-4, 0.3, 0.75, 0.9, 0.99])
def test_random_routing_of_exponential_work_is_mm1(load):
    assert p95(8 * load, 8, distribution="exponential") == pytest.approx(math.log(20) / (1 - load), rel=1e-3)


@pytest.mark.parametrize("load", [0.1, 0.5, 0.75])
def test_random_routing_of_fixed_work_follows_erlangs_md1_formula(load):
    wait = p95(8 * load, 8) - 1
    terms = (
        math.exp(-load * (k - wait)) * (load * (k - wait)) ** k / math.factorial(k) for k in range(math.floor(wait) + 1)
    )
    assert (1 - load) * math.fsum(terms) == pytest.approx(0.95, abs=2e-4)


@pytest.mark.parametrize(
    ("routing", "arrivals", "transform"),
    [
        ("round-robin", "poisson", lambda s: (6 / (6 + s)) ** 8),
        ("round-robin", "even", lambda s: math.exp(-s * 8 / 6)),
        ("random", "even", lambda s: 1 / (8 * math.exp(s / 6) - 7)),
    ],
)
def test_exponential_work_follows_the_gm1_formula(routing, arrivals, transform):
    """Latency is exponential with rate 1 − x, where x solves x = A*(1 − x) for the gaps' Laplace transform A*."""
    root = 0.0
    for _ in range(1000):
        root = transform(1 - root)
    found = p95(6, 8, routing=routing, arrivals=arrivals, distribution="exponential")
    assert found == pytest.approx(math.log(20) / (1 - root), rel=1e-3)


def test_evenly_spread_fixed_work_never_waits():
    assert p95(7.9, 8, routing="round-robin", arrivals="even") == 1


@pytest.mark.slow
def test_lognormal_work_agrees_with_ciw():
    variance = math.log(1 + 0.5**2)
    ciw.seed(1)
    work = ciw.dists.Lognormal(-variance / 2, math.sqrt(variance))
    network = ciw.create_network([ciw.dists.Exponential(0.3)], number_of_servers=[1], service_distributions=[work])
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_customers(20_000)
    latencies = [record.waiting_time + record.service_time for record in simulation.get_all_records()]
    assert p95(3, 10, distribution="lognormal", variation=0.5) == pytest.approx(np.quantile(latencies, 0.95), rel=0.03)


def test_a_shared_queue_has_the_mmc_distribution():
    """Two servers at 1 erlang make a third of requests wait, at the very rate at which they are served."""
    time = p95(1, 2, routing="shared-queue", distribution="exponential")
    assert math.exp(-time) * (1 + time / 3) == pytest.approx(0.05)


@pytest.mark.parametrize("erlangs", [1e-6, 0.05, 0.7])
def test_on_one_pod_the_simulated_p95_is_mm1(erlangs):
    simulated = p95(erlangs, 1, routing="least-request", distribution="exponential")
    assert simulated == pytest.approx(math.log(20) / (1 - erlangs), rel=0.025)


def test_one_sticky_pod_is_mm1():
    assert p95(0.5, 1, routing="sticky", distribution="exponential") == pytest.approx(2 * math.log(20), rel=0.02)


def test_the_overloaded_share_is_that_of_all_placements():
    """Each of 6 connections is 0.4 of a pod's capacity, so 3 on one pod are too many."""
    placements = list(product(range(4), repeat=6))
    exact = Fraction(sum(pods.count(pods[0]) >= 3 for pods in placements), len(placements))
    assert overloaded_share(demand(2.4, routing="sticky", connections=6), 4) == pytest.approx(float(exact))
