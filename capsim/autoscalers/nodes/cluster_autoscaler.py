"""cluster-autoscaler 1.36.1. Paths are under its cluster-autoscaler/."""

import math
from collections.abc import Sequence
from itertools import islice

from capsim.autoscalers.nodes.contract import (
    INSTANT,
    DrainRules,
    FleetView,
    Machine,
    NodeAutoscaler,
    PodView,
    next_tick,
)
from capsim.autoscalers.nodes.plan import Claim, Plan
from capsim.autoscalers.nodes.spec import ClusterAutoscalerSpec
from capsim.kube.node_pool import NodePool
from capsim.kube.resources import CPU, MEMORY, Resources
from capsim.units import millicores

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_YOUNG = 2
"""unschedulablePodTimeBuffer, in core/static_autoscaler.go."""
# The defaults of flags, in config/flags/flags.go.
_EXPENDABLE_BELOW = -10
_MOST_A_SCALE_UP = 1000
_MOST_SOFT_TAINTS = 10
_RECHECK = 300
_DRAIN = DrainRules(delay=5, first_retry=10, longest_retry=10, patience=120, poll=5)
"""node-delete-delay-after-taint, max-pod-eviction-time, and the constants of core/scaledown/actuation/drain.go."""


class ClusterAutoscaler(NodeAutoscaler):
    """A loop that would find what the last one found is not run, and the next keeps to the same beat."""

    def __init__(self, fleet: FleetView, spec: ClusterAutoscalerSpec, first_tick: float) -> None:
        self._fleet, self._spec, self._tick = fleet, spec, first_tick
        self._version, self._wake = -1, math.inf
        self._known: set[PodView] = set()
        self._last_scale_up = -math.inf
        self._underused: dict[Machine, tuple[NodePool, list[PodView]]] = {}
        """Each with the pods that would have to move."""
        self._unneeded: dict[Machine, float] = {}
        """Since when."""
        self._unremovable: dict[Machine, float] = {}
        """Until when."""
        self._deleting: dict[Machine, bool] = {}
        """Whether it has to be drained."""
        self._shunned: dict[Machine, None] = {}

    def notice(self, machine: Machine, clock: float) -> None:
        pods = [pod for pod in machine.pods if pod.priority >= _EXPENDABLE_BELOW]
        if machine.pool and _utilization(machine.pool, pods) <= self._spec.scale_down_utilization_threshold:
            self._underused[machine] = machine.pool, pods
        else:
            self._underused.pop(machine, None)

    def forget(self, machine: Machine) -> None:
        for known in (self._underused, self._unneeded, self._unremovable):
            known.pop(machine, None)

    def provision(self, clock: float) -> bool:
        return self._scale_up(self._filter_out_schedulable()[1], clock)

    def step(self, clock: float) -> None:
        fleet, interval = self._fleet, self._spec.scan_interval
        self._tick = next_tick(self._tick, interval, clock)
        if fleet.version != self._version:
            self._wake = clock
            if not self._known.issuperset(fleet.pending):  # loop/trigger.go: a new unschedulable pod ends the wait
                self._tick = clock
        if max(self._tick, self._wake) <= clock + INSTANT:
            self._known, self._wake, self._tick = set(fleet.pending), math.inf, clock + interval
            self._version = fleet.version
            self._run_once(clock)
            if fleet.version != self._version or clock < fleet.settled:
                self._wake = clock
        self.due = next_tick(self._tick, interval, self._wake)

    def _run_once(self, clock: float) -> None:
        """RunOnce, in core/static_autoscaler.go. A loop that scales up is followed at once by the next."""
        while True:
            plan, pods = self._filter_out_schedulable()
            are_young = bool(pods) and min(pod.created for pod in pods) + _YOUNG > clock + INSTANT
            if are_young or not self._scale_up(pods, clock):
                break
            self._last_scale_up = clock
        occupied = self._find_unneeded(plan, clock)
        if are_young:
            self._wake = clock
        else:
            self._scale_down(occupied, clock)
        self._update_soft_taints(clock)

    def _filter_out_schedulable(self) -> tuple[Plan, list[PodView]]:
        """core/podlistprocessor: the pods that fit on no node, be it there or on its way."""
        fleet, underused = self._fleet, self._underused
        pods = [*fleet.pending, *(pod for one in fleet.leaving if one in self._deleting for pod in one.running)]
        # Any order would do. In this one, few pods are moved to a node that is then itself tried.
        busy = [machine for machine in fleet.hosts() if machine not in underused]
        plan = Plan(fleet, [*busy, *reversed(self._candidates())], fleet.layout())
        for machine in fleet.leaving:
            plan.close(machine)
        for pod, node in fleet.nominees:
            plan.hold(pod, fleet.machines[node])
        # Upstream leaves the order of equal priorities to chance. This one agrees with the estimate.
        pods.sort(key=lambda pod: (-pod.priority, -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0)))
        return plan, [pod for pod in pods if pod.priority >= _EXPENDABLE_BELOW and not plan.place(pod)]

    def _scale_up(self, pods: Sequence[PodView], clock: float) -> bool:
        """One pool grows: that with the least waste, or of equals the first."""
        if not pods:
            return False
        pools = {offering.pool.name: offering.pool for offering in self._fleet.offerings}
        options = [claims for pool in pools.values() if (claims := self._estimate(pool, pods))]
        for claim in min(options, key=_waste, default=()):
            self._fleet.launch(claim.options[0], clock)
        return bool(options)

    def _estimate(self, pool: NodePool, pods: Sequence[PodView]) -> list[Claim]:
        """estimator/binpacking_estimator.go: first fit, with the largest pods first."""
        if not self._fleet.launchable(pool):
            return []
        offerings, size = [one for one in self._fleet.offerings if one.pool is pool], _allocatable(pool)
        plan, refused = self._filter_out_schedulable()[0], None
        for pod in sorted(pods, key=lambda pod: -sum(pod.requests.get(r, 0) / size[r] for r in size)):
            # Once one zone has a new node, a pod that is spread may fit in another that has room already.
            if pod.shape != refused and not (plan.place(pod) or plan.join(pod)):
                is_taken = len(plan.claims) < _MOST_A_SCALE_UP and plan.claim(pod, offerings)
                refused = None if is_taken else pod.shape
        return plan.claims

    def _candidates(self) -> list[Machine]:
        """processors/scaledowncandidates: empty nodes first, and then those that were unneeded before."""
        underused = self._underused
        empty = (machine for machine, (_, pods) in underused.items() if not pods)
        return list(dict.fromkeys((*empty, *filter(underused.__contains__, self._unneeded), *underused)))

    def _find_unneeded(self, plan: Plan, clock: float) -> set[Machine]:
        """categorizeNodes, in core/scaledown/planner/planner.go. It gives those that would have to be drained."""
        fleet, before, occupied = self._fleet, self._unneeded, set()
        self._unremovable = {machine: until for machine, until in self._unremovable.items() if until > clock + INSTANT}
        candidates, most = self._candidates(), len(before) + 2 * self._spec.max_scale_down_parallelism
        self._unneeded, allowed = {}, dict[str, int]()
        for machine in candidates:
            pool, pods = self._underused[machine]
            if machine.is_held or machine in self._unremovable or fleet.staying[pool.name] <= pool.min:
                continue
            if len(self._unneeded) >= most:
                self._wake = clock
                break
            pods = pods + plan.guests.get(machine, [])
            barred = {*fleet.booting, *(twin for old, twin in fleet.twins.items() if old is not machine)}
            if not self._may_drain(pods, allowed, clock) or not plan.move(machine, pods, barred):
                self._unremovable[machine] = clock + _RECHECK
                continue
            self._unneeded[machine] = before.get(machine, clock)
            if pods:
                occupied.add(machine)
            for pod in pods if allowed else ():
                for budget in fleet.budgets_of(pod):
                    allowed[budget] = allowed.get(budget, fleet.disruptions_allowed(budget, clock)) - 1
        self._wake = min([self._wake, *self._unremovable.values()])
        return occupied

    def _may_drain(self, pods: Sequence[PodView], allowed: dict[str, int], clock: float) -> bool:
        """simulator/drainability/rules. `allowed` is what the nodes before this one have left of each budget."""
        fleet = self._fleet
        for pod in pods:
            safe = pod.annotations.get(SAFE_TO_EVICT)
            if safe in ("false", "on-completion"):
                return False
            for budget in fleet.budgets_of(pod) if fleet.has_budgets else ():
                if allowed.setdefault(budget, fleet.disruptions_allowed(budget, clock)) < 1 and safe != "true":
                    return False
        return True

    def _scale_down(self, occupied: set[Machine], clock: float) -> None:
        """RemovableAt, in core/scaledown/unneeded/nodes.go, and CropNodes, in core/scaledown/budgets/budgets.go."""
        fleet, spec, ripe = self._fleet, self._spec, []
        cooled = self._last_scale_up + spec.scale_down_delay_after_add
        if cooled > clock + INSTANT:
            self._wake = min(self._wake, cooled if self._unneeded else math.inf)
            return
        for machine, since in self._unneeded.items():
            if (time := since + spec.scale_down_unneeded_time) <= clock + INSTANT:
                ripe.append(machine)
            elif time < self._wake:
                self._wake = time
        self._deleting = deleting = {one: drained for one, drained in self._deleting.items() if one in fleet.leaving}
        for machine in sorted(ripe, key=occupied.__contains__):
            pool, is_drained = self._underused[machine][0], machine in occupied
            is_full = is_drained and sum(deleting.values()) >= spec.max_drain_parallelism
            if is_full or len(deleting) >= spec.max_scale_down_parallelism:
                break
            if fleet.staying[pool.name] > pool.min:
                deleting[machine] = is_drained
                fleet.drain(machine, _DRAIN, clock)

    def _update_soft_taints(self, clock: float) -> None:
        """core/scaledown/actuation/softtaint.go. New pods then keep off unneeded nodes while others have room."""
        self._shunned = shunned = {machine: None for machine in self._shunned if machine.name in self._fleet.machines}
        changes = [machine for machine in shunned if machine not in self._unneeded and not machine.is_leaving]
        changes += [machine for machine in self._unneeded if machine not in shunned]
        for machine in islice(changes, _MOST_SOFT_TAINTS):
            self._fleet.shun(machine, machine not in shunned, clock)
            if machine in shunned:
                del shunned[machine]
            else:
                shunned[machine] = None
        if len(changes) > _MOST_SOFT_TAINTS:
            self._wake = clock


def _allocatable(pool: NodePool) -> Resources:
    return {CPU: millicores(pool.cpu)} | ({MEMORY: int(pool.memory)} if pool.memory else {})


def _utilization(pool: NodePool, pods: Sequence[PodView]) -> float:
    """simulator/utilization/info.go. DaemonSets count, since ignore-daemonsets-utilization is off."""
    cpu, memory = millicores(pool.daemonsets.cpu), pool.daemonsets.memory
    for pod in pods:
        cpu += pod.requests.get(CPU, 0)
        memory += pod.requests.get(MEMORY, 0)
    return max(cpu / millicores(pool.cpu), memory / (pool.memory or math.inf))


def _waste(claims: Sequence[Claim]) -> float:
    """expander/waste/waste.go: the idle shares of CPU and of memory, added. Memory without an end is all idle."""
    size, pods = _allocatable(claims[0].options[0].pool), [pod for claim in claims for pod in claim.pods]
    return 2 - sum(sum(pod.requests.get(r, 0) for pod in pods) / (size[r] * len(claims)) for r in size)
