"""Which nodes Karpenter would delete, or replace by a cheaper one. Paths are under its pkg/controllers/disruption/."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from capsim.autoscalers.nodes.contract import FleetView, Machine, Offering, PodView, Room
from capsim.autoscalers.nodes.plan import Plan
from capsim.autoscalers.nodes.provisioning import solve
from capsim.autoscalers.nodes.spec import KarpenterSpec
from capsim.kube.node_pool import NodePool
from capsim.kube.resources import CPU, MEMORY

_MOST_AT_ONCE = 101
_LEAST_SCORE = 1 / 2
"""One over BalancedK, in pkg/apis/v1/nodepool.go."""


class Candidate(NamedTuple):
    machine: Machine
    pool: NodePool
    cost: float
    """RescheduleDisruptionCost, in types.go: 1 for the node, and about 1 for each pod."""
    ratio: float
    """SavingsRatio, by which the candidates are sorted."""
    likeness: tuple[object, ...]
    """Equal for nodes of which a simulation would say the same."""

    @property
    def is_empty(self) -> bool:
        return self.cost <= 1

    @classmethod
    def of(cls, machine: Machine, pool: NodePool) -> "Candidate":
        cost, shapes = 1.0, []
        for pod in machine.running:
            cost += min(10, max(0, 1 + pod.priority / 2**25))
            shapes.append(pod.shape)
        return cls(machine, pool, cost, pool.price / cost, (pool.name, machine.zone, machine.room, *sorted(shapes)))


class Command(NamedTuple):
    candidates: Sequence[Candidate]
    options: Sequence[Offering] = ()
    """For the replacement, cheapest first. With none, the candidates are only deleted."""
    hosts: Sequence[Machine] = ()
    """Where pods are expected to go."""


class Ranking:
    """The nodes that are Ready and not leaving. Those that are alike are kept together, since few kinds occur."""

    def __init__(self) -> None:
        self.nodes: dict[Machine, Candidate] = {}
        self._groups: dict[tuple[float, bool, Hashable], dict[Machine, Candidate]] = {}

    def put(self, one: Candidate) -> None:
        self.drop(one.machine)
        self.nodes[one.machine] = one
        self._groups.setdefault((one.ratio, one.is_empty, one.likeness), {})[one.machine] = one

    def drop(self, machine: Machine) -> None:
        if one := self.nodes.pop(machine, None):
            del self._groups[key := (one.ratio, one.is_empty, one.likeness)][machine]
            if not self._groups[key]:
                del self._groups[key]

    def groups(self, are_empty: bool) -> list[Iterable[Candidate]]:
        """sortCandidates, in consolidation.go: the highest price for the least disruption comes first."""
        keys = sorted((key for key in self._groups if key[1] == are_empty), key=itemgetter(0), reverse=True)
        return [self._groups[key].values() for key in keys]


def above_minimum(fleet: FleetView, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """As many as may all go, with each pool keeping its `min`."""
    taken: dict[str, int] = {}
    for one in candidates:
        name = one.pool.name
        taken[name] = taken.get(name, 0) + 1
        if fleet.staying[name] - taken[name] >= one.pool.min:
            yield one


class Consolidation:
    """One look at the cluster as it is now."""

    def __init__(
        self, fleet: FleetView, spec: KarpenterSpec, nodes: Iterable[Candidate], unsettled: Iterable[Machine]
    ) -> None:
        """`nodes` are all that are Ready, and `unsettled` those that are still within consolidateAfter."""
        self._fleet, self._spec, self._nodes, self._unsettled = fleet, spec, nodes, unsettled
        self._slots: dict[str, int] = {}

    def multi_node(self, candidates: Sequence[Candidate]) -> Command | None:
        """firstNConsolidationOption, in multinodeconsolidation.go: a binary search for how many of the first can go."""
        low, high, best = 2, min(len(candidates), _MOST_AT_ONCE), None
        while low <= high:
            middle = (low + high) // 2
            if command := self._compute(candidates[:middle]):
                best, low = command, middle + 1
            else:
                high = middle - 1
        return best

    def single_node(self, candidates: Iterable[Candidate]) -> Command | None:
        """singlenodeconsolidation.go: the first that can go."""
        for one in candidates:
            if self._fleet.staying[one.pool.name] > one.pool.min and (command := self._compute([one])):
                return command
        return None

    def is_valid(self, command: Command) -> bool:
        """validateCommand, in validation.go: a new simulation needs no other replacement, nor can do without."""
        plan = self._simulate(command.candidates)
        if not plan or bool(plan.claims) != bool(command.options):
            return False
        possible = {option.pool.name for claim in plan.claims for option in claim.options}
        return all(option.pool.name in possible for option in command.options)

    def _compute(self, candidates: Sequence[Candidate]) -> Command | None:
        """computeConsolidation, in consolidation.go."""
        if not (plan := self._simulate(candidates)):
            return None
        options = plan.claims[0].options if plan.claims else []
        # filterOutSameInstanceType: to replace some nodes by one of their own type is to delete the others.
        types = {one.pool.name for one in candidates}
        if same := [option.pool.price for option in options if option.pool.name in types]:
            options = [option for option in options if option.pool.price < min(same)]
            if not options:
                return None
        command = Command(candidates, options, list(plan.guests))
        return command if self._spec.disruption.consolidation_policy != "Balanced" or self._pays(command) else None

    def _simulate(self, candidates: Sequence[Candidate]) -> Plan | None:
        # The margin keeps three nodes at 0.1 from seeming dearer than one at 0.3.
        price, types = sum(one.pool.price for one in candidates) * (1 - 1e-12), {one.pool.name for one in candidates}
        useful = [one for one in self._fleet.offerings if one.pool.price < price and one.pool.name not in types]
        machines = [one.machine for one in candidates]
        if not self._may_fit(machines, useful):
            return None
        plan = solve(self._fleet, self._spec.limits, machines, self._unsettled, most_claims=bool(useful))
        for claim in plan.claims if plan else ():
            claim.options = [option for option in claim.options if option.pool.price < price]
            if not claim.options:
                return None
        return plan

    def _may_fit(self, machines: Sequence[Machine], replacements: Sequence[Offering]) -> bool:
        """By sums: the pods for which the other nodes surely have no room must not be too much for a replacement."""
        pods: dict[str, list[PodView]] = {}
        for machine in machines:
            for pod in machine.running:
                pods.setdefault(pod.shape, []).append(pod)
        cpu = memory = 0
        for shape, (pod, *others) in pods.items():
            if shape not in self._slots:
                self._slots[shape] = sum(room.slots(pod) for room in self._rooms)
            over = 1 + len(others) - self._slots[shape] + sum(machine.room.slots(pod) for machine in machines)
            if over > 0:
                if not replacements:
                    return False
                cpu, memory = cpu + over * pod.requests.get(CPU, 0), memory + over * pod.requests.get(MEMORY, 0)
        return not replacements or any(
            cpu <= one.room.free[CPU] and memory <= one.room.free[MEMORY] for one in replacements
        )

    @cached_property
    def _rooms(self) -> list[Room]:
        return [machine.room for machine in self._fleet.hosts() if machine.is_ready]

    def _pays(self, command: Command) -> bool:
        """ScoreMove, in balanced.go: the share of the bill that is saved, against the share of the pods that move."""
        fleet, candidates = self._fleet, command.candidates
        saving = sum(one.pool.price for one in candidates) - (command.options[0].pool.price if command.options else 0)
        bill = sum(machine.pool.price for machine in fleet.machines.values() if machine.pool)
        others = [Candidate.of(machine, machine.pool) for machine in (*fleet.booting, *fleet.leaving) if machine.pool]
        whole = sum(one.cost for one in (*self._nodes, *others))
        return saving / bill >= _LEAST_SCORE * sum(one.cost for one in candidates) / whole
