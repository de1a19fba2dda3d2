"""The effects against their twin in SimPy, request for request, and the kernel's two loops against each other."""

import numpy as np
import pytest

from capsim.records.histogram import LatencyHistogram
from capsim.sim import rules
from capsim.sim.backend import score
from capsim.sim.kernel.records import FIRST_POD
from tests.experiment.arms import run_of
from tests.sim.kernel import test_advance
from tests.sim.kernel.mesh_twin import serve_all
from tests.sim.runs import REACTIVE, open_services, pinned, prepare, requests_of, simulate, steps

pytestmark = pytest.mark.slow

QUICK = {"timeout": "400ms"}
THROTTLED = {"service_time": "20ms", "overhead": "2ms", "cpu_request": "400m", "cpu_limit": "400m", **QUICK}
READINESS = {"readiness": {"periodSeconds": 2, "failureThreshold": 2, "successThreshold": 2}}
LIVENESS = {"liveness": {"periodSeconds": 1, "failureThreshold": 3}, "startup": "3s", "shutdown": "1300ms"}
SLOW = {"service_time": "70ms", "timeout": "20s"}
CALLS = {"service_time": "10ms", "concurrency": 4, "wait_time": "5ms", "timeout": "1s"}
CALLS |= {"calls": [{"service": "api"}, {"service": "db", "count": 0.4}]}


def called(pods, client=None, **workload):
    return {"workload": {"distribution": "exponential", **workload}, "client": client or {}, "hpa": pinned(pods)}


TIERS = {
    "api": called(
        2, {"retries": 1}, service_time="8ms", concurrency=3, timeout="300ms", calls=[{"service": "db", "count": 2}]
    ),
    "db": called(1, {"retries": 2}, service_time="6ms", distribution="lognormal", queue_limit=3, timeout="100ms"),
}
CASES = {
    "retries": {"workload": QUICK, "client": {"retries": 2}},
    "retries, dropped when abandoned": {"workload": {**QUICK, "abandoned": "drop"}, "client": {"retries": 2}},
    "retries, throttled": {"workload": THROTTLED, "client": {"retries": 1}},
    "a budget": {"workload": QUICK, "client": {"retries": 3, "budget": 0.3, "backoff": "80ms"}},
    "refusals retried": {"workload": {"queue_limit": 1}, "client": {"retries": 6, "backoff": "40ms"}},
    "refusals not retried": {
        "workload": {**QUICK, "queue_limit": 8},
        "client": {"retries": 2, "retry_on": ["timeout"]},
    },
    "a timeout over all": {
        "workload": {**QUICK, "abandoned": "drop"},
        "client": {"retries": 3, "timeout": "1s", "backoff": "300ms"},
        "cluster": {"network_latency": "7ms"},
    },
    "connections with an age": {"workload": {"routing": "sticky", "connections": 5, "connection_age": "3s"}},
    "readiness": {"workload": SLOW | READINESS},
    "readiness, three workers": {"workload": SLOW | READINESS | {"concurrency": 3, "wait_time": "150ms"}},
    "readiness, a short queue": {"workload": SLOW | READINESS | {"queue_limit": 3}},
    "liveness and warm-up": {"workload": SLOW | LIVENESS | {"warmup": {"factor": 2, "time": "4s"}}},
    "both probes, and retries": {"workload": SLOW | READINESS | LIVENESS, "client": {"retries": 2}},
    "three tiers": {"workload": CALLS, "services": TIERS, "client": {"retries": 1}},
    "three tiers, far apart": {"workload": CALLS, "services": TIERS, "cluster": {"network_latency": "3ms"}},
    "killed in a call": {
        "workload": CALLS | LIVENESS | {"concurrency": 2, "timeout": "20s", "calls": [{"service": "db"}]},
        "services": {"db": called(1, service_time="30ms")},
    },
    "partitions": {"workload": {"concurrency": 2, "wait_time": "50ms"}, "queue": {"partitions": 4}},
}
for routing in ("round-robin", "least-request", "sticky"):
    for name in ("retries", "readiness", "both probes, and retries"):
        CASES[f"{name}, {routing}"] = CASES[name] | {"workload": CASES[name]["workload"] | {"routing": routing}}


