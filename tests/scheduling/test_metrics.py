import json

import pytest

from capsim.scheduling import Delete
from capsim.scheduling.metrics import FORMATTERS
from tests.scheduling.stories import node, pod, told

BOUND = "2030-03-01T08:00:00Z"


@pytest.fixture(scope="module")
def metrics():
    script = {"annotations": {"simSpec": "[{seconds: 99, resourceUsage: {cpu: 2500m, memory: 1Gi}}]"}}
    resources = {"requests": {"cpu": 4, "memory": "2Gi"}, "limits": {"cpu": 6, "memory": "3Gi"}}
    fit = pod("fit", metadata=script, containers=[{"resources": resources}], priority=7)
    timed = [(0, pod("leaving", 1)), (0, fit), (0, pod("done", 1, 10)), (0, pod("huge", 99))]
    nodes = [node("z", 16, "64Gi", pods=30), node("a", "500m", "1Gi")]
    return told(nodes, *timed, (20, Delete("default", "leaving")), until=40).metrics


def test_json(metrics):
    (line,) = FORMATTERS["JSON"](metrics).splitlines()
    snapshot = json.loads(line)
    assert list(snapshot) == ["Clock", "Nodes", "Pods", "Queue"]
    assert (snapshot["Clock"], snapshot["Queue"]) == ("2030-03-01T08:00:40Z", {"PendingPodsNum": 1})
    assert (list(snapshot["Nodes"]), list(snapshot["Pods"])) == (["a", "z"], ["default/fit", "default/leaving"])
    assert snapshot["Nodes"]["z"] == {
        "Allocatable": {"cpu": "16", "memory": "64Gi", "pods": "30"},
        "RunningPodsNum": 1,
        "TerminatingPodsNum": 1,
        "FailedPodsNum": 0,
        "TotalResourceRequest": {"cpu": "5", "memory": "2Gi"},
        "TotalResourceUsage": {"cpu": "3500m", "memory": "1Gi"},
    }
    assert snapshot["Pods"]["default/fit"] == {
        "ResourceRequest": {"cpu": "4", "memory": "2Gi"},
        "ResourceLimit": {"cpu": "6", "memory": "3Gi"},
        "ResourceUsage": {"cpu": "2500m", "memory": "1Gi"},
        "BoundAt": BOUND,
        "Node": "z",
        "ExecutedSeconds": 40,
        "Priority": 7,
        "Status": "Ok",
    }


def test_human_readable(metrics):
    assert FORMATTERS["humanReadable"](metrics).splitlines() == [
        "Metrics 2030-03-01T08:00:40Z",
        "  Nodes",
        "    a: Pods 0(0)/110, cpu 0/0/0.5, memMB 0/0/1024, Failed 0",
        "    z: Pods 1(1)/30, cpu 3.5/5/16, memMB 1024/2048/65536, Failed 0",
        "  Pods",
        f"    default/fit: prio 7, bound at {BOUND} on z, status Ok, elapsed 40 s, cpu 2.5/4/6, memMB 1024/2048/3072",
        f"    default/leaving: prio 0, bound at {BOUND} on z, status Deleted, elapsed 20 s, cpu 1/1/0",
        "  Queue",
        "    PendingPods 1",
    ]


def test_table(metrics):
    lines = [" ".join(line.split()) for line in FORMATTERS["table"](metrics).splitlines() if line.strip("-")]
    assert lines == [
        "2030-03-01T08:00:40Z",
        "cpu memory (MB)",
        "Node Pods Terminating Failed Capacity Usage Request Allocatable Usage Request Allocatable",
        "a 0 0 0 110 0 0 0.5 0 0 1024",
        "z 1 1 0 30 3.5 5 16 1024 2048 65536",
        "cpu memory (MB)",
        "Pod Status Priority Node BoundAt ExecutedSeconds Usage Request Limit Usage Request Limit",
        f"default/fit Ok 7 z {BOUND} 40 2.5 4 6 1024 2048 3072",
        f"default/leaving Deleted 0 z {BOUND} 20 1 1 0 0 0 0",
        "PendingPods",
        "Queue 1",
    ]
