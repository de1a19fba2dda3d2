"""How Karpenter packs pods into NodeClaims. Paths are under its pkg/controllers/provisioning/."""

import math
from collections.abc import Collection, Iterable, Sequence

from capsim.autoscalers.nodes.contract import FleetView, Machine, PodView
from capsim.autoscalers.nodes.plan import Claim, Plan
from capsim.autoscalers.nodes.spec import Limits
from capsim.kube.node_pool import NodePool
from capsim.kube.resources import CPU, MEMORY
from capsim.units import millicores

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def is_protected(pod: PodView) -> bool:
    return pod.annotations.get(DO_NOT_DISRUPT) == "true"


def displaced(fleet: FleetView) -> list[PodView]:
    """The pods of nodes that are leaving. They get room as if they were Pending."""
    pods = (pod for machine in fleet.leaving for pod in machine.running)
    return [pod for pod in pods if not (is_protected(pod) or fleet.is_pinned(pod))]


class Remaining:
    """What `limits` leave. Nodes that are leaving do not count, nor do those of `without`."""

    def __init__(self, fleet: FleetView, limits: Limits, without: Iterable[Machine] = ()) -> None:
        self._cpu = math.inf if limits.cpu is None else millicores(limits.cpu)
        self._memory = math.inf if limits.memory is None else limits.memory
        if limits.cpu is not None or limits.memory is not None:
            for pool in {one.pool.name: one.pool for one in fleet.offerings}.values():
                self.take([pool], fleet.staying[pool.name] - sum(machine.pool is pool for machine in without))

    def allows(self, pool: NodePool) -> bool:
        return millicores(pool.cpu) <= self._cpu and (pool.memory or 0) <= self._memory

    def take(self, pools: Sequence[NodePool], count: int = 1) -> None:
        """subtractMax, in scheduling/scheduler.go: a claim may become any of its types, so the largest counts."""
        self._cpu -= count * max(millicores(pool.cpu) for pool in pools)
        self._memory -= count * max(pool.memory or 0 for pool in pools)


def solve(
    fleet: FleetView,
    limits: Limits,
    candidates: Collection[Machine] = (),
    unsettled: Iterable[Machine] = (),
    most_claims: float = math.inf,
) -> Plan | None:
    """Solve, in scheduling/scheduler.go. With `candidates` it is SimulateScheduling, in ../disruption/helpers.go.

    That gives None unless all pods but the Pending ones get room, with at most `most_claims` new nodes. Those of the
    candidates must not need a node that is booting or `unsettled`.
    """
    layout, remaining = fleet.layout(every_zone=True, preferences=True), Remaining(fleet, limits, candidates)
    plan = Plan(fleet, sorted(fleet.hosts(), key=lambda machine: not machine.is_ready), layout)
    for machine in (*fleet.leaving, *candidates):
        plan.close(machine)
    moving = dict.fromkeys(pod for machine in candidates for pod in machine.running)

    barred = {*unsettled, *(twin for old, twin in fleet.twins.items() if old not in candidates)}

    def add(pod: PodView) -> Machine | Claim | None:
        """A preference is given up only if not even a new node would meet it."""
        for is_strict in (True, False) if layout and layout.has_preferences(pod) else (False,):
            plan.is_strict = is_strict
            if found := plan.place(pod, barred if pod in moving else ()) or plan.join(pod, emptiest=True):
                return found
            if claim := plan.claim(pod, [one for one in fleet.offerings if remaining.allows(one.pool)]):
                remaining.take([option.pool for option in claim.options])
                return claim
        return None

    pods = sorted((*fleet.pending, *moving, *displaced(fleet)), key=_largest_first)
    while True:
        left, refused = [], None
        for pod in pods:
            if (kind := (pod.shape, pod in moving)) == refused or not (found := add(pod)):
                left.append(pod)
                refused = kind
            elif len(plan.claims) > most_claims or (pod in moving and found in fleet.booting):
                return None
        if len(left) in (0, len(pods)):  # else one that was placed later may be what another has an affinity to
            return None if candidates and left and not set(left) <= set(fleet.pending) else plan
        pods = left


def _largest_first(pod: PodView) -> tuple[int, int, float]:
    """scheduling/queue.go."""
    return -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0), pod.created
