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
    "work longer than the SLO": ("work", "steady", [], ["slo={p95: 40ms}"]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cause_is_named_and_its_misses_go_with_it(case):
    cause, source, sound, fault = CASES[case]
    with_it, without = summary_of(source, *sound, *fault), summary_of(source, *sound)
    blamed = with_it.miss_causes[cause]
    assert with_it.slo_miss_ratio > 0.1
    assert blamed > 0.85 * with_it.slo_misses
    assert with_it.slo_misses - without.slo_misses > 0.8 * blamed


def test_misses_with_enough_pods_are_ordinary():
    summary = summary_of("steady", "load.arrivals=poisson", *pods(11))
    assert summary.miss_causes["queueing"] == summary.slo_misses > 0


def test_an_hpa_on_cpu_that_waits_for_its_pods_is_not_blamed_for_their_start():
    slow, quick = summary_of("spike", "workload.startup=1m"), summary_of("spike", "workload.startup=0s")
    assert max(slow.miss_causes, key=slow.miss_causes.get) == "startup"
    assert slow.slo_misses - quick.slo_misses == pytest.approx(slow.miss_causes["startup"], rel=0.25)
