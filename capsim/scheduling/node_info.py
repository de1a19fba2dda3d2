"""One node with its pods, for a plugin that looks at a node at a time."""

from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from typing import NamedTuple, Self

from capsim.kube.resources import CPU, GPU, MEMORY, WHOLE, Resources
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod

Devices = tuple[int, ...]


class NodeInfo(NamedTuple):
    """One node with its running and terminating pods. It never changes: adding a pod gives another."""

    node: Node
    pods: Mapping[Pod, Devices]
    """Each with the GPUs that it holds, whole or in part."""
    free: Resources
    """Allocatable less requested."""
    scored: Resources
    """The CPU and memory requested, with the defaults that allocation scores assume."""
    free_gpus: tuple[int, ...]
    """Thousandths, by device. A share cannot span two, so their sum does not say what fits."""
    tags: Mapping[Hashable, int]
    """How often its pods have each of their `tags`."""

    @classmethod
    def empty(cls, node: Node) -> Self:
        devices = node.allocatable.get(GPU, 0) // WHOLE
        return cls(node, {}, node.allocatable, {CPU: 0, MEMORY: 0}, (WHOLE,) * devices, {})

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def gpu_room(self) -> int:
        """The largest request that fits: all the untouched devices, or else the largest share of one."""
        return (gpus.count(WHOLE) * WHOLE or max(gpus)) if (gpus := self.free_gpus) else 0

    def requested(self, resource: str) -> int:
        return self.node.allocatable.get(resource, 0) - self.free.get(resource, 0)

    def lacks(self, requests: Resources) -> list[str]:
        """The resources of which too little is free. One that the node does not have counts as 0."""
        return [
            resource
            for resource, amount in requests.items()
            if amount and amount > (self.gpu_room if resource == GPU else self.free.get(resource, 0))
        ]

    def with_pod(self, pod: Pod, devices: Devices | None = None) -> "NodeInfo":
        held = self._choose_devices(pod.requests.get(GPU, 0)) if devices is None else devices
        return self._moved(pod, held, 1, {**self.pods, pod: held})

    def without_pod(self, pod: Pod) -> "NodeInfo":
        rest = dict(self.pods)
        return self._moved(pod, rest.pop(pod), -1, rest)

    def without_pods_below(self, priority: float) -> "NodeInfo":
        info, rest = self, {pod: devices for pod, devices in self.pods.items() if pod.priority >= priority}
        for pod, devices in self.pods.items():
            if pod not in rest:
                info = info._moved(pod, devices, -1, rest)
        return info

    def with_pods(self, pods: Iterable[Pod]) -> "NodeInfo":
        return reduce(NodeInfo.with_pod, pods, self)

    def _choose_devices(self, request: int) -> Devices:
        """The fullest that have room. A nominee is counted on a node that is still full, and takes the emptiest."""
        if not request:
            return ()
        share = min(request, WHOLE)
        ranked = sorted((free < share, abs(free - share), device) for device, free in enumerate(self.free_gpus))
        return tuple(device for *_, device in ranked[: request // share])

    def _moved(self, pod: Pod, devices: Devices, sign: int, pods: Mapping[Pod, Devices]) -> "NodeInfo":
        free, gpus = dict(self.free), list(self.free_gpus)
        for resource, amount in pod.requests.items():
            free[resource] = free.get(resource, 0) - sign * amount
        for device in devices:
            gpus[device] -= sign * min(pod.requests[GPU], WHOLE)
        asked, tags = pod.scored_requests, dict(self.tags)
        scored = {CPU: self.scored[CPU] + sign * asked[CPU], MEMORY: self.scored[MEMORY] + sign * asked[MEMORY]}
        for tag in pod.tags:
            if count := tags.pop(tag, 0) + sign:
                tags[tag] = count
        return NodeInfo(self.node, pods, free, scored, tuple(gpus), tags)
