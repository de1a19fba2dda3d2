"""How many of a service's pods the nodes and pools can hold, and the refusal of a scenario in which that is none."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from capsim.autoscalers.nodes.spec import Limits
from capsim.errors import first_few
from capsim.kube.labels import Taint
from capsim.kube.node_pool import INSTANCE_TYPE, NodePool
from capsim.kube.placement import HOSTNAME, ZONE, Scheduling
from capsim.kube.workload import Workload
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import requested_millicores
from capsim.scenario.pools import pools_in_force, scheduling_in_force
from capsim.scenario.service import ServiceSpec
from capsim.units import format_bytes, millicores

_HARD = "DoNotSchedule"


class Size(NamedTuple):
    cpu: float
    """In millicores."""
    memory: float
    pods: float

    @classmethod
    def of(cls, workload: Workload) -> "Size":
        return cls(requested_millicores(workload), sum(one.memory_request or 0 for one in workload.containers()), 1)

    def holds(self, pod: "Size") -> int:
        return int(min(own / wanted for own, wanted in zip(self, pod, strict=True) if wanted))


class Alike(NamedTuple):
    """The nodes of a group, or of a pool at its largest."""

    number: int
    size: Size
    labels: Sequence[Mapping[str, str]]
    """Those that a node may have, but for its name: a pool has a set for each zone."""
    names: Sequence[str] = ()
    pool: NodePool | None = None

    def selected_by(self, rules: Scheduling) -> "Alike":
        required = rules.affinity.node_affinity.required
        keys = {one.topology_key for one in rules.topology_spread_constraints if one.when_unsatisfiable == _HARD}

        def fits(name: str, own: Mapping[str, str]) -> bool:
            labels = {HOSTNAME: name, **own}
            has_labels = rules.node_selector.items() <= labels.items() and keys <= labels.keys()
            return has_labels and (
                not required or any(one.matches(name, labels) for one in required.node_selector_terms)
            )

        if self.pool:
            labels = [one for one in self.labels if fits("", one)]
            return self._replace(number=self.number * bool(labels), labels=labels)
        names = [name for name in self.names if fits(name, self.labels[0])]
        return self._replace(number=len(names), names=names)

    def bars(self, rules: Scheduling) -> list[Taint]:
        return untolerated(self.pool.taints, rules) if self.pool else []


def untolerated(taints: Sequence[Taint], rules: Scheduling) -> list[Taint]:
    hard = (taint for taint in taints if taint.effect != "PreferNoSchedule")
    return [taint for taint in hard if not any(one.tolerates(taint) for one in rules.tolerations)]


def limits_of(scenario: Scenario) -> dict[str, float]:
    """Karpenter's, by the key of a pool that each is a sum of."""
    limits = scenario.karpenter.limits if scenario.karpenter and scenario.node_autoscaler == "karpenter" else Limits()
    return {key: limit for key in ("cpu", "memory") if (limit := getattr(limits, key)) is not None}


def all_nodes(scenario: Scenario) -> list[Alike]:
    found = [
        Alike(one.count or 1, Size(millicores(one.cpu), one.memory or math.inf, one.pods), [one.labels], one.names)
        for one in scenario.nodes
    ]
    limits = limits_of(scenario)
    for pool in pools_in_force(scenario):
        daemons, labels = pool.daemonsets, {INSTANCE_TYPE: pool.name, **pool.labels}
        cpu, memory = millicores(pool.cpu) - millicores(daemons.cpu), (pool.memory or math.inf) - daemons.memory
        within = [round(limit / each, 9) for key, limit in limits.items() if (each := getattr(pool, key))]
        by_zone = [labels | {ZONE: zone} for zone in pool.zones] or [labels]
        found.append(
            Alike(int(min([pool.max, *within])), Size(cpu, memory, pool.pods - daemons.pods), by_zone, (), pool)
        )
    return found


def open_to(nodes: Sequence[Alike], rules: Scheduling) -> list[Alike]:
    selected = (one.selected_by(rules) for one in nodes if not one.bars(rules))
    return [one for one in selected if one.number]


