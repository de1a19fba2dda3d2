"""The real kube-scheduler, with Maint as its extender."""

import json

import pytest

from capsim.clients.kubernetes import Ref
from capsim.live.maint.announcements import announced

pytestmark = pytest.mark.live

A, B = "capsim-worker", "capsim-worker2"


def test_the_six_checks_pass_and_leave_the_announcements_as_they_were(capsim, workers):
    assert "Deployed maint" in capsim("deploy", "maint").stdout
    capsim("maint", "set", A, "2100-01-01T00:00:00+01:00")
    answer = json.loads(capsim("maint", "check", "--json").stdout)
    assert [check["passed"] for check in answer["checks"]] == [True] * 6
    pods = workers.kube.items(Ref("v1", "Pod", answer["namespace"]))
    placed = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}
    assert placed == {"later": B, "other-direction": A, "cutoff": B, "pinned": A, "no-maintenance": A}
    assert announced(workers.kube) == {"capsim-control-plane": None, A: "2099-12-31T23:00:00Z", B: None}
    workers.kube.delete(Ref("v1", "Namespace", name=answer["namespace"]))


def test_set_status_and_clear(capsim, workers):
    capsim("maint", "set", A, "20m")
    assert "scores 81 of 100" in capsim("maint", "set", B, "5h").stdout
    nodes = {node["node"]: node for node in json.loads(capsim("maint", "status", "--json").stdout)["nodes"]}
    assert [(nodes[name]["takes_pods"], nodes[name]["score"]) for name in (A, B)] == [(False, None), (True, 81)]
    assert "Did you mean 'capsim-worker" in capsim("maint", "clear", "capsim-wroker", expect=2).stderr
    for node in (A, B):
        capsim("maint", "clear", node)
    assert set(announced(workers.kube).values()) == {None}


def test_another_number_of_workers_is_refused(capsim, workers):
    assert "is up with --workers 2" in capsim("cluster", "up", "--workers=1", expect=2).stderr


def test_undeploy_takes_the_schedulers_rights_away(capsim, workers):
    capsim("deploy", "maint")
    assert "Removed ClusterRoleBinding capsim-maint-scheduler" in capsim("undeploy").stdout
    bindings = workers.kube.items(Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"))
    assert not [binding for binding in bindings if binding["metadata"]["name"].startswith("capsim-maint")]