def plan_of(sections, **more):
    load = steps((20, 5), (90, 10), (25, 35), arrivals="poisson", warmup="0s")
    workload = {"distribution": "exponential", "connections": 20, **sections.get("workload", {})}
    return prepare(load, **{"hpa": pinned(3), **sections, "workload": workload, **more})


def phases(world):
    world.advance(0)
    pods = world.pods[FIRST_POD:]
    return [(pod["period_end"], (pod["readiness"]["due"], pod["liveness"]["due"])) for pod in pods if pod["number"]]


@pytest.mark.parametrize("name", CASES)
def test_simpy_gives_the_same_latencies_and_attempts_in_each_twentieth_of_a_second(name):
    plan = plan_of(CASES[name], cluster={"endpoint_delay": "400ms", **CASES[name].get("cluster", {})})
    worlds, edges = open_services(plan), np.arange(1601) / 20
    twins = serve_all(plan.scenario.all_services, [phases(world) for world in worlds], requests_of(plan), edges[-1])

    found = [[] for _ in worlds]
    for end in edges[1:]:
        worlds[0].advance(end)
        for rows, world in zip(found, worlds, strict=True):
            row = world.close_row()
            rows.append((row.requests, row.failures, row.requests + row.retries))

    for rows, world, twin in zip(found, worlds, twins, strict=True):
        ends, latencies, attempts = zip(*twin.ended, strict=True)
        weights = (None, [int(latency is None) for latency in latencies], attempts)
        np.testing.assert_array_equal(rows, np.transpose([np.histogram(ends, edges, weights=w)[0] for w in weights]))
        expected = LatencyHistogram(0)
        expected.add([latency for latency in latencies if latency is not None])
        np.testing.assert_array_equal(world.latencies().counts, expected.counts)
        assert world.restarts() == twin.restarts
    assert len(twins[0].ended) == len(requests_of(plan)[0])
    assert any(retried > requests for requests, _, retried in found[0]) == ("client" in CASES[name])
    assert (twins[0].restarts > 0) == ("liveness" in CASES[name]["workload"])


BOTH_APPLY = {case.id: {"workload": case.values[0]} for case in test_advance.CASES}
BOTH_APPLY |= {name: one for name, one in CASES.items() if not one.keys() & {"client", "services", "queue"}}
BOTH_APPLY |= {
    "a queue": {"queue": {}, "workload": {"warmup": {}}},
    "abandoned requests served": {"workload": QUICK | {"abandoned": "serve"}},
    "killed with a backlog": {"workload": SLOW | {"shutdown": "0s", "grace_period": "1s"}},
}


def scaling(sections):
    hpa = {"minReplicas": 1, "maxReplicas": 9, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}
    load = steps((20, 40), (90, 70), (5, 60), (60, 40), arrivals="poisson")
    workload = {"distribution": "exponential", "connections": 20, **sections.get("workload", {})}
    return prepare(load, **{**sections, "hpa": hpa, "workload": workload})


@pytest.mark.parametrize("name", BOTH_APPLY)
def test_both_loops_give_the_same_rows_under_an_autoscaler(name, monkeypatch):
    plan = scaling(BOTH_APPLY[name])
    fast = simulate(plan)
    monkeypatch.setattr(rules, "needs_one_order", lambda _: True)
    in_order = simulate(plan)

    for row, other in zip(fast.rows, in_order.rows, strict=True):
        assert other == tuple(pytest.approx(cell) if isinstance(cell, float) else cell for cell in row)
    np.testing.assert_array_equal(in_order.outcome.latencies.counts, fast.outcome.latencies.counts)
    assert len(fast.outcome.pods) > 2


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("work", ["exponential", "fixed"])
def test_where_the_kernel_stops_changes_nothing(name, work):
    plan = scaling(CASES[name] | {"workload": CASES[name]["workload"] | {"distribution": work}})
    observed, unobserved = simulate(plan), score(run_of(plan, REACTIVE, 1))
    assert (unobserved.requests, unobserved.slo_misses) == (observed.total("requests"), observed.total("slo_misses"))
    assert unobserved.requests == (requests_of(plan)[0] >= plan.scenario.cluster.network_latency).sum()
    assert unobserved.replica_seconds == pytest.approx(observed.total("replica_seconds"), abs=0.05)