def most(scenario: Scenario, nodes: Sequence[Alike], of_one: Callable[[Alike], float]) -> float:
    """No mix of the nodes has more of something. The pools share Karpenter's limits."""
    pooled = [(one.pool, of_one(one), one.number) for one in nodes if one.pool and one.number]
    bounds = [sum(amount * number for _, amount, number in pooled)]
    for key, limit in limits_of(scenario).items():
        if pooled and all(getattr(pool, key) for pool, _, _ in pooled):
            bounds.append(round(max(amount / getattr(pool, key) for pool, amount, _ in pooled) * limit, 6))
    return min(bounds) + sum(of_one(one) * one.number for one in nodes if not one.pool)


def room_faults(scenario: Scenario) -> Iterator[str]:
    if not scenario.has_nodes:
        return
    if faults := list(_of_karpenter(scenario)):
        yield from faults
        return
    nodes = [one for one in all_nodes(scenario) if one.number]
    for service in scenario.placed_services:
        yield from _of_a_pod(scenario, service, nodes)


def shown(key: str, amount: float) -> str:
    """Of a `Size`."""
    if key == "memory":
        return f"{format_bytes(amount if amount < 2**20 else amount // 2**20 * 2**20)} of memory"
    return f"{amount:.0f}m of CPU" if key == "cpu" else f"{amount:,.0f} pods"


def _of_karpenter(scenario: Scenario) -> Iterator[str]:
    pools, limits = pools_in_force(scenario), limits_of(scenario)
    if scenario.node_pools and not pools:
        yield (
            "karpenter.template: the NodePool's requirements and labels rule out all of node_pools; "
            "correct the pools' labels or zones, or add an instance type that it allows"
        )
    for key, limit in limits.items():
        if round(least := sum(pool.min * (getattr(pool, key) or 0) for pool in pools), 9) > limit:
            amount = format_bytes(least) if key == "memory" else f"{least:g}"
            yield f"karpenter.limits.{key} is below the {amount} of the pools at their min; raise it, or lower a min"
    if pools and not any(one.number for one in all_nodes(scenario)):
        yield "karpenter.limits allow not one node of node_pools; raise them, or check their units"


def _of_a_pod(scenario: Scenario, service: ServiceSpec, nodes: Sequence[Alike]) -> Iterator[str]:
    rules, pod = scheduling_in_force(scenario, service), Size.of(service.workload)
    section, whose = "node_pools" if scenario.node_pools else "nodes", f" of {service.name}" * bool(service.name)
    key = service.key("workload.scheduling")
    if not (selected := [one for one in nodes if one.selected_by(rules).number]):
        terms = required.node_selector_terms if (required := rules.affinity.node_affinity.required) else ()
        wanted = [f"{label}={value}" for label, value in rules.node_selector.items()]
        for term in terms:
            wanted += [f"{one.key} {one.operator} [{', '.join(one.values)}]" for _, part in term for one in part]
        wanted += [one.topology_key for one in rules.topology_spread_constraints if one.when_unsatisfiable == _HARD]
        yield (
            f"{section}: no node has the labels that a pod{whose} asks for ({first_few(wanted, 6):.400}); "
            f"correct their labels, or {key}"
        )
    elif not (allowed := open_to(selected, rules)):
        taint = selected[0].bars(rules)[0]
        yield (
            f"{section}: a pod{whose} does not tolerate the taint {taint.key}, and has no other node; "
            f"remove the taint, or add {{key: {taint.key}, operator: Exists}} to {key}.tolerations"
        )
    elif not any(one.size.holds(pod) for one in allowed):
        short = [
            name for name in ("cpu", "memory") if all(getattr(one.size, name) < getattr(pod, name) for one in allowed)
        ]
        short = short or ["cpu", "memory"]
        which = " that it may run on" * (len(allowed) < len(scenario.nodes) + len(scenario.node_pools))
        daemons = " beside its DaemonSets" * any(
            one.pool and any(dict(one.pool.daemonsets).values()) for one in allowed
        )
        yield (
            f"{section}: a pod{whose} requests {' and '.join(shown(name, getattr(pod, name)) for name in short)}, and "
            f"no node{which} has that much{daemons}; raise a node's {' and '.join(short)}, or lower "
            f"{' or '.join(service.key(f'workload.{name}_request') for name in short)}"
        )
