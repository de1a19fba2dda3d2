"""How Karpenter packs pods into NodeClaims. Paths are under its pkg/controllers/provisioning/."""

import math
from collections.abc import Collection, Container, Iterable, Sequence

from capsim.autoscalers.nodes.contract import FleetView, Machine, Offering, PodView
from capsim.autoscalers.nodes.plan import Plan
from capsim.autoscalers.nodes.spec import Limits
from capsim.kube.node_pool import NodePool
from capsim.kube.resources import CPU, MEMORY
from capsim.units import millicores

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def is_protected(pod: PodView) -> bool:
    return pod.annotations.get(DO_NOT_DISRUPT) == "true"


def displaced(fleet: FleetView) -> list[PodView]:
    """The pods of nodes that are leaving. They get room as if they were Pending."""
    return [pod for machine in fleet.leaving for pod in machine.running if not is_protected(pod)]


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
    offerings: Sequence[Offering],
    candidates: Collection[Machine] = (),
    unsettled: Container[Machine] = (),
    most_claims: float = math.inf,
) -> Plan | None:
    """Solve, in scheduling/scheduler.go. With `candidates` it is SimulateScheduling, in ../disruption/helpers.go.

    That gives None unless all pods but the Pending ones get room, with at most `most_claims` new nodes. Those of the
    candidates must not need a node that is booting or `unsettled`.
    """
    hosts = sorted(fleet.hosts(), key=lambda machine: not machine.is_ready)
    plan, remaining = Plan(fleet, hosts, every_zone=True), Remaining(fleet, limits, candidates)
    for machine in (*fleet.leaving, *candidates):
        plan.close(machine)
    moving = dict.fromkeys(pod for machine in candidates for pod in machine.running)
    pods = sorted((*fleet.pending, *moving, *displaced(fleet)), key=_largest_first)
    while True:
        left, refused = [], None
        for pod in pods:
            if pod.shape == refused and not candidates:
                left.append(pod)
            elif host := plan.place(pod, unsettled if pod in moving else ()):
                if not host.is_ready and pod in moving:
                    return None
            elif not plan.join(pod, emptiest=True):
                if claim := plan.claim(pod, [one for one in offerings if remaining.allows(one.pool)]):
                    if len(plan.claims) > most_claims:
                        return None
                    remaining.take([option.pool for option in claim.options])
                else:
                    left.append(pod)
                    refused = pod.shape
        if len(left) in (0, len(pods)):  # else one that was placed later may be what another has an affinity to
            return None if candidates and left and not set(left) <= set(fleet.pending) else plan
        pods = left


def _largest_first(pod: PodView) -> tuple[int, int, float]:
    """scheduling/queue.go."""
    return -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0), pod.created
