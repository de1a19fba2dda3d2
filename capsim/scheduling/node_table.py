"""Nodes with their pods: by name for a plugin that looks at one, and as arrays for one that looks at all."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from capsim.kube.resources import CPU, GPU, MEMORY, WHOLE, Resources
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Devices = tuple[int, ...]
Fact = TypeVar("Fact")

_POD_ROOM, _GPU_ROOM, _SCORED_CPU, _SCORED_MEMORY, _FIRST_RESOURCE = range(5)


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

    @classmethod
    def empty(cls, node: Node) -> Self:
        devices = node.allocatable.get(GPU, 0) // WHOLE
        return cls(node, {}, node.allocatable, {CPU: 0, MEMORY: 0}, (WHOLE,) * devices)

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def gpu_room(self) -> int:
        """The largest request that fits: all the untouched devices, or else the largest share of one."""
        return self.free_gpus.count(WHOLE) * WHOLE or max(self.free_gpus, default=0)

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
        scored = {resource: amount + sign * pod.scored_requests[resource] for resource, amount in self.scored.items()}
        return NodeInfo(self.node, pods, free, scored, tuple(gpus))


class NodeTable(Mapping[str, NodeInfo]):
    """Arrays have an element for each node, in the order of `nodes`. Read them, and change the table with `put`."""

    def __init__(self, infos: Iterable[NodeInfo], clock: float = 0) -> None:
        self.clock = clock
        """When this view was taken, so that all plugins of one attempt agree on the time."""
        self.infos = list(infos)
        self.nodes: Sequence[Node] = tuple(info.node for info in self.infos)
        self.rows = {node.name: row for row, node in enumerate(self.nodes)}
        names = dict.fromkeys(resource for node in self.nodes for resource in node.allocatable)
        self._lines = {resource: line for line, resource in enumerate(names, _FIRST_RESOURCE)}
        self._allocatable = {
            resource: np.array([node.allocatable.get(resource, 0) for node in self.nodes], np.int64)
            for resource in names
        }
        self._nothing = np.zeros(len(self.nodes), np.int64)
        columns = np.array([self._column(info) for info in self.infos], np.int64)
        self._numbers = columns.reshape(len(self.nodes), _FIRST_RESOURCE + len(names)).T.copy()
        self._facts: dict[Hashable, Any] = {}

    def __getitem__(self, name: str) -> NodeInfo:
        return self.infos[self.rows[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.infos)

    def copy(self) -> Self:
        twin = copy(self)
        twin.infos, twin._numbers = self.infos.copy(), self._numbers.copy()
        return twin

    def put(self, info: NodeInfo) -> None:
        """Replace a node's pods."""
        row = self.rows[info.node.name]
        self.infos[row] = info
        self._numbers[:, row] = self._column(info)

    def allocatable(self, resource: str) -> Integers:
        return self._allocatable.get(resource, self._nothing)

    def free(self, resource: str) -> Integers:
        return self._line(self._lines[resource]) if resource in self._lines else self._nothing

    def scored(self, resource: str) -> Integers:
        return self._line({CPU: _SCORED_CPU, MEMORY: _SCORED_MEMORY}[resource])

    @property
    def pod_room(self) -> Integers:
        return self._line(_POD_ROOM)

    @property
    def gpu_room(self) -> Integers:
        return self._line(_GPU_ROOM)

    def fact(self, key: Hashable, work_out: Callable[[], Fact]) -> Fact:
        """Something about the nodes and not their pods, remembered until a node changes."""
        if key not in self._facts:
            self._facts[key] = work_out()
        return cast("Fact", self._facts[key])

    def groups(self, key: Hashable, of: Callable[[Node], Fact]) -> Mapping[Fact, Mask]:
        """The nodes that share each value of `of` that is not empty, so that a rule is applied once a value."""

        def work_out() -> dict[Fact, Mask]:
            rows: dict[Fact, list[int]] = {}
            for row, node in enumerate(self.nodes):
                if value := of(node):
                    rows.setdefault(value, []).append(row)
            return {value: self.mask(members) for value, members in rows.items()}

        return self.fact(key, work_out)

    def mask(self, rows: Sequence[int]) -> Mask:
        chosen = np.zeros(len(self.infos), np.bool_)
        chosen[list(rows)] = True
        return chosen

    def _line(self, line: int) -> Integers:
        numbers: Integers = self._numbers[line]
        return numbers

    def _column(self, info: NodeInfo) -> list[int]:
        pod_room, free = info.node.max_pods - len(info.pods), info.free
        return [pod_room, info.gpu_room, info.scored[CPU], info.scored[MEMORY], *(free.get(r, 0) for r in self._lines)]
