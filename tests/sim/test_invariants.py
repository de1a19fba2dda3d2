"""What must hold in every run, over generated scenarios."""

import math
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.kube.workload import Distribution, Routing
from tests.sim.runs import prepare, requests_of, simulate, steps, with_floor


def one_of(**choices):
    return st.fixed_dictionaries({key: st.sampled_from(values) for key, values in choices.items()})


LEVELS = st.lists(st.tuples(st.sampled_from([0, 3, 40, 400]), st.integers(1, 90)), max_size=4)
LOADS = one_of(arrivals=["even", "poisson"], warmup=["0s", "7s", "60s"])
WORKLOADS = one_of(
    service_time=["2ms", "50ms", "4s"],
    distribution=get_args(Distribution),
    overhead=["0s", "1ms"],
    wait_time=["0s", "30ms"],
    concurrency=[1, 4],
    queue_limit=[0, 3, 1000],
    idle_cpu=[0, "50m"],
    cpu_request=["200m"],
    cpu_limit=["200m", 1, 2.5, None],
    startup=["0s", "10s", "70s"],
    startup_cpu=["0s", "1s"],
    shutdown=["0s", "2s", "45s"],
    timeout=["300ms", "5s", "2m"],
    connections=[1, 30],
)
CLUSTERS = one_of(
    hpa_period=["2s", "15s"],
    hpa_downscale_stabilization=["0s", "5m"],
    hpa_immediate_reconcile=[False, True],
    endpoint_delay=["0s", "500ms", "8s"],
    network_latency=["0s", "20ms"],
)


@pytest.mark.parametrize("routing", get_args(Routing))
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(LEVELS, LOADS, WORKLOADS, CLUSTERS, st.lists(st.integers(0, 12), min_size=1, max_size=6), st.integers(0, 1000))
@pytest.mark.slow
def test_every_request_and_pod_is_counted_once(routing, levels, load, workload, cluster, floors, seed):
    plan = prepare(
        steps((10, 20), *levels, **load),
        workload={**workload, "routing": routing},
        cluster=cluster,
        hpa={"minReplicas": 2, "maxReplicas": 9},
        scaler={"down_delay": "0s"},
    )
    run = with_floor(plan, lambda time: floors[int(time // 13) % len(floors)], seed)
    latencies, end = run.outcome.latencies, plan.curve.duration

    arrived, _, _ = requests_of(plan, seed)
    sent = int((arrived > plan.scenario.cluster.network_latency - 1e-7).sum())
    assert run.total("requests") == latencies.total == sent
    assert run.total("errors") == latencies.failures
    assert run.total("replica_seconds") == pytest.approx(sum(pod.seconds_alive(0, end) for pod in run.outcome.pods))
    for row in run.rows:
        assert 0 <= row.errors <= row.slo_misses <= row.requests
        assert 2 <= row.floor_replicas <= 9
        assert 2 <= row.desired_replicas <= 9
        assert 0 <= row.ready_replicas <= row.desired_replicas
        assert all(math.isfinite(value) and value >= 0 for value in row if not isinstance(value, str | None))
        if row.requests:
            assert 0 < row.p50_ms <= row.p95_ms <= row.p99_ms <= 1000 * plan.scenario.workload.timeout
    for pod in run.outcome.pods:
        times = [time for time in pod[1:] if time is not None]
        assert times == sorted(times)


def test_a_backlog_of_many_blocks_loses_nothing():
    workload = {"service_time": "1ms", "queue_limit": 1_000_000, "timeout": "10m"}
    run = simulate(prepare(steps((20_000, 20), warmup="0s"), workload=workload, hpa={"maxReplicas": 1}))
    assert (run.total("requests"), run.total("errors")) == (399_999, 0)
    # Request n arrives at n × 50 µs and leaves at n × 1 ms.
    assert run.outcome.latencies.quantile(0.5) == pytest.approx(200_000 * (0.001 - 0.00005), rel=0.004)
