"""Waits for a moment, a condition or a rollout, and tells a pod that cannot start from one that is slow to."""

import time
from collections.abc import Callable
from contextlib import suppress

from capsim.clients.kubernetes import KubeClient, KubeError, Manifest, Ref, is_leaving, is_ready
from capsim.errors import CapsimError

_PULL_FIX = "Check that the node can reach the image's registry; --image and --pull-secret change how."
_PYTHON_FIX = "Check that the base image (--base-image) has Python on its PATH."
_FIXES = {
    "ErrImagePull": _PULL_FIX,
    "ImagePullBackOff": _PULL_FIX,
    "InvalidImageName": "Correct the image name.",
    "CreateContainerConfigError": "If it names a Secret of yours, create that. Otherwise run `capsim deploy`.",
    "CreateContainerError": _PYTHON_FIX,
    "RunContainerError": _PYTHON_FIX,
    "CrashLoopBackOff": "Fix what its log reports, then run the command again.",
}
_PATIENCE = 45
"""Seconds `waited`. Any of these states can pass: this allows two retries by the kubelet, and a pod's draining."""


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


def wait_for_rollout(kube: KubeClient, ref: Ref, timeout: float = 300) -> None:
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


def check_replicas_can_be_created(deployment: Ref, status: Manifest, waited: float) -> None:
    for condition in status.get("conditions", []) if waited > _PATIENCE else ():
        if condition["type"] == "ReplicaFailure":
            raise _not_created(deployment, condition["message"])


def check_pods_can_be_created(kube: KubeClient, owner: Ref, waited: float) -> None:
    if waited > _PATIENCE:
        about = f"involvedObject.name={owner.name},reason=FailedCreate"
        for event in kube.items(Ref("v1", "Event", owner.namespace), fieldSelector=about)[-1:]:
            raise _not_created(owner, event["message"])


def _not_created(owner: Ref, cause: str) -> CapsimError:
    return CapsimError(f"{owner.name} may not create its pods: {cause:.400}\nCheck the namespace's quota and policies.")


def check_pod_can_start(kube: KubeClient, pod: Manifest, waited: float) -> None:
    if waited <= _PATIENCE or is_leaving(pod):
        return
    name = pod["metadata"]["name"]
    for condition in pod["status"].get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            raise CapsimError(
                f"Pod {name} cannot be scheduled: {condition.get('message', '').split(' preemption:')[0]}\n"
                "Give Docker, or the cluster, more CPU and memory, or remove what else runs there."
            )
    for container in pod["status"].get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        if fix := _FIXES.get(waiting.get("reason")):
            if fix == _PULL_FIX and name.startswith("grafana"):
                fix += " --no-grafana or CAPSIM_GRAFANA=0 runs without it."
            cause = last_log_lines(kube, pod) if waiting["reason"] == "CrashLoopBackOff" else ""
            cause = cause or f"  {waiting.get('message', ''):.400}\n"
            raise CapsimError(f"Pod {name} ({container['image']}) cannot start: {waiting['reason']}.\n{cause}{fix}")


def last_log_lines(kube: KubeClient, pod: Manifest) -> str:
    path = Ref("v1", "Pod", pod["metadata"]["namespace"], pod["metadata"]["name"]).path
    with suppress(KubeError):
        return "".join(f"  {line:.300}\n" for line in kube.text(f"{path}/log", tailLines=2).splitlines())
    return ""
