"""The `nodes` and `maintenance` sections: where simulated pods can run, and when they cannot."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from capsim.errors import suggest
from capsim.kube.labels import ScalarText
from capsim.kube.node_pool import MAX_NODES, NodeCores, NodePool, PodsOnNode
from capsim.kube.workload import UsedBytes, Workload
from capsim.settings import Count, Duration, Name, PositiveDuration, Settings
from capsim.units import format_duration, millicores

DEFAULT_SCHEDULER = "kube"
_TEN_YEARS = 3650 * 86_400


class NodeGroup(Settings):
    """One node, or with `count` that many alike."""

    name: Name
    """The node's name."""
    count: Annotated[Count, Field(ge=1, le=MAX_NODES)] | None = None
    """Make this many, named `NAME-1` and up."""
    cpu: NodeCores
    """Allocatable CPU, less the requests of pods outside the scenario."""
    memory: UsedBytes | None = None
    """The same for memory. By default unlimited."""
    pods: PodsOnNode = 110
    """The most pods on the node."""
    labels: dict[str, ScalarText] = Field(default_factory=dict)
    """Node labels, such as `topology.kubernetes.io/zone`."""

    @property
    def names(self) -> list[str]:
        return [self.name] if self.count is None else [f"{self.name}-{number + 1}" for number in range(self.count)]


class Maintenance(Settings):
    node: Name
    """One node's name."""
    start: Annotated[Duration, Field(le=_TEN_YEARS)]
    """From time zero. `load.speedup` does not compress it."""
    duration: PositiveDuration | None = None
    """Until the node takes pods again. By default forever."""
    notice: Duration | None = None
    """How long before `start` it is announced. By default before the first pods are placed."""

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


def pool_of(node: str, pools: Sequence[NodePool]) -> NodePool | None:
    """The one whose nodes are named so."""
    named = re.fullmatch(r"(.+)-[1-9][0-9]*", node, re.DOTALL)
    return next((pool for pool in pools if named and pool.name == named[1]), None)


def placement_faults(
    nodes: Sequence[NodeGroup], pools: Sequence[NodePool], scheduler: str, maintenance: Sequence[Maintenance]
) -> Iterator[str]:
    """What is wrong between these sections, each being valid on its own."""
    if not nodes and not pools:
        example = "add some, such as nodes: [{name: worker, count: 3, cpu: 4}]"
        if maintenance:
            yield f"maintenance: there are no nodes to maintain; {example}"
        if scheduler != DEFAULT_SCHEDULER:
            yield f"scheduler: there are no nodes to choose among; {example}"
        return
    least = sum(pool.min for pool in pools)
    if (total := least + sum(group.count or 1 for group in nodes)) > MAX_NODES:
        yield (
            f"node_pools: there are {total:,} nodes at their min, and the limit is {MAX_NODES:,}; lower a min"
            if least
            else f"nodes: there are {total:,}, and the limit is {MAX_NODES:,}; list fewer"
        )
        return
    names = Counter(name for group in nodes for name in group.names)
    for section, counted in (("nodes", names), ("node_pools", Counter(pool.name for pool in pools))):
        if repeated := [name for name, times in counted.items() if times > 1]:
            yield f"{section}: more than one is named '{repeated[0]}'; rename one"
    if clash := next((name for name in names if pools and pool_of(name, pools)), None):
        yield f"nodes: '{clash}' is also the name of a node of the pool {clash.rpartition('-')[0]}; rename either"
    else:
        yield from _maintenance_faults(maintenance, names, pools)


def _maintenance_faults(
    maintenance: Sequence[Maintenance], fixed: Collection[str], pools: Sequence[NodePool]
) -> Iterator[str]:
    for index, name in enumerate(window.node for window in maintenance):
        if name in fixed:
            continue
        if (pool := pool_of(name, pools)) is None:
            hint = suggest(name, [*fixed, *(f"{one.name}-1" for one in pools)])[:300]
        elif int(name.rpartition("-")[2]) > pool.max:
            hint = f"Choose from {pool.name}-1 to {pool.name}-{pool.max}, its pool's max."
        else:
            continue
        yield f"maintenance.{index}.node: there is no node '{name}'. {hint}"
        break
    for earlier, later in pairwise(sorted(maintenance, key=lambda window: (window.node, window.start))):
        if earlier.node == later.node and pool_of(later.node, pools):
            yield f"maintenance: {later.node} is a pool's node, which is replaced and never comes back; keep one window"
            return
        if earlier.node == later.node and round(later.start - earlier.end, 6) < 0:
            yield (
                f"maintenance: {later.node} is still away at {format_duration(later.start)}, when its next window "
                f"starts; give the one at {format_duration(earlier.start)} a duration that ends by then"
            )
            return
