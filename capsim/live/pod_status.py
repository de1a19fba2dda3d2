"""What a pod's status says."""

from capsim.clients.kubernetes import Manifest


def is_leaving(pod: Manifest) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def is_ready(pod: Manifest) -> bool:
    """A node's status says it in the same way."""
    return bool(_condition(pod, "Ready", "True")) and not is_leaving(pod)


def is_evicted(pod: Manifest) -> bool:
    """By a drain, a preemption or a taint. A scale-down sets no such condition."""
    return bool(_condition(pod, "DisruptionTarget", "True"))


def why_unscheduled(pod: Manifest) -> str:
    return str(_condition(pod, "PodScheduled", "False").get("message", ""))


def restarts(pod: Manifest) -> int:
    containers = (*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", []))
    return sum(container["restartCount"] for container in containers)


def _condition(pod: Manifest, kind: str, status: str) -> Manifest:
    conditions: list[Manifest] = pod["status"].get("conditions", [])
    return next((one for one in conditions if (one["type"], one["status"]) == (kind, status)), {})
