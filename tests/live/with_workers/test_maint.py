"""The real kube-scheduler, with Maint as its extender."""

import pytest

from capsim.clients.kubernetes import Ref
from capsim.live.maint import announced

pytestmark = pytest.mark.live

A, B = "capsim-worker", "capsim-worker2"


def test_the_six_checks_pass_and_leave_the_announcements_as_they_were(workers, live_cli):
    assert "Deployed maint" in live_cli("deploy", "maint").stdout
    live_cli("maint", "set", A, "2100-01-01T00:00:00+01:00")
    answer = live_cli("maint", "check", "--json").json
    assert [check["passed"] for check in answer["checks"]] == [True] * 6
    pods = workers.kube.items(Ref("v1", "Pod", answer["namespace"]))
    placed = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}
    assert placed == {"later": B, "other-direction": A, "cutoff": B, "pinned": A, "no-maintenance": A}
    assert announced(workers.kube) == {"capsim-control-plane": None, A: "2099-12-31T23:00:00Z", B: None}
    workers.kube.delete(Ref("v1", "Namespace", name=answer["namespace"]))


def test_set_status_and_clear(workers, live_cli):
    live_cli("maint", "set", A, "20m")
    assert "scores 81 of 100" in live_cli("maint", "set", B, "5h").stdout
    nodes = {node["node"]: node for node in live_cli("maint", "status", "--json").json["nodes"]}
    assert [(nodes[name]["takes_pods"], nodes[name]["score"]) for name in (A, B)] == [(False, None), (True, 81)]
    assert "Did you mean 'capsim-worker" in live_cli("maint", "clear", "capsim-wroker", expect=2).stderr
    for node in (A, B):
        live_cli("maint", "clear", node)
    assert set(announced(workers.kube).values()) == {None}


def test_another_number_of_workers_is_refused(workers, live_cli):
    assert "is up with --workers 2" in live_cli("cluster", "up", "--workers=1", expect=2).stderr


def test_undeploy_takes_the_schedulers_rights_away(workers, live_cli):
    live_cli("deploy", "maint")
    assert "Removed ClusterRoleBinding capsim-maint-scheduler" in live_cli("undeploy").stdout
    bindings = workers.kube.items(Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"))
    assert not [binding for binding in bindings if binding["metadata"]["name"].startswith("capsim-maint")]
