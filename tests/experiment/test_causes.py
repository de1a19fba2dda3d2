"""Each scenario has one cause by construction. With that cause switched off, its misses must go."""

import pytest

from capsim.control.registry import REACTIVE
from capsim.experiment.recording import summarise
from tests.experiment.arms import arm_of, run_of

ON_RATE = (
    "{type: Pods, pods: {metric: {name: http_requests_per_second}, target: {type: AverageValue, averageValue: 10}}}"
)
INSTANT = [
    f"hpa.metrics=[{ON_RATE}]",
    "hpa.behavior={scaleUp: {policies: [{type: Pods, value: 100, periodSeconds: 1}]}}",
    *("cluster.hpa_period=1s", "cluster.hpa_rate_window=4s", "cluster.scrape_interval=1s", "workload.startup=0s"),
]
"""The spike is met within seconds."""
ROOM = "nodes=[{name: worker, count: 1, cpu: 16}]"
BURST = (
    "load.stages=[{duration: 1m, rps: 120}, {duration: 0s, rps: 400}, {duration: 10s, rps: 400}, "
    "{duration: 0s, rps: 120}, {duration: 8m, rps: 120}]"
)
TIERS = [
    *("workload.service_time=5ms", "workload.concurrency=20", "workload.calls=[{service: api}]"),
    "services.api={workload: {service_time: 5ms, concurrency: 20, calls: [{service: db}]}}",
    "services.api.hpa={minReplicas: 3, maxReplicas: 3}",
    "services.db={workload: {service_time: 10ms}, hpa: {minReplicas: 4, maxReplicas: 4}}",
]
QUEUE = ["queue={}", "slo={p95: 5s}"]


def pods(count):
    return [f"hpa.minReplicas={count}", f"hpa.maxReplicas={count}"]


def summary_of(source, *overrides):
    summary, _ = summarise(run_of(arm_of(source, *overrides), REACTIVE, 1))
    assert sum(summary.miss_causes.values()) == summary.slo_misses
    return summary


CASES = {
    "a long rate window": ("metric", "spike", INSTANT, ["cluster.hpa_rate_window=2m"]),
    "a window before scaling up": (
        *("autoscaler", "spike", INSTANT),
        ["hpa.behavior.scaleUp.stabilizationWindowSeconds=90"],
    ),
    "a pod at a time": (
        *("autoscaler", "spike", [*INSTANT, "workload.startup=3s"]),
        ["hpa.behavior.scaleUp.policies=[{type: Pods, value: 1, periodSeconds: 15}]"],
    ),
    "a slow start": ("startup", "spike", INSTANT, ["workload.startup=1m"]),
    "a backlog that outlasts a slow start": (
        *("startup", "spike", [*INSTANT, "workload.timeout=10m", "workload.queue_limit=100000"]),
        ["workload.startup=1m"],
    ),
    "a full node": ("no_node", "spike", [*INSTANT, ROOM], ["nodes=[{name: worker, count: 1, cpu: 4}]"]),
    "too low a maximum": ("ceiling", "spike", INSTANT, ["hpa.maxReplicas=4"]),
    "a maximum that only just keeps up": ("ceiling", "steady", ["load.arrivals=poisson"], ["hpa.maxReplicas=7"]),
    "a target of 95 %": ("target", "steady", ["load.arrivals=poisson"], ["hpa.targetCPUUtilizationPercentage=95"]),
    "threads that wait, on a CPU target": (
        *("target", "steady", ["workload.service_time=10ms", "workload.wait_time=40ms", "workload.concurrency=20"]),
        ["workload.concurrency=1"],
    ),
    "cold pods": ("warmup", "spike", INSTANT, ["workload.warmup={factor: 4, time: 1m}"]),
    "connections that stay on the old pods": ("imbalance", "spike", INSTANT, ["workload.routing=sticky"]),
    "idle pods that hide the load from the HPA": ("imbalance", "ramp", [], ["workload.routing=sticky"]),
    "too few connections": (
        *("imbalance", "steady", [*pods(12), "workload.connections=10"]),
        ["workload.routing=sticky"],
    ),
    "a storm after a burst": (
        *("retries", "steady", [*pods(12), BURST, "workload.timeout=1s", "workload.abandoned=serve"]),
        ["client.retries=2"],
    ),
    "restarts after a burst": (
        *("probes", "steady", [*pods(10), BURST, "workload.startup=2m"]),
        ["workload.liveness={periodSeconds: 2}"],
    ),
    "a database behind another service": (
        *("dependency", "steady", TIERS),
        ["services.db.hpa={minReplicas: 1, maxReplicas: 1}"],
    ),
    "a database that refuses": (
        *(
            "dependency",
            "steady",
            [*TIERS, "services.db.workload.queue_limit=2", "services.db.hpa={minReplicas: 8, maxReplicas: 8}"],
        ),
        ["services.db.hpa={minReplicas: 1, maxReplicas: 1}"],
    ),
    "too few partitions": ("ceiling", "steady", [*QUEUE, *pods(12)], ["queue.partitions=4"]),
    "partitions that do not divide": ("imbalance", "steady", [*QUEUE, *pods(7)], ["queue.partitions=8"]),
    "consumers that start slowly": ("startup", "spike", [*QUEUE, *INSTANT], ["workload.startup=1m"]),
    "work longer than the SLO": ("work", "steady", [], ["slo={p95: 40ms}"]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named_and_its_misses_go_with_it(case):
    cause, source, sound, fault = CASES[case]
    with_it, without = summary_of(source, *sound, *fault), summary_of(source, *sound)
    blamed = with_it.miss_causes[cause]
    assert with_it.slo_miss_ratio > 0.1
    assert blamed > with_it.slo_misses / 2
    assert with_it.slo_misses - without.slo_misses == pytest.approx(blamed, rel=0.2)


def test_probes_that_hide_the_load_from_the_hpa_are_blamed_for_its_delay():
    probed, plain = (
        summary_of("spike", "workload.readiness={}", "cluster.opens_with_new_pods=true"),
        summary_of("spike"),
    )
    assert probed.slo_misses - plain.slo_misses == pytest.approx(probed.miss_causes["probes"], rel=0.3)


def test_probes_of_old_pods_get_no_more_blame_than_the_misses_that_they_add():
    probed, plain = summary_of("spike", "workload.readiness={}"), summary_of("spike")
    assert probed.miss_causes["probes"] <= probed.slo_misses - plain.slo_misses


def test_misses_with_enough_pods_are_ordinary():
    summary = summary_of("steady", "load.arrivals=poisson", *pods(11))
    assert summary.miss_causes["queueing"] == summary.slo_misses > 0


def test_an_hpa_on_cpu_that_waits_for_its_pods_is_not_blamed_for_their_start():
    slow, quick = summary_of("spike", "workload.startup=1m"), summary_of("spike", "workload.startup=0s")
    assert max(slow.miss_causes, key=slow.miss_causes.get) == "startup"
    assert slow.slo_misses - quick.slo_misses == pytest.approx(slow.miss_causes["startup"], rel=0.25)
