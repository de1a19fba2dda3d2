"""What only watches changes nothing, to the last bit."""

from typing import get_args

import numpy as np
import pytest

from capsim.kube.workload import Routing
from capsim.scenario.arms import Run
from capsim.sim.backend import ScalingSimulation
from tests.sim.runs import looking, open_service, prepare, steps

# Round numbers, even arrivals and fixed work make exact ties, which are where a stop would show first.
WORKLOADS = {
    "service_time": ["25ms", "50ms", "62.5ms", "500ms"],
    "distribution": ["fixed", "exponential"],
    "overhead": ["0s", "1ms"],
    "wait_time": ["0s", "0s", "25ms"],
    "concurrency": [1, 1, 4],
    "queue_limit": [0, 3, 1000],
    "cpu_request": ["500m"],
    "cpu_limit": ["500m", 1, 2.5, None],
    "startup": ["0s", "10s"],
    "shutdown": ["0s", "2s", "45s"],
    "timeout": ["300ms", "5s", "2m"],
    "connections": [5, 30],
}
CLUSTERS = {"hpa_period": ["2s", "15s"], "endpoint_delay": ["0s", "500ms", "8s"], "hpa_rate_window": ["30s", "60s"]}
RATE = {"metric": {"name": "http_requests_per_second"}, "target": {"type": "AverageValue", "averageValue": "10"}}
METRICS = {
    "cpu": {},
    "pod rate": {"metrics": [{"type": "Pods", "pods": RATE}]},
    "total rate": {"metrics": [{"type": "External", "external": RATE}]},
}
NODES = {
    "nodes": [{"name": "worker", "count": 3, "cpu": 1.5}],
    "maintenance": [{"node": "worker-1", "start": "1m", "duration": "1m"}],
}
ROUTINGS = get_args(Routing)


def drawn(choices, random):
    return {key: values[random.integers(len(values))] for key, values in choices.items()}


def restless(routing, seed, metric="cpu", nodes=False, **cluster):
    """A load that makes pods come and go, so that their slots are reused."""
    random = np.random.default_rng([seed, ROUTINGS.index(routing)])
    levels = [(rate, int(random.integers(35, 70))) for rate in (80, 2, 100, 4, 60, 0, 80)]
    return prepare(
        steps((10, 20), *levels, arrivals=("even", "poisson")[seed % 2], warmup="60s"),
        workload={**drawn(WORKLOADS, random), "routing": routing},
        cluster={**drawn(CLUSTERS, random), "hpa_downscale_stabilization": "0s", **cluster},
        hpa={"minReplicas": 1, "maxReplicas": 9, **METRICS[metric]},
        **(NODES if nodes else {}),
    )


def fates(simulation):
    outcome = simulation.outcome()
    return outcome.latencies.counts.tolist(), outcome.latencies.failures, outcome.pods, outcome.pod_nodes


def watched(plan, seed, interval, windows):
    simulation = ScalingSimulation(Run(plan, seed), looking(interval, windows))
    rows = []
    while not simulation.finished:
        rows += simulation.step().rows
    return rows, fates(simulation)


@pytest.mark.parametrize("nodes", [False, True], ids=["ample room", "nodes"])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.slow
def test_no_window_interval_or_row_changes_a_run(routing, metric, nodes):
    seed = 2 * list(METRICS).index(metric) + nodes
    plan = restless(routing, seed, metric, nodes)
    rows, fate = watched(plan, seed, 60, (15,))
    assert watched(plan, seed, 1.7, (30, 400)) == (rows, fate)

    alone = ScalingSimulation(Run(plan, seed), None, few_rows=True)
    (whole,) = alone.step().rows
    assert (whole.requests, whole.slo_misses) == (
        sum(row.requests for row in rows),
        sum(row.slo_misses for row in rows),
    )
    assert fates(alone) == fate


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("routing", ROUTINGS)
def test_prometheus_does_not_change_a_run_that_scales_on_cpu(routing, seed):
    often, seldom = (
        watched(restless(routing, seed, scrape_interval=interval, discovery_interval=interval), seed, 60, (90,))
        for interval in ("1s", "30s")
    )
    assert often[1] == seldom[1]
    assert [row.slo_misses for row in often[0]] == [row.slo_misses for row in seldom[0]]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("routing", ROUTINGS)
def test_stopping_the_kernel_rounds_nothing(routing, seed):
    def counters(stride):
        world, deployment = open_service(plan, pods=4, seed=seed)
        for start, replicas in ((0, 2), (20, 5), (40, 1), (60, 3)):
            for stop in np.arange(start + stride, start + 20, stride):
                world.advance(stop)
            world.advance(start + 20)
            deployment.scale(replicas, start + 20)
        return world.close_row(), world.pods[
            ["arrivals", "latency", "request_cpu", "gone", "jitter", "metric"]
        ].tolist()

    plan = restless(routing, seed)
    np.testing.assert_equal(counters(0.125), counters(20))
