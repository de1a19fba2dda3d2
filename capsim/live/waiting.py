"""Waits for a moment, a condition or a rollout."""

import time
from collections.abc import Callable

from capsim.clients.kubernetes import Kube, Ref
from capsim.errors import CapsimError
from capsim.live.pod_status import is_ready
from capsim.live.start_faults import check_pod_can_start, check_replicas_can_be_created


def wait_until(condition: Callable[[], object], timeout: float, failure: str, interval: float = 0.5) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise CapsimError(failure)
        time.sleep(interval)


def sleep_until(moment: float) -> None:
    """In steps, since a sleep does not count the time for which the machine is suspended."""
    while (left := moment - time.time()) > 0:
        time.sleep(min(left, 1))


def wait_for_rollout(kube: Kube, ref: Ref, timeout: float = 300) -> None:
    """Until a Deployment's pods are all current and Ready, and no other is left. Names a pod that cannot start."""
    began = time.monotonic()

    def rolled_out() -> bool:
        if (deployment := kube.get(ref)) is None:
            raise CapsimError(
                f"The Deployment {ref.name} was deleted while capsim waited for it. Run the command again."
            )
        wanted, status = deployment["spec"]["replicas"], deployment["status"]
        check_replicas_can_be_created(ref, status, time.monotonic() - began)
        current = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
        if not current or status.get("updatedReplicas", 0) != status.get("replicas", 0):
            return False  # the pods listed might still be those of the last rollout
        pods = kube.items(Ref("v1", "Pod", ref.namespace), labelSelector=f"app={ref.name}")
        for pod in pods:
            check_pod_can_start(kube, pod, time.monotonic() - began)
        return status.get("updatedReplicas", 0) == wanted == len(pods) and all(map(is_ready, pods))

    failure = (
        f"{ref.name} was not ready after {timeout:g} s. "
        f"See `kubectl describe pod -n {ref.namespace} -l app={ref.name}`; `capsim cluster status` gives the flags."
    )
    wait_until(rolled_out, timeout, failure)
