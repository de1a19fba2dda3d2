"""The review of a scenario's nodes, pools and maintenance, and what is assumed of them."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from capsim.autoscalers.nodes.spec import KarpenterSpec
from capsim.errors import first_few
from capsim.kube.placement import HEADROOM_PRIORITY, HOSTNAME, Scheduling
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import pool_of
from capsim.scenario.pools import left_out, pools_in_force, scheduling_in_force, selects
from capsim.scenario.prices import Prices
from capsim.scenario.room import Alike, Size, all_nodes, limits_of, most, open_to, shown
from capsim.scenario.service import ServiceSpec
from capsim.units import format_duration

_SETTINGS = {"cluster-autoscaler": "cluster_autoscaler", "karpenter": "karpenter"}


def on_nodes(scenario: Scenario, duration: float, policy: str) -> Iterator[str]:
    yield from _on_unused(scenario)
    if scenario.has_nodes:
        yield from _on_room(scenario)
        yield from _on_maintenance(scenario, duration, policy)
        yield from _on_budgets(scenario)
    if scenario.node_pools:
        yield from _on_pools(scenario, duration)


def assumed_of_nodes(scenario: Scenario) -> Iterator[str]:
    if scenario.has_nodes:
        yield from left_out(scenario)
    pools = pools_in_force(scenario) if scenario.origin.is_users else ()
    for key in ("boot", "daemonsets"):
        if unstated := [pool for pool in pools if key not in pool.model_fields_set]:
            boot = f"{format_duration(unstated[0].boot)} from a node's launch until it takes pods"
            guess = boot if key == "boot" else "no DaemonSets that take room on a node"
            yield f"Assumed: in {first_few([pool.name for pool in unstated], 5)}, {guess} (node_pools.N.{key})."


def _on_unused(scenario: Scenario) -> Iterator[str]:
    if not scenario.has_nodes and (names := [one.name for one in scenario.neighbours]):
        yield (
            f"With no nodes every pod fits at once, so nothing is shared with {', '.join(names)}. Add node_pools or "
            "nodes for one service's peak to take another's room."
        )
    if scenario.node_pools and scenario.prices.as_data() != Prices().as_data():
        yield "With node_pools the cost is the nodes' time, so prices changes nothing. Set each pool's price."
    stated = {name: key for name, key in _SETTINGS.items() if getattr(scenario, key)}
    if not scenario.node_pools:
        if keys := ["node_autoscaler"] * (scenario.node_autoscaler == "karpenter") + [*stated.values()]:
            yield f"There are no node_pools to scale, so nothing follows from {' or '.join(keys)}. Add a pool."
    elif stated and scenario.node_autoscaler not in stated:
        ((name, key),) = stated.items()
        overridden = {key.partition(".")[0] for key, _ in scenario.origin.overrides}
        if key in overridden or "node_autoscaler" not in overridden:  # or else the other is being tried in its place
            yield f"{scenario.node_autoscaler} scales the pools, so {key} changes nothing. Set node_autoscaler={name}."


def _ceiling(scenario: Scenario, service: ServiceSpec) -> str:
    section = (scenario.services[service.name] if service.name else scenario).autoscaler_section
    return service.key(f"{section}.{service.autoscaler.ceiling_key}")


def _on_room(scenario: Scenario) -> Iterator[str]:
    nodes, services = all_nodes(scenario), scenario.placed_services
    more = "Raise a pool's max" + " or karpenter.limits" * bool(limits_of(scenario))
    more = more if scenario.node_pools else "Add nodes"
    subject = "At their largest the pools" + " and nodes" * bool(scenario.nodes) if scenario.node_pools else "The nodes"
    yield from (alone := [text for one in services for text in _on_own_room(scenario, one, nodes, subject, more)])
    for key in () if alone else Size._fields:
        wanted = sum(getattr(Size.of(one.workload), key) * one.autoscaler.max_replicas for one in services)
        if (there := most(scenario, nodes, attrgetter(f"size.{key}"))) < wanted:
            yield (
                f"{subject} have room for {shown(key, there)}, and all services at their maximum take "
                f"{shown(key, wanted)}, so one's peak can leave another's pods Pending. {more}, if that is not meant."
            )
            return


def _on_own_room(
    scenario: Scenario, service: ServiceSpec, nodes: Sequence[Alike], subject: str, more: str
) -> Iterator[str]:
    rules, pod, bounds = scheduling_in_force(scenario, service), Size.of(service.workload), service.autoscaler
    nodes = [one for one in open_to(nodes, rules) if one.size.holds(pod)]
    room, cause = most(scenario, nodes, lambda one: one.size.holds(pod)), ""
    for key in _kept_apart_by(rules):
        domains = [labels.get(key) for one in nodes for labels in one.labels]
        if key == HOSTNAME or None not in domains:  # a node that lacks the label is in no domain, and takes any number
            places = most(scenario, nodes, lambda _: 1) if key == HOSTNAME else len(set(domains))
            if places < room:
                room, cause = places, f", since a required anti-affinity allows one for each {key}"
                more = more if key == HOSTNAME else "Make that a preferred one"
    if room < bounds.max_replicas:
        ceiling, paid = _ceiling(scenario, service), ", and still count in replica-seconds" * (not scenario.node_pools)
        yield (
            f"{subject} have room for {int(room):,} of the {bounds.max_replicas:,} pods that "
            f"{ceiling if service.name else bounds.ceiling_key} allows{cause}. Any more stay Pending{paid}. "
            f"{more}, or lower {ceiling}."
        )


def _kept_apart_by(rules: Scheduling) -> list[str]:
    terms = rules.affinity.pod_anti_affinity.required
    return [term.topology_key for term in terms if selects(term, rules.labels, rules.labels)]


def _on_maintenance(scenario: Scenario, duration: float, policy: str) -> Iterator[str]:
    if scenario.maintenance and all(window.start > duration for window in scenario.maintenance):
        yield (
            f"The load ends at {format_duration(round(duration, 3))}, before any maintenance starts, so no node "
            "is drained. Lengthen the load, or start a window sooner."
        )
    elif scenario.maintenance and policy == "oracle":
        yield "The oracle foresees the load and not the maintenance, so evictions take it by surprise."
    timed = [(index, window.node) for index, window in enumerate(scenario.maintenance) if window.duration]
    if keys := [f"maintenance.{index}.duration" for index, node in timed if pool_of(node, scenario.node_pools)]:
        yield f"A pool's node is replaced and never comes back, so {first_few(keys, 3)} changes nothing. Remove it."


def _can_shrink(scenario: Scenario) -> bool:
    return any(pool.min < pool.max for pool in pools_in_force(scenario))


def _on_budgets(scenario: Scenario) -> Iterator[str]:
    spec, effects = scenario.node_autoscaler_spec, []
    leaves_pods = isinstance(spec, KarpenterSpec) and (
        spec.disruption.consolidation_policy == "WhenEmpty" or spec.disruption.consolidate_after == "Never"
    )
    if _can_shrink(scenario) and not leaves_pods:
        effects.append("a node that holds one of them is never freed")
    if scenario.maintenance:
        effects.append("a drain does not finish")
    for service in scenario.placed_services if effects else ():
        budget, floor = service.workload.disruption_budget, max(1, service.autoscaler.min_replicas)
        if budget and budget.desired_healthy(floor) >= floor:
            yield (
                f"At the floor of {floor:,} pod{'s' * (floor > 1)}, {service.key('workload.disruption_budget')} allows "
                f"no eviction, so {' and '.join(effects)}. A maxUnavailable of 1 always allows one."
            )


def _on_pools(scenario: Scenario, duration: float) -> Iterator[str]:
    if scenario.nodes:
        yield (
            "Only the pools' nodes are charged, so a pod on one of `nodes` costs nothing. To count those too, make "
            "them a pool whose min and max are equal."
        )
    rules = scenario.workload.scheduling or Scheduling()
    if scenario.headroom and (rules.priority <= HEADROOM_PRIORITY or rules.preemption_policy == "Never"):
        yield (
            f"The pods cannot preempt a pause pod of priority {HEADROOM_PRIORITY}, so headroom is paid for and never "
            "used. Check the priority and preemptionPolicy in workload.scheduling."
        )
    if isinstance(spec := scenario.node_autoscaler_spec, KarpenterSpec):
        waits = {"karpenter.disruption.consolidateAfter": spec.disruption.consolidate_after}
    else:
        names = ("scale_down_unneeded_time", "scale_down_delay_after_add")
        waits = {f"cluster_autoscaler.{name}": getattr(spec, name) for name in names}
    wait, key = max((wait if isinstance(wait, float | int) else 0, key) for key, wait in waits.items())
    if duration <= wait and _can_shrink(scenario):
        yield (
            f"The load ends at {format_duration(round(duration, 3))}, and {key} is {format_duration(wait)}, so no node "
            "that is added is removed, and the cost shows no saving from scaling down. Lengthen the load."
        )
