"""The cluster that all of a scenario's pods share: a scheduler of `capsim.scheduling`, and the pools' autoscaler."""

import math
from collections.abc import Mapping, Sequence
from itertools import count

from capsim.autoscalers.nodes.contract import Calendar
from capsim.errors import CapsimError, blaming
from capsim.records.cost import NodeTiming
from capsim.scenario.model import Scenario
from capsim.scenario.pools import pools_in_force
from capsim.scenario.service import ServiceSpec
from capsim.scheduling import AddBudget, Delete, Event, Pod, PriorityQueue, State, Submit, create_scheduler
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.fleet import Fleet
from capsim.sim.engine import Streams, Timer
from capsim.sim.maintenance import Timetable
from capsim.sim.objects import NAMESPACE, budget_of, fixed_nodes, pause_pod, replica_of
from capsim.sim.placement import RETRY_SECONDS, Tenant


class Nodes(Timer):
    """A `Host`. The cluster's clock is the calendar's, as Maint's annotation is."""

    def __init__(self, scenario: Scenario, epoch: float, seed: int = 0) -> None:
        self._scenario, self._epoch = scenario, epoch
        self._scheduler, self._culprit = create_scheduler(scenario.scheduler), f"The scheduler {scenario.scheduler}"
        self.cluster = cluster = SimulatedCluster(fixed_nodes(scenario), PriorityQueue(), epoch)
        self._moved: list[Pod] = []
        cluster.on_move = self._moved.append
        self.fleet = None
        if scenario.node_pools:
            phase = Streams(seed, "capsim:nodes").cluster_timers.random()
            calendar = Calendar(epoch, scenario.load.speedup)
            self.fleet = Fleet(cluster, pools_in_force(scenario), scenario.node_autoscaler_spec, phase, calendar)
        self._timetable = Timetable(scenario, epoch, cluster, self.fleet)
        self._tenancies: dict[str | None, _Tenancy] = {}
        self._probed: list[_Tenancy] = []
        """Those whose budget a failed probe would tighten."""
        self._opening: list[Event] | None = []
        self._clock, self._wake_clock = -math.inf, math.inf

    def admit(self, service: ServiceSpec, tenant: Tenant) -> "_Tenancy":
        tenancy = self._tenancy(replica_of(self._scenario, service), f"{service.name}/" * bool(service.name), tenant)
        if budget := budget_of(service):
            self.cluster.apply(AddBudget(budget), self._epoch)
            self._probed += [tenancy] * any(service.probes)
        return tenancy

    def open(self) -> None:
        """Place the pods that open the run, on the nodes that they have had for long."""
        now = self.due if self.due < math.inf else -self._scenario.load.warmup
        if self._scenario.headroom:
            headroom = _Headroom()
            headroom.placement = self._tenancy(pause_pod(self._scenario), "capsim:headroom/", headroom)
            headroom.add(self._scenario.headroom, now)
        events, self._opening = self._opening or [], None
        for event in events:
            self.apply(event, now)
        clock = self._clock_at(now)
        while True:
            is_busy = self._take_turn(now, clock)
            if not (self.fleet and self.fleet.open(clock)):
                break
        self._set_due(now, is_busy)

    def fire(self, now: float) -> None:
        clock, is_busy = self._clock_at(now), False
        while True:
            is_busy |= self._take_turn(now, clock)
            if not (self.fleet and self.fleet.step(clock)):
                break
        self._set_due(now, is_busy)

    def apply(self, event: Event, now: float) -> None:
        """The scheduler has its turn at once."""
        self.due = min(self.due, now)
        if self._opening is None:
            self.cluster.apply(event, self._clock_at(now))
        else:  # each service begins at a time of its own, and the cluster's clock must not fall
            self._opening.append(event)

    def timings(self, end: float) -> list[NodeTiming]:
        def since_zero(clock: float | None) -> float | None:
            return None if clock is None or clock - self._epoch > end else clock - self._epoch

        return [
            NodeTiming(name, pool, price, launched - self._epoch, *map(since_zero, later))
            for name, pool, price, launched, *later in (self.fleet.timings() if self.fleet else ())
            if launched - self._epoch <= end
        ]

    def _tenancy(self, template: Pod, prefix: str, tenant: Tenant) -> "_Tenancy":
        self._tenancies[template.owner] = tenancy = _Tenancy(self, template, prefix, tenant)
        return tenancy

    def _clock_at(self, now: float) -> float:
        """Rounding must not leave it just short of a time that was asked for."""
        asked = self._wake_clock if now >= self._wake_clock - self._epoch else -math.inf
        self._clock = max(self._clock, self._epoch + now, asked)
        return self._clock

    def _take_turn(self, now: float, clock: float) -> bool:
        """Whether the scheduler may be able to do more after a back-off."""
        if self._probed:
            self.cluster.budgets.failing = {pod for tenancy in self._probed for pod in tenancy.failing(now)}
        self._timetable.apply(now, clock)
        self._tell_tenants(now)
        for tenancy in self._tenancies.values():
            tenancy.tenant.clear_away(now)
        self.cluster.expire(clock)
        self._tell_tenants(now)
        with blaming(self._culprit):
            acted = self.cluster.schedule(self._scheduler, clock)
        self._tell_tenants(now)
        return acted and bool(self.cluster.queue)

    def _set_due(self, now: float, is_busy: bool) -> None:
        with blaming(self._culprit):
            wanted = (
                now
                if is_busy or self.cluster.budgets.failing
                else self._scheduler.idle_until(self._clock) - self._epoch
            )
        self.due = math.inf  # unless a pod that was just evicted is gone already
        gone = min(tenancy.tenant.clear_away(now) for tenancy in self._tenancies.values())
        self._wake_clock = min(self.cluster.next_eviction, self.fleet.due if self.fleet else math.inf)
        soonest = min(max(now + RETRY_SECONDS, wanted), gone, self._timetable.due, self._wake_clock - self._epoch)
        self.due = max(min(soonest, self.due), now, 0.0)  # no controller runs in the warm-up

    def _tell_tenants(self, now: float) -> None:
        if not self._moved:
            return
        moved = dict.fromkeys(self._moved)
        self._moved.clear()
        for owner, tenancy in self._tenancies.items():
            own = [pod for pod in moved if pod.owner == owner and pod.name in tenancy.is_bound]
            bound = [pod for pod in own if not tenancy.is_bound[pod.name]]
            for pod in bound:
                self._check_binding(pod)
            tenancy.follow(now, bound, [pod for pod in own if pod.status.state is not State.RUNNING])

    def _check_binding(self, pod: Pod) -> None:
        """On a real cluster the ReplicaSet would replace such a pod, only for the same to happen again."""
        node = pod.status.node or ""
        if pod.status.state is State.FAILED:
            raise CapsimError(f"{self._culprit} bound {pod.name} to a full node, {node}. Make it check for room.")
        if (info := self.cluster.info(node)) and info.node.unschedulable and not pod.spec.tolerations:
            raise CapsimError(
                f"{self._culprit} bound {pod.name} to {node}, which is cordoned for maintenance or removal. "
                "Make it pass over a node that is unschedulable."
            )


