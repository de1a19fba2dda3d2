"""The `nodes` and `maintenance` sections: where simulated pods can run, and when they cannot."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from capsim.errors import suggest
from capsim.kube.node_pool import MAX_NODES, NodeCores, PodsOnNode
from capsim.kube.workload import UsedBytes, Workload
from capsim.settings import Count, Duration, Name, PositiveDuration, Settings, Text
from capsim.units import format_duration, millicores

DEFAULT_SCHEDULER = "kube"
_TEN_YEARS = 3650 * 86_400


class NodeGroup(Settings):
    """One node, or with `count` that many alike."""

    name: Name
    count: Annotated[Count, Field(ge=1, le=MAX_NODES)] | None = None
    cpu: NodeCores
    memory: UsedBytes | None = None
    """These two are what is allocatable, less the requests of pods that are not the scenario's."""
    pods: PodsOnNode = 110
    labels: dict[str, Text] = Field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [self.name] if self.count is None else [f"{self.name}-{number + 1}" for number in range(self.count)]

    def room(self, workload: Workload) -> int:
        """The replicas that one of its nodes holds."""
        request = requested_millicores(workload)
        return min(self.pods, millicores(self.cpu) // request) if request else self.pods


class Maintenance(Settings):
    node: Name
    start: Annotated[Duration, Field(le=_TEN_YEARS)]
    """From time zero."""
    duration: PositiveDuration | None = None
    """By default the node does not come back."""
    notice: Duration | None = None
    """How long before `start` it is announced. By default, before the first pods are placed."""

    @property
    def announced(self) -> float:
        return -math.inf if self.notice is None else self.start - self.notice

    @property
    def end(self) -> float:
        return math.inf if self.duration is None else self.start + self.duration


def requested_millicores(workload: Workload) -> int:
    """What a scheduler counts for one pod: a container with no request takes no room."""
    requests = (workload.cpu_request, *(sidecar.cpu_request for sidecar in workload.sidecars))
    return sum(millicores(request or 0) for request in requests)


def placement_faults(
    nodes: Sequence[NodeGroup], scheduler: str, maintenance: Sequence[Maintenance], workload: Workload
) -> Iterator[str]:
    """What is wrong between these sections, each being valid on its own."""
    if not nodes:
        example = "add some, such as nodes: [{name: worker, count: 3, cpu: 4}]"
        if maintenance:
            yield f"maintenance: there are no nodes to maintain; {example}"
        if scheduler != DEFAULT_SCHEDULER:
            yield f"scheduler: there are no nodes to choose among; {example}"
        return
    if (total := sum(group.count or 1 for group in nodes)) > MAX_NODES:
        yield f"nodes: there are {total:,}, and the limit is {MAX_NODES:,}; list fewer"
        return
    names = Counter(name for group in nodes for name in group.names)
    if repeated := [name for name, times in names.items() if times > 1]:
        yield f"nodes: more than one is named '{repeated[0]}'; rename one"
    if not any(group.room(workload) for group in nodes):
        yield (
            f"nodes: a pod requests {requested_millicores(workload)}m of CPU, and no node has that much; "
            "raise a node's cpu, or lower workload.cpu_request"
        )
    if unknown := [(index, window.node) for index, window in enumerate(maintenance) if window.node not in names]:
        index, name = unknown[0]
        yield f"maintenance.{index}.node: there is no node '{name}'. {suggest(name, names)[:300]}"
    for earlier, later in pairwise(sorted(maintenance, key=lambda window: (window.node, window.start))):
        if earlier.node == later.node and round(later.start - earlier.end, 6) < 0:
            yield (
                f"maintenance: {later.node} is still away at {format_duration(later.start)}, when its next window "
                f"starts; give the one at {format_duration(earlier.start)} a duration that ends by then"
            )
            return
