"""The nodes of the pools: it boots, drains and removes them in a cluster, as a node autoscaler decides."""

import math
from collections.abc import Sequence

from capsim.autoscalers.nodes.cluster_autoscaler import ClusterAutoscaler
from capsim.autoscalers.nodes.contract import Calendar, DrainRules, NodeAutoscaler
from capsim.autoscalers.nodes.karpenter import POLL, Karpenter
from capsim.autoscalers.nodes.spec import KarpenterSpec, NodeAutoscalerSpec
from capsim.kube.node_pool import NodePool
from capsim.kube.resources import CPU, MEMORY
from capsim.records.cost import NodeTiming
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.machines import Machines
from capsim.scheduling.pods import Pod

_AS_KUBECTL, _AS_THE_CLOCK = DrainRules(), Calendar()


class Fleet:
    """Nodes are named POOL-1 and up. Times are the cluster's clock, and never fall."""

    def __init__(
        self,
        cluster: SimulatedCluster,
        pools: Sequence[NodePool],
        spec: NodeAutoscalerSpec,
        phase: float,
        calendar: Calendar = _AS_THE_CLOCK,
    ) -> None:
        """`phase` is from 0 to 1, and sets when the autoscaler's loop ticks."""
        self._cluster, self._pools, self._view = cluster, pools, Machines(cluster, pools)
        self._autoscaler: NodeAutoscaler
        if isinstance(spec, KarpenterSpec):
            self._autoscaler = Karpenter(self._view, spec, phase * POLL, calendar)
        else:
            self._autoscaler = ClusterAutoscaler(self._view, spec, phase * spec.scan_interval)
        self._view.on_leaving = self._autoscaler.forget
        self._held_back: list[Pod] = []
        self.due = math.inf
        """When `step` must be called, even if no pod has come or gone."""

    @property
    def booting(self) -> int:
        """This and `ready` are the nodes that are paid for: those that do not take pods yet, and the others."""
        return len(self._view.booting)

    @property
    def ready(self) -> int:
        return self._view.paid.total() - self.booting

    def open(self, clock: float) -> bool:
        """Add at once each pool's `min`, or else the nodes that Pending pods would get. Whether to call it again."""
        view = self._view
        self._catch_up(-math.inf)
        if self._held_back:
            self._release_largest()
            return True
        if self._keep_minimum(clock) or self._autoscaler.provision(clock):
            view.boot(clock, at_once=True)
            # A scheduler that spreads small pods first leaves no room for large ones. Time would have mended that.
            self._held_back = list(self._cluster.queue)
            for pod in self._held_back:
                self._cluster.queue.delete(pod.key)
            self._release_largest()
            return True
        for machine in reversed(list(view.machines.values())):
            if machine.pool and not machine.pods and view.staying[machine.pool.name] > machine.pool.min:
                view.drain(machine, _AS_KUBECTL, clock)
                view.remove(machine, clock)
                del view.timings[machine.name]
        self.due = clock
        return False

    def step(self, clock: float) -> bool:
        """After every turn of the scheduler. Whether it changed a node or evicted a pod, so that another is due."""
        view = self._view
        self._catch_up(clock)
        # The autoscaler must not look before the scheduler has seen a new node, or the ReplicaSet an eviction.
        if view.boot(clock) | self._advance_removals(clock):
            self.due = clock
            return True
        self._autoscaler.step(clock)
        self._keep_minimum(clock)
        has_changed = self._advance_removals(clock)
        removals = (removal.due for removal in view.removals.values())
        self.due = min([self._autoscaler.due, *view.booting.values(), *removals])
        return has_changed or self.due <= clock

    def replace(self, node: str, clock: float) -> None:
        """Launch a node like this one, limits allowing, and keep it until this one is gone."""
        view, old = self._view, self._view.machines.get(node)
        if not (old and old.pool) or old.is_leaving or old in view.twins:
            return
        if view.launchable(old.pool) > 0 and self._autoscaler.allows(old.pool):
            view.twins[old] = view.launch(view.offering_of(old), clock)
            self._hold()
            self.due = min(self.due, clock)

    def retire(self, node: str, clock: float) -> None:
        """Drain it, and then remove it. This and `replace` pass over a node that does not exist."""
        if (machine := self._view.machines.get(node)) and machine.pool and self._cluster.info(node):
            self._view.drain(machine, _AS_KUBECTL, clock)
            self.due = min(self.due, clock)

    def timings(self) -> list[NodeTiming]:
        """Of every node so far, with None for what has not happened."""
        return list(self._view.timings.values())

    def _catch_up(self, clock: float) -> None:
        for machine in self._view.catch_up():
            if machine.pool and not machine.is_leaving:
                self._autoscaler.notice(machine, clock)
        if self._view.twins:
            self._hold()

    def _advance_removals(self, clock: float) -> bool:
        """Whether that gave the scheduler anything to do."""
        view, has_changed = self._view, False
        for machine, removal in list(view.removals.items()):
            outcome = removal.advance(self._cluster, clock)
            if outcome == "done":
                view.remove(machine, clock)
            elif outcome == "given up":
                view.keep(machine, clock)
                self._autoscaler.notice(machine, clock)
            has_changed |= outcome is not None and (outcome != "done" or bool(machine.pods or self._cluster.queue))
        return has_changed

    def _keep_minimum(self, clock: float) -> bool:
        """As the cloud's group would, when a node of it is retired or expires."""
        view, before = self._view, self._view.version
        for pool in self._pools:
            while view.staying[pool.name] < pool.min and view.launchable(pool) > 0:
                offerings = (one for one in view.offerings if one.pool is pool)
                view.launch(min(offerings, key=lambda one: view.in_zone[one.zone]), clock)
        return view.version != before

    def _hold(self) -> None:
        """A twin stays while the old node does, and the old node until the twin is Ready."""
        view = self._view
        for old, twin in view.twins.items():
            old.is_held = twin.is_held = False
        view.twins = {old: twin for old, twin in view.twins.items() if old.name in view.machines}
        for old, twin in view.twins.items():
            old.is_held, twin.is_held = old.is_held or not twin.is_ready, True

    def _release_largest(self) -> None:
        def size(pod: Pod) -> tuple[int, int]:
            return pod.requests.get(CPU, 0), pod.requests.get(MEMORY, 0)

        largest = max(map(size, self._held_back), default=None)
        for pod in self._held_back:
            if size(pod) == largest:
                self._cluster.queue.push(pod)
        self._held_back = [pod for pod in self._held_back if size(pod) != largest]
