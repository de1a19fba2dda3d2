"""The whole kernel against its twin in SimPy, request for request."""

import math

import numpy as np
import pytest

from capsim.records.histogram import LatencyHistogram
from capsim.sim.kernel.records import FIRST_POD
from tests.sim.kernel.twin import serve_all
from tests.sim.runs import open_service, pinned, prepare, requests_of, steps

PODS = 3
QUEUES = {
    "one worker": {},
    "timeouts": {"service_time": "90ms", "timeout": "700ms"},
    "full queues": {"service_time": "70ms", "queue_limit": 2},
    "no queue": {"queue_limit": 0},
    "workers that wait": {"concurrency": 3, "wait_time": "110ms", "cpu_limit": None, "timeout": "400ms"},
}
QUOTAS = {
    "overhead, unthrottled": {"overhead": "8ms", "wait_time": "5ms", "cpu_limit": 2, "queue_limit": 4},
    "a quarter of a core": {"service_time": "10ms", "overhead": "1ms", "cpu_request": "250m", "cpu_limit": "250m"},
    "throttled and overloaded": {"overhead": "3ms", "cpu_request": "400m", "cpu_limit": "400m", "timeout": "900ms"},
    "four workers on 1.5 cores": {"service_time": "80ms", "concurrency": 4, "cpu_limit": 1.5, "queue_limit": 5},
    "idle CPU and waits": {"service_time": "30ms", "concurrency": 4, "wait_time": "60ms", "idle_cpu": "400m"},
}
OWN_QUEUES = ("random", "round-robin", "least-request", "sticky")
CASES = [
    pytest.param({**change, "routing": routing}, id=f"{routing}, {name}")
    for changes, routings in ((QUEUES, (*OWN_QUEUES, "shared-queue")), (QUOTAS, OWN_QUEUES))
    for name, change in changes.items()
    for routing in routings
]


def histogram(latencies, timeout):
    counted = LatencyHistogram(timeout)
    counted.add([latency for latency in latencies if latency is not None], failures=latencies.count(None))
    return counted


@pytest.mark.parametrize("workload", CASES)
@pytest.mark.slow
def test_simpy_gives_the_same_latencies_in_the_same_rows(workload):
    load = steps((20, 5), (70, 6), (30, 9), arrivals="poisson", warmup="0s")
    plan = prepare(load, workload={"distribution": "exponential", "connections": 20, **workload}, hpa=pinned(PODS))
    world, _ = open_service(plan, PODS)
    period_ends = world.pods["period_end"][FIRST_POD : FIRST_POD + PODS].tolist()
    served, timeout = serve_all(plan.scenario, requests_of(plan), period_ends), plan.scenario.workload.timeout

    for start in range(0, 30, 5):
        world.advance(start + 5)
        row = world.close_row()
        latencies = [latency for ended, latency in served if start < ended <= start + 5]
        slow = sum(latency > 0.25 for latency in latencies if latency is not None)
        assert (row.requests, row.failures, row.slow) == (len(latencies), latencies.count(None), slow)
        if latencies:
            ranked = sorted(timeout if latency is None else latency for latency in latencies)
            exact = [1000 * ranked[math.ceil(percent * len(ranked) / 100) - 1] for percent in (50, 95, 99)]
            assert [row.p50_ms, row.p95_ms, row.p99_ms] == pytest.approx(exact, rel=0.004)

    expected = histogram([latency for _, latency in served], timeout)
    assert world.latencies().total == len(served) > 700
    np.testing.assert_array_equal(world.latencies().counts, expected.counts)
