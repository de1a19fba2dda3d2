"""Whole runs against the closed forms of queueing theory, within the sampling error that their own seeds show."""

import math
import statistics

import pytest

from capsim.records.histogram import MIDPOINTS
from tests.sim.runs import pinned, prepare, simulate, steady

WORK = 0.005
HALF_A_BUCKET = 0.004


def replicate(load, pods=1, slo=0.02, **workload):
    """Twelve runs with each pod `load` busy, of about as many requests however many workers share them."""
    workers = pods * workload.get("concurrency", 1)
    traffic = steady(load * pods / WORK, 900 // workers, arrivals="poisson", warmup="2s")
    workload = {"service_time": f"{WORK}s", "distribution": "exponential", **workload}
    plan = prepare(traffic, workload=workload, hpa=pinned(pods), slo={"p95": f"{slo}s"})
    return [simulate(plan, seed=seed) for seed in range(12)]


def assert_estimates(expected, samples, rounding=0.0):
    error = 4 * statistics.stdev(samples) / math.sqrt(len(samples))
    assert error < 0.06 * expected, "too noisy to show anything"
    assert statistics.mean(samples) == pytest.approx(expected, abs=error + rounding * expected)


def assert_mean_latency(expected, runs):
    means = [float(run.outcome.latencies.counts @ MIDPOINTS) / run.total("requests") for run in runs]
    assert_estimates(expected, means, HALF_A_BUCKET)


def assert_share(expected, column, runs):
    assert_estimates(expected, [run.total(column) / run.total("requests") for run in runs])


def erlang_c(servers, erlangs):
    all_busy = erlangs**servers / math.factorial(servers) / (1 - erlangs / servers)
    return all_busy / (all_busy + sum(erlangs**busy / math.factorial(busy) for busy in range(servers)))


@pytest.mark.parametrize("pods", [1, 5], ids=["one pod", "a random one of five"])
def test_mm1(pods):
    runs, mean = replicate(0.7, pods), WORK / (1 - 0.7)
    assert_mean_latency(mean, runs)
    assert_share(math.exp(-0.02 / mean), "slo_misses", runs)
    for share in (0.5, 0.95, 0.99):
        quantiles = [run.outcome.latencies.quantile(share) for run in runs]
        assert_estimates(-mean * math.log(1 - share), quantiles, HALF_A_BUCKET)


def test_md1():
    runs = replicate(0.8, distribution="fixed", slo=3.5 * WORK)
    assert_mean_latency(WORK * (1 + 0.8 / (2 * (1 - 0.8))), runs)
    # Erlang's distribution of the wait, at 2.5 service times.
    within = (1 - 0.8) * sum((0.8 * (k - 2.5)) ** k / math.factorial(k) * math.exp(-0.8 * (k - 2.5)) for k in range(3))
    assert_share(1 - within, "slo_misses", runs)


def test_lognormal_work_follows_pollaczek_khinchine():
    runs = replicate(0.6, distribution="lognormal", variation=1.5)
    assert_mean_latency(WORK * (1 + 0.6 * (1 + 1.5**2) / (2 * (1 - 0.6))), runs)


@pytest.mark.parametrize(
    ("pods", "workload"),
    [
        pytest.param(6, {"routing": "shared-queue"}, id="six pods on one queue"),
        pytest.param(1, {"concurrency": 6, "cpu_limit": 6}, id="six workers in one pod"),
        pytest.param(2, {"routing": "shared-queue", "concurrency": 3, "cpu_limit": None}, id="two pods of three"),
    ],
)
@pytest.mark.slow
def test_mmc(pods, workload):
    waiting = erlang_c(6, 4.8)
    assert_mean_latency(WORK * (1 + waiting / (6 - 4.8)), replicate(4.8 / pods, pods, **workload))


def test_a_full_queue_refuses_as_mm1k_does():
    assert_share((1 - 0.9) * 0.9**4 / (1 - 0.9**5), "errors", replicate(0.9, queue_limit=3))


def test_round_robin_over_two_pods_is_e2m1():
    # The root of s = (2ρ / (2ρ + 1 − s))² below 1.
    sigma = (4 * 0.7 + 1 - math.sqrt(8 * 0.7 + 1)) / 2
    assert_mean_latency(WORK / (1 - sigma), replicate(0.7, pods=2, routing="round-robin"))


def test_least_request_follows_the_power_of_two_choices():
    # Mitzenmacher's limit for many pods, which 200 exceed by under 1 %.
    runs = replicate(0.7, pods=200, routing="least-request")
    means = [float(run.outcome.latencies.counts @ MIDPOINTS) / run.total("requests") for run in runs]
    assert_estimates(WORK * sum(0.7 ** (2**depth - 2) for depth in range(1, 10)), means, rounding=0.01)