class _Tenancy:
    """A `Placement`: one ReplicaSet's pods in the cluster."""

    def __init__(self, nodes: Nodes, template: Pod, prefix: str, tenant: Tenant) -> None:
        self._nodes, self._template, self._prefix, self.tenant = nodes, template, prefix, tenant
        self.is_bound: dict[str, bool] = {}
        """Of the pods that it still wants, by their names in the cluster."""

    def want(self, replicas: int) -> None:
        self._nodes.cluster.budgets.replicas[self._template.owner or ""] = replicas

    def add(self, pod: str, now: float) -> None:
        self.is_bound[self._prefix + pod] = False
        self._nodes.apply(Submit(self._template.named(self._prefix + pod)), now)

    def delete(self, pod: str, now: float) -> None:
        if self.is_bound.pop(self._prefix + pod, None) is not None:
            self._nodes.apply(Delete(NAMESPACE, self._prefix + pod), now)

    def release(self, pod: str, now: float) -> None:
        self._nodes.apply(Delete(NAMESPACE, self._prefix + pod, grace=0), now)

    def failing(self, now: float) -> list[Pod]:
        return [self._nodes.cluster.pods[f"{NAMESPACE}/{self._prefix}{pod}"] for pod in self.tenant.failing(now)]

    def follow(self, now: float, bound: Sequence[Pod], evicted: Sequence[Pod]) -> None:
        self.is_bound.update((pod.name, True) for pod in bound)
        for pod in evicted:
            del self.is_bound[pod.name]
        if bound or evicted:
            own = slice(len(self._prefix), None)
            nodes = {pod.name[own]: pod.status.node or "" for pod in bound}
            self.tenant.follow(now, nodes, [pod.name[own] for pod in evicted])


class _Headroom:
    """A `Tenant`: the Deployment of pause pods, which go at once and hold no requests."""

    placement: _Tenancy

    def __init__(self) -> None:
        self._numbers = count(1)

    def add(self, pods: int, now: float) -> None:
        for _ in range(pods):
            self.placement.add(f"pause-{next(self._numbers)}", now)

    def follow(self, now: float, bound: Mapping[str, str], evicted: Sequence[str]) -> None:
        self.add(len(evicted), now)

    def failing(self, now: float) -> Sequence[str]:
        return ()

    def clear_away(self, now: float) -> float:
        return math.inf
