"""Whose change it was. tests/live/test_validity.py makes the changes on a real cluster."""

import pytest

from capsim.live.deployment_watch import DeploymentHistory
from capsim.records.cost import PodTiming

HPA, SCALER, ZERO = "kube-controller-manager", "capsim-scaler", 1000


def deployment(replicas=4, by=HPA, uid="first", **spec):
    owner = {"manager": by, "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}}
    return {"metadata": {"uid": uid, "managedFields": [owner]}, "spec": {"replicas": replicas, "template": {}} | spec}


def faults(changes, **deleted):
    history = DeploymentHistory(deployment(by="capsim"))
    for when, changed in changes.items():
        history.see(ZERO + when, changed)
    pods = [PodTiming(name, -60, deleted=when) for name, when in deleted.items()]
    return list(history.faults({HPA, SCALER}, pods, ZERO))


def test_the_autoscalers_may_scale_it_and_its_pods_may_go_late_or_be_seen_first():
    changes = {0: deployment(by="capsim"), 5: deployment(8, SCALER), 30: deployment(6), 60: deployment(5)}
    assert faults(changes, a=29, b=50, c=60) == []


@pytest.mark.parametrize(
    ("changes", "deleted"),
    [({}, {"mine": 10}), ({30: deployment(3)}, {"mine": 10, "a": 30}), ({30: deployment(3)}, {"a": 30, "mine": 40})],
    ids=["alone", "before a scale-down", "after one"],
)
def test_a_pod_that_no_scale_down_took_is_named(changes, deleted):
    assert faults(changes, **deleted) == ["something else deleted pods: mine"]


@pytest.mark.parametrize(
    ("changed", "fault"),
    [
        (deployment(9, "kubectl"), "something else scaled the Deployment from 4 to 9 replicas: kubectl"),
        (deployment(template={"metadata": {}}), "the Deployment was rolled out in mid-run"),
        (deployment(minReadySeconds=9), "something else changed the Deployment's minReadySeconds"),
        (deployment(uid="second"), "something else deleted the Deployment"),
        (None, "something else deleted the Deployment"),
    ],
)
def test_an_edit_is_named_once_even_if_it_is_undone(changed, fault):
    assert faults({10: changed, 11: deployment()}, a=11) == [fault]
