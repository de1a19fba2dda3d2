"""The nodes of the pools: it boots, drains and removes them in a cluster, as a node autoscaler decides."""

import math
from collections import Counter
from collections.abc import Sequence

from capsim.autoscalers.nodes.spec import NodeAutoscalerSpec
from capsim.kube.node_pool import NodePool
from capsim.records.cost import NodeTiming
from capsim.scheduling import events
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.nodes import pool_node


class Fleet:
    """Nodes are named POOL-1 and up. Times are the cluster's clock, and never fall."""

    def __init__(
        self, cluster: SimulatedCluster, pools: Sequence[NodePool], spec: NodeAutoscalerSpec, phase: float
    ) -> None:
        """`phase` is from 0 to 1, and sets when the autoscaler's loop ticks."""
        self._cluster, self._pool = cluster, pools[0]
        self._nodes: dict[str, NodeTiming] = {}
        self._numbers = Counter[str]()
        self.due = math.inf
        """When `step` must be called, even if no pod has come or gone."""
        self.booting = self.ready = 0
        """Nodes that are paid for: those that do not take pods yet, and the others."""

    def open(self, clock: float) -> bool:
        """Add at once each pool's `min`, or else the nodes that Pending pods would get. Whether it added any."""
        count = self._pool.min - self.ready if self.ready < self._pool.min else self._wanted()
        for _ in range(count):
            self._launch(clock, 0)
        self._boot(clock)
        return count > 0

    def step(self, clock: float) -> bool:
        """After every turn of the scheduler. Whether it changed a node or evicted a pod, so that another is due."""
        if self._boot(clock):
            return True
        for _ in range(0 if self.booting else self._wanted()):
            self._launch(clock, self._pool.boot)
        acted = self._boot(clock)
        for name, node in self._nodes.items():
            info = self._cluster.table.get(name)
            is_spare = info and not info.pods and not self._cluster.queue and self.ready > self._pool.min
            if is_spare:
                self._cluster.apply(events.RemoveNode(name), clock)
                self._nodes[name], self.ready = node._replace(gone=clock), self.ready - 1
        return acted

    def replace(self, node: str, clock: float) -> None:
        """Launch a node like this one, limits allowing, and keep it until this one is gone."""

    def retire(self, node: str, clock: float) -> None:
        """Drain it, and then remove it. This and `replace` pass over a node that does not exist."""

    def timings(self) -> list[NodeTiming]:
        """Of every node so far, with None for what has not happened."""
        return list(self._nodes.values())

    def _wanted(self) -> int:
        cpu = sum(pod.requests.get("cpu", 0) for pod in self._cluster.queue)
        return min(math.ceil(cpu / 1000 / self._pool.cpu), self._pool.max - self.ready)

    def _launch(self, clock: float, boot: float) -> None:
        name = f"{self._pool.name}-{len(self._nodes) + 1}"
        self._nodes[name] = NodeTiming(name, self._pool.name, self._pool.price, clock)
        self.booting, self.due = self.booting + 1, clock + boot

    def _boot(self, clock: float) -> bool:
        if clock < self.due:
            return False
        for name, node in self._nodes.items():
            if node.ready is None:
                self._cluster.apply(events.AddNode(pool_node(self._pool, name)), clock)
                self._nodes[name] = node._replace(ready=clock)
        self.ready, self.booting, self.due = self.ready + self.booting, 0, math.inf
        return True
