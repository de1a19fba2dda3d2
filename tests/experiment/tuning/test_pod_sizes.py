"""Pods of other sizes, against queueing theory and the rules of a CFS quota."""

import math

import pytest

from capsim.autoscalers.contract import Identity
from capsim.control.registry import REACTIVE
from capsim.experiment.tuning.candidates import candidates
from capsim.experiment.tuning.pod_sizes import other_sizes, resized
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario, parse_scenario
from capsim.scenario.model import Origin
from capsim.sim.backend import prepare_arm, score


def service(rps=56, arrivals="poisson", **sections):
    """A user's, so its concurrency follows its CPU."""
    load = {"start_rps": rps, "arrivals": arrivals, "stages": [{"duration": "2h", "rps": rps}]}
    data = {
        "name": "web",
        "load": load,
        "hpa": {"minReplicas": 3, "maxReplicas": 10},
        "cluster": {"network_latency": 0},
    }
    return parse_scenario(data | sections, "A test", Origin(has_manifest=True))


def arm(scenario):
    return prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))


def misses(scenario, pods):
    fixed = change_scenario(scenario, {"hpa.minReplicas": pods, "hpa.maxReplicas": pods})
    return score(Run(arm(fixed), 1)).slo_miss_ratio


def searched(scenario):
    own = arm(scenario)
    sizes, notes = other_sizes(next(candidates(own, Identity({}, {}), 56, [])), own, 56)
    return {one.arm.scenario.workload.cpu_request: one for one in sizes}, " ".join(notes)


def later_than(seconds, rps, servers, rate=20):
    """Of the time in an M/M/c queue: service, and with Erlang's C a wait before it."""
    load = rps / rate
    busy = load**servers / math.factorial(servers) / (1 - load / servers)
    waits = busy / (busy + sum(load**count / math.factorial(count) for count in range(servers)))
    drain = servers * rate - rps
    both = (drain * math.exp(-rate * seconds) - rate * math.exp(-drain * seconds)) / (drain - rate)
    return (1 - waits) * math.exp(-rate * seconds) + waits * both


def test_one_pod_of_four_cores_queues_as_m_m_4_and_four_of_one_as_m_m_1():
    small = service(workload={"service_time": "50ms", "distribution": "exponential"})
    assert misses(small, 4) == pytest.approx(later_than(0.25, 14, 1), rel=0.06)
    assert misses(resized(small, 4)[0], 1) == pytest.approx(later_than(0.25, 56, 4), rel=0.12)


def test_a_small_pod_is_throttled_even_when_idle():
    """With 25 ms in each 100, 50 ms of work takes over 100 ms unless it arrives in the middle half of a period."""
    whole = service(0.7137, "even", workload={"service_time": "50ms"}, slo={"p95": "100ms"})
    assert misses(whole, 1) == 0
    assert misses(resized(whole, 0.25)[0], 1) == pytest.approx(0.5, abs=0.03)


def test_the_limit_and_the_ceiling_follow_the_size_and_the_floor_and_the_rest_of_the_pod_do_not():
    pod = {"cpu_request": 1, "cpu_limit": 2, "memory_request": "1Gi", "sidecars": [{"name": "a", "cpu_request": 0.1}]}
    own = service(workload=pod | {"startup_cpu": "20s"}, headroom=2, node_pools=[{"name": "a", "cpu": 8, "price": 1}])
    small, large = resized(own, 0.25)[0], resized(own, 4)[0]
    assert [(one.workload.cpu_limit, one.workload.concurrency) for one in (small, large)] == [(0.5, 1), (8, 8)]
    assert [(one.hpa.min_replicas, one.hpa.max_replicas, one.headroom) for one in (small, large)] == [
        (3, 40, 8),
        (3, 3, 1),
    ]
    assert (small.workload.memory_requested("echo"), small.workload.cpu_requested()) == (2**30, 0.35)
    assert small.service.startup_time == own.cluster.container_start + 20 / 0.5


def test_a_target_for_each_pod_is_searched_over_what_that_size_can_do():
    metric = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": 0.6}}}
    sizes, _ = searched(service(hpa={"maxReplicas": 20, "metrics": [metric]}))
    for cores, size in sizes.items():
        (targets,) = (axis.values for axis in size.space.axes if axis.is_target)
        assert (targets[0] / cores, targets[-1] / cores) == pytest.approx((0.1, 0.85), rel=0.03)
    assert list(sizes) == [0.25, 0.5, 2, 4]


@pytest.mark.parametrize(
    ("sections", "kept", "why"),
    [
        ({"workload": {"concurrency": 1}}, [0.25, 0.5], "Pods of 2 and 4 CPU are not searched. With a workload.conc"),
        ({"workload": {"idle_cpu": 0.3}}, [0.5, 2, 4], "nothing to serve with"),
        ({"nodes": [{"name": "a", "count": 9, "cpu": 3}]}, [0.25, 0.5, 2], "fit no node"),
        ({"node_pools": [{"name": "a", "cpu": 4, "price": 1, "daemonsets": {"cpu": 0.1}}]}, [0.25, 0.5, 2], "no node"),
        ({"workload": {"cpu_limit": 2}, "nodes": [{"name": "a", "cpu": 6}]}, [0.25, 0.5, 2], "CPU for their limit"),
    ],
    ids=["single-threaded", "idle", "node", "daemonsets", "limit"],
)
def test_a_size_that_cannot_work_is_left_out_with_the_reason(sections, kept, why):
    sizes, notes = searched(service(**sections))
    assert list(sizes) == kept
    assert why in notes
