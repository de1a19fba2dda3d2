"""A node as it is declared, apart from the pods on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from capsim.kube.labels import ObjectName, ScalarText, Taint
from capsim.kube.node_pool import INSTANCE_TYPE, NodePool
from capsim.kube.placement import HOSTNAME, ZONE
from capsim.kube.pod import Manifest
from capsim.kube.resources import CPU, GPU, MEMORY, PODS, WHOLE, ResourceList, Resources, as_quantities
from capsim.scheduling.pods import Condition, timestamp
from capsim.settings import ManifestPart
from capsim.units import millicores

DEFAULT_MAX_PODS = 110
AMPLE_MEMORY = 1 << 50
"""That of a node whose memory is not stated."""
_MOST_GPUS = 1024
_HEALTHY = {
    "OutOfDisk": ("KubeletHasSufficientDisk", "kubelet has sufficient disk space available"),
    "MemoryPressure": ("KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("KubeletHasSufficientPID", "kubelet has sufficient PID available"),
}


def _countable(allocatable: dict[str, int]) -> dict[str, int]:
    for resource in (GPU, PODS):
        if allocatable.get(resource, 0) % WHOLE:
            raise ValueError(f"{resource} must be a whole number")
    if allocatable.get(GPU, 0) > _MOST_GPUS * WHOLE:
        raise ValueError(f"a node may have at most {_MOST_GPUS} GPUs; give devices, not thousandths")
    return allocatable


class _NodeMetadata(ManifestPart):
    name: ObjectName
    labels: dict[str, ScalarText] = Field(default_factory=dict)
    annotations: dict[str, ScalarText] = Field(default_factory=dict)
    # The rest of what an API server shows has no bearing on scheduling. Naming it keeps a typing error an error.
    namespace: Any = None
    uid: Any = None
    self_link: Any = None
    generation: Any = None
    resource_version: Any = None
    creation_timestamp: Any = None


class _NodeSpec(ManifestPart):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    pod_cidr: Any = Field(None, alias="podCIDR")
    provider_id: Any = Field(None, alias="providerID")


class _NodeStatus(ManifestPart):
    allocatable: Annotated[ResourceList, AfterValidator(_countable)]


class NodeEntry(ManifestPart):
    """A node in a config file."""

    api_version: Any = None
    kind: Any = None
    metadata: _NodeMetadata
    spec: _NodeSpec = Field(default_factory=_NodeSpec)
    status: _NodeStatus

    def node(self, ready: bool = True) -> "Node":
        metadata, spec, allocatable = self.metadata, self.spec, dict(self.status.allocatable)
        max_pods = allocatable.pop(PODS, DEFAULT_MAX_PODS * WHOLE) // WHOLE
        labels, annotations = metadata.labels, metadata.annotations
        return Node(metadata.name, allocatable, max_pods, labels, annotations, spec.taints, spec.unschedulable, ready)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    allocatable: Resources
    max_pods: int = DEFAULT_MAX_PODS
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    ready: bool = True
    since: float = 0
    """When it joined, failed or recovered."""

    @classmethod
    def from_manifest(cls, manifest: Manifest, source: str = "The node") -> "Node":
        """From a whole Node object, as `kubectl get nodes -o yaml` prints it."""
        kept = {}
        for part, model in (("metadata", _NodeMetadata), ("spec", _NodeSpec), ("status", _NodeStatus)):
            given = manifest.get(part)
            known = [field.alias for field in model.model_fields.values()]
            kept[part] = {key: given[key] for key in known if key in given} if isinstance(given, dict) else given
        entry = NodeEntry.parse(kept, source)
        listed = manifest["status"].get("conditions")
        conditions = [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
        return entry.node(all(str(one.get("status")) == "True" for one in conditions if one.get("type") == "Ready"))

    def resource_list(self) -> Resources:
        return {**self.allocatable, PODS: self.max_pods * WHOLE}

    def as_manifest(self, zone: tzinfo = UTC) -> Manifest:
        health = ("KubeletReady", "kubelet is posting ready status")
        words = health if self.ready else ("KubeletNotReady", "the node has failed")
        conditions = {"Ready": Condition(self.ready, self.since, *words)}
        conditions |= {kind: Condition(False, self.since, *words) for kind, words in _HEALTHY.items()}
        heartbeat, resources = {"lastHeartbeatTime": timestamp(self.since, zone)}, as_quantities(self.resource_list())
        taints = [taint.model_dump(by_alias=True, exclude_defaults=True) for taint in self.taints]
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": dict(self.labels), "annotations": dict(self.annotations)},
            "spec": {"unschedulable": self.unschedulable, "taints": taints},
            "status": {
                "capacity": dict(resources),
                "allocatable": resources,
                "conditions": [one.as_manifest(kind, zone) | heartbeat for kind, one in conditions.items()],
            },
        }


def make_node(
    name: str,
    allocatable: Mapping[str, str | float],
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Node:
    """`spec` takes a manifest's keys: `taints` and `unschedulable`."""
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    entry = {"metadata": metadata, "spec": spec, "status": {"allocatable": allocatable}}
    return NodeEntry.parse(entry, f"Node {name}").node()


def pool_node(pool: NodePool, name: str, zone: str | None = None) -> Node:
    """With what its DaemonSets leave as its allocatable."""
    daemons = pool.daemonsets
    memory = AMPLE_MEMORY if pool.memory is None else int(pool.memory - daemons.memory)
    left = {CPU: millicores(pool.cpu) - millicores(daemons.cpu), MEMORY: memory}
    labels = {INSTANCE_TYPE: pool.name, **pool.labels, HOSTNAME: name} | ({ZONE: zone} if zone else {})
    return Node(name, left, pool.pods - daemons.pods, labels, taints=pool.taints)
