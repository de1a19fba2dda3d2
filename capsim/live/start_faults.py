"""Tells a pod that cannot start from one that is slow to, and says why. `waited` is in seconds."""

from contextlib import suppress

from capsim.clients.kubernetes import Kube, KubeError, Manifest, Ref
from capsim.errors import CapsimError
from capsim.live.pod_status import is_leaving

_PULL_FIX = "Check that the node can reach the image's registry; --image and --pull-secret change how."
_PYTHON_FIX = "Check that the base image (--base-image) has Python on its PATH."
_FIXES = {
    "ErrImagePull": _PULL_FIX,
    "ImagePullBackOff": _PULL_FIX,
    "InvalidImageName": "Correct the image name.",
    "CreateContainerConfigError": "If it names a Secret of yours, create that. Otherwise run `capsim deploy`.",
    "CreateContainerError": _PYTHON_FIX,
    "RunContainerError": _PYTHON_FIX,
    "CrashLoopBackOff": "Mend what its log reports, then run the command again.",
}
_PATIENCE = 45
"""Any of these states can pass: this allows two retries by the kubelet, and outlasts a terminating pod's requests."""


def check_replicas_can_be_created(deployment: Ref, status: Manifest, waited: float) -> None:
    for condition in status.get("conditions", []) if waited > _PATIENCE else ():
        if condition["type"] == "ReplicaFailure":
            raise _not_created(deployment, condition["message"])


def check_pods_can_be_created(kube: Kube, owner: Ref, waited: float) -> None:
    if waited > _PATIENCE:
        about = f"involvedObject.name={owner.name},reason=FailedCreate"
        for event in kube.items(Ref("v1", "Event", owner.namespace), fieldSelector=about)[-1:]:
            raise _not_created(owner, event["message"])


def _not_created(owner: Ref, cause: str) -> CapsimError:
    return CapsimError(f"{owner.name} may not create its pods: {cause:.400}\nCheck the namespace's quota and policies.")


def check_pod_can_start(kube: Kube, pod: Manifest, waited: float) -> None:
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


def last_log_lines(kube: Kube, pod: Manifest) -> str:
    path = Ref("v1", "Pod", pod["metadata"]["namespace"], pod["metadata"]["name"]).path
    with suppress(KubeError):
        return "".join(f"  {line:.300}\n" for line in kube.text(f"{path}/log", tailLines=2).splitlines())
    return ""
