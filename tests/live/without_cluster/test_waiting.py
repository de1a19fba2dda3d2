import pytest

from capsim.clients.kubernetes import Ref
from capsim.errors import CapsimError
from capsim.live.waiting import check_pod_can_start, check_replicas_can_be_created


@pytest.mark.parametrize(("reason", "fix"), [("ErrImagePull", "registry"), ("CreateContainerConfigError", "deploy")])
def test_a_pod_that_fails_to_start_gets_its_retries_and_is_then_explained(reason, fix):
    container = {"image": "example.com/app", "state": {"waiting": {"reason": reason, "message": "no route"}}}
    pod = {"metadata": {"name": "echo-1"}, "status": {"containerStatuses": [container]}}
    check_pod_can_start(None, pod, waited=1)
    with pytest.raises(CapsimError, match=f"(?s)cannot start: {reason}.*no route.*{fix}"):
        check_pod_can_start(None, pod, waited=60)


def test_a_pod_that_stays_unscheduled_is_explained():
    condition = {"reason": "Unschedulable", "message": "0/1 nodes are available: 1 Insufficient cpu. preemption: no"}
    pod = {"metadata": {"name": "echo-1"}, "status": {"conditions": [condition]}}
    check_pod_can_start(None, pod, waited=1)
    with pytest.raises(CapsimError, match=r"echo-1 cannot be scheduled: .* Insufficient cpu.\nGive Docker"):
        check_pod_can_start(None, pod, waited=60)


def test_a_deployment_that_may_not_create_pods_is_explained():
    status = {"conditions": [{"type": "Available"}, {"type": "ReplicaFailure", "message": "exceeded quota"}]}
    echo = Ref("apps/v1", "Deployment", "capsim", "echo")
    check_replicas_can_be_created(echo, status, waited=1)
    with pytest.raises(CapsimError, match="echo may not create its pods: exceeded quota"):
        check_replicas_can_be_created(echo, status, waited=60)
