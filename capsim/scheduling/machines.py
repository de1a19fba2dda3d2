"""A cluster as a node autoscaler sees it and acts on it: the `FleetView` of its contract."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import count
from operator import attrgetter
from typing import cast

from capsim.autoscalers.nodes.contract import INSTANT, DrainRules, Machine, Offering, PodView
from capsim.kube.labels import Taint
from capsim.kube.node_pool import MAX_NODES, NodePool
from capsim.records.cost import NodeTiming
from capsim.scheduling import events
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.drains import Removal
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.nodes import Node, pool_node
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.trials import Layout, Rooms

_SHUNNED = Taint.model_construct(key="DeletionCandidateOfClusterAutoscaler", effect="PreferNoSchedule")


class Machines:
    def __init__(self, cluster: SimulatedCluster, pools: Sequence[NodePool]) -> None:
        self._cluster, self._pools, self._rooms = cluster, pools, Rooms()
        self.machines: dict[str, Machine] = {}
        self.booting: dict[Machine, float] = {}
        self.removals: dict[Machine, Removal] = {}
        self.twins: dict[Machine, Machine] = {}
        self.timings: dict[str, NodeTiming] = {}
        self.offerings: Sequence[Offering] = self._offer()
        self._on_offer = [pool_node(one.pool, f"offering/{n}", one.zone) for n, one in enumerate(self.offerings)]
        self._coming: dict[str, Node] = {}
        """Those that boot."""
        self.staying, self.in_zone = Counter[str](), Counter[str | None]()
        self.pending: Sequence[PodView] = []
        self.nominees: Sequence[tuple[PodView, str]] = []
        self.version, self._all_ready = 0, -math.inf
        self.on_leaving: Callable[[Machine], None] = lambda machine: None
        self.paid, self._numbers = Counter[str](), Counter[str]()
        self._serials = count()
        self._shapes: dict[str, Pod] = {}
        self._roomy: set[Machine] = set()
        self._cordoned: set[Machine] = set()
        """By someone else, before their drain."""
        self._has_rules = self._has_preferences = False
        self._layouts: dict[bool, tuple[int, Layout]] = {}
        self._spare: dict[str, int] = {}
        self._spare_at = (0, 0.0)

    @property
    def leaving(self) -> Collection[Machine]:
        return self.removals

    @property
    def has_budgets(self) -> bool:
        return bool(self._cluster.budgets)

    @property
    def settled(self) -> float:
        if self._cluster.budgets.failing:
            return math.inf
        return self._all_ready if self.has_budgets else -math.inf

    def hosts(self) -> list[Machine]:
        return sorted(self._roomy, key=attrgetter("number"))

    def budgets_of(self, pod: PodView) -> Sequence[str]:
        return self._cluster.budgets.of(cast("Pod", pod))

    def disruptions_allowed(self, budget: str, clock: float) -> int:
        if self._spare_at != (self.version, clock):
            self._spare_at, self._spare = (self.version, clock), {}
        if budget not in self._spare:
            self._spare[budget] = self._cluster.budgets.spare(budget, clock)
        return self._spare[budget]

    def may_evict(self, pod: PodView, clock: float) -> bool:
        budgets = self.budgets_of(pod)
        return not budgets or (len(budgets) == 1 and self.disruptions_allowed(budgets[0], clock) > 0)

    def is_pinned(self, pod: PodView) -> bool:
        return self._cluster.budgets.pins(cast("Pod", pod))

    def launchable(self, pool: NodePool | None = None) -> int:
        room = MAX_NODES - len(self.machines)
        return min(room, pool.max - self.paid[pool.name]) if pool else room

    def layout(self, every_zone: bool = False, preferences: bool = False) -> Layout | None:
        if not (self._has_rules or (preferences and self._has_preferences)):
            return None
        version, layout = self._layouts.get(every_zone, (None, None))
        if layout is None or version != self.version:
            layout = Layout(self._cluster.table.copy())
            for node in (*self._coming.values(), *self._on_offer * every_zone):
                layout.add(node)
            self._layouts[every_zone] = self.version, layout
        return layout.copy()

    def offering_of(self, machine: Machine) -> Offering:
        return next(one for one in self.offerings if one.pool is machine.pool and one.zone == machine.zone)

    def launch(self, offering: Offering, clock: float) -> Machine:
        pool = offering.pool
        name = self._next_name(pool)
        self._coming[name] = pool_node(pool, name, offering.zone)
        room = self._rooms.of(NodeInfo.empty(self._coming[name]))
        machine = Machine(name, next(self._serials), room, pool, offering.zone, clock, is_ready=False)
        self.machines[name] = machine
        self.booting[machine] = clock + pool.boot
        self.timings[name] = NodeTiming(name, pool.name, pool.price, clock)
        self.paid[pool.name] += 1
        self._count(machine, 1)
        return machine

    def boot(self, clock: float, at_once: bool = False) -> bool:
        """Whether any node became Ready."""
        booted = [machine for machine, time in self.booting.items() if at_once or time <= clock + INSTANT]
        for machine in booted:
            del self.booting[machine]
            self._cluster.apply(events.AddNode(self._coming.pop(machine.name)), clock)
            self.timings[machine.name] = self.timings[machine.name]._replace(ready=clock)
        return bool(booted)

    def drain(self, machine: Machine, rules: DrainRules, clock: float, after: Machine | None = None) -> None:
        self.removals[machine] = Removal(machine.name, rules, clock, after)
        if not machine.is_leaving:
            machine.is_leaving = True
            if (info := self._cluster.info(machine.name)) and info.node.unschedulable:
                self._cordoned.add(machine)
            self._cluster.apply(events.Cordon(machine.name), clock)
            self.timings[machine.name] = self.timings[machine.name]._replace(drained=clock)
            self._count(machine, -1)
            self.on_leaving(machine)

    def keep(self, machine: Machine, clock: float) -> None:
        """Its drain is given up."""
        del self.removals[machine]
        machine.is_leaving = False
        if machine not in self._cordoned:
            self._cluster.apply(events.Uncordon(machine.name), clock)
        self.timings[machine.name] = self.timings[machine.name]._replace(drained=None)
        self._count(machine, 1)

    def remove(self, machine: Machine, clock: float) -> None:
        del self.removals[machine], self.machines[machine.name]
        self._cluster.apply(events.RemoveNode(machine.name), clock)
        self.timings[machine.name] = self.timings[machine.name]._replace(gone=clock)
        self.paid[_pool_of(machine).name] -= 1
        self.version += 1

    def shun(self, machine: Machine, is_shunned: bool, clock: float) -> None:
        self._cluster.set_taints(machine.name, _pool_of(machine).taints + (_SHUNNED,) * is_shunned, clock)

    def catch_up(self) -> list[Machine]:
        """With what has happened in the cluster. It gives the nodes that have changed."""
        cluster, changed = self._cluster, []
        if cluster.queue or self.pending or self.nominees:
            self._read_queue()
        names, cluster.touched = cluster.touched, {}
        for name in names:
            if (info := cluster.info(name)) and (machine := self._read_node(info)):
                changed.append(machine)
        self.version += bool(changed)
        return changed

    def _read_queue(self) -> None:
        pods = list(self._cluster.queue)
        pending = [pod for pod in pods if pod.status.nominated_node not in self.machines]
        nominees = [(pod, node) for pod in pods if (node := pod.status.nominated_node or "") in self.machines]
        if (pending, nominees) != (self.pending, self.nominees):
            self._learn(pods)
            self.pending, self.nominees, self.version = pending, nominees, self.version + 1

    def _read_node(self, info: NodeInfo) -> Machine | None:
        pods = list(info.pods)
        self._learn(pods)
        running, room = [pod for pod in pods if pod.status.state is State.RUNNING], self._rooms.of(info)
        if (machine := self.machines.get(info.name)) is None:
            machine = self.machines[info.name] = Machine(info.name, next(self._serials), room)
        elif machine.is_ready and machine.room is room and machine.pods == pods and machine.running == running:
            return None
        machine.is_ready, machine.room, machine.pods, machine.running = True, room, pods, running
        self._sort(machine)
        for pod in running:
            self._all_ready = max(self._all_ready, (pod.status.bound or 0) + pod.startup)
        return machine

    def _sort(self, machine: Machine) -> None:
        if not machine.is_leaving and any(map(machine.room.slots, self._shapes.values())):
            self._roomy.add(machine)
        else:
            self._roomy.discard(machine)

    def _learn(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            if pod.shape not in self._shapes:
                self._shapes[pod.shape] = pod
                self._has_rules |= bool(pod.terms.required)
                self._has_preferences |= bool(pod.terms.preferred_spread or pod.terms.preferred)
                self._rooms.learn(pod)
                self.offerings = self._offer()
                for name, machine in self.machines.items():
                    info = self._cluster.info(name) or NodeInfo.empty(self._coming[name])
                    machine.room = self._rooms.of(info)
                    self._sort(machine)

    def _offer(self) -> list[Offering]:
        nodes = [(pool, zone, pool_node(pool, "new/", zone)) for pool in self._pools for zone in pool.zones or [None]]
        return [Offering(pool, zone, node.labels, self._rooms.of(NodeInfo.empty(node))) for pool, zone, node in nodes]

    def _next_name(self, pool: NodePool) -> str:
        while True:
            self._numbers[pool.name] += 1
            if (name := f"{pool.name}-{self._numbers[pool.name]}") not in self.machines:  # a fixed node may have it
                return name

    def _count(self, machine: Machine, change: int) -> None:
        self.staying[_pool_of(machine).name] += change
        self.in_zone[machine.zone] += change
        self._sort(machine)
        self.version += 1


def _pool_of(machine: Machine) -> NodePool:
    return cast("NodePool", machine.pool)
