"""The pools and the pods' rules as they are simulated, once each section has had its say on the others."""

from collections.abc import Iterator, Mapping, Sequence

from capsim.autoscalers.nodes.spec import NodeTemplate
from capsim.errors import first_few
from capsim.kube.labels import NodeAffinity, NodeRequirement, NodeSelectorTerm
from capsim.kube.node_pool import INSTANCE_TYPE, NodePool
from capsim.kube.placement import HOSTNAME, ZONE, PodAffinity, PodAffinityTerm, Scheduling
from capsim.scenario.model import Scenario
from capsim.scenario.service import ServiceSpec

NODE_NAME = "metadata.name"
_MOST_LISTED = 8


def pools_in_force(scenario: Scenario) -> tuple[NodePool, ...]:
    """Under Karpenter, those that its NodePool allows, with that one's labels, taints and zones."""
    if (template := _template(scenario)) is None:
        return scenario.node_pools
    requirements = _applicable(template, scenario.node_pools)
    return tuple(filter(None, (_as_instance_type(pool, requirements, template) for pool in scenario.node_pools)))


def scheduling_in_force(scenario: Scenario, service: ServiceSpec) -> Scheduling:
    """A scenario's nodes are those that its pods run on, so a rule about what it does not describe is taken as met."""
    return _Rules(scenario, service).in_force


def requirements_of(template: NodeTemplate) -> list[NodeRequirement]:
    """To Karpenter, a label of the template is a requirement too."""
    return [*as_requirements(template.metadata.labels), *template.spec.requirements]


def as_requirements(labels: Mapping[str, str]) -> list[NodeRequirement]:
    return [NodeRequirement.model_construct(key=key, operator="In", values=(value,)) for key, value in labels.items()]


def left_out(scenario: Scenario) -> Iterator[str]:
    """Notes on what the two functions above pass over."""
    if template := _template(scenario):
        yield from _on_requirements(scenario, template)
    for service in scenario.placed_services:
        rules, whose = _Rules(scenario, service), service.key("workload.scheduling")
        causes = [f"on {_listed(rules.unknown)}, which no node or pool is said to have"] * bool(rules.unknown)
        causes += ["on being near pods that the scenario does not have"] * rules.wants_absent_pods
        if causes:
            fix = " Give nodes or pools the labels or zones for them to count." * bool(rules.unknown)
            yield f"Left out of {whose}: the rules {', and '.join(causes)}.{fix}"


def _template(scenario: Scenario) -> NodeTemplate | None:
    is_in_force = scenario.node_pools and scenario.node_autoscaler == "karpenter"
    return scenario.karpenter.template if scenario.karpenter and is_in_force else None


def _applicable(template: NodeTemplate, pools: Sequence[NodePool]) -> list[NodeRequirement]:
    """A pool's name is its instance type only if the NodePool knows some pool by it."""
    requirements = requirements_of(template)
    types = {value for one in requirements if one.key == INSTANCE_TYPE for value in one.values}
    if any(pool.name in types or INSTANCE_TYPE in pool.labels for pool in pools):
        return requirements
    return [one for one in requirements if one.key != INSTANCE_TYPE]


def _as_instance_type(pool: NodePool, rules: Sequence[NodeRequirement], template: NodeTemplate) -> NodePool | None:
    """None if it is ruled out, which only what it states can do."""
    stated = {INSTANCE_TYPE: pool.name, **pool.labels}
    if not all(one.matches(stated) for one in rules if one.key in stated):
        return None

    def allowed(key: str, among: Sequence[str] = ()) -> tuple[str, ...]:
        of_key = [one for one in rules if one.key == key]
        values = among or dict.fromkeys(value for one in of_key if one.operator == "In" for value in one.values)
        return tuple(value for value in values if all(one.matches({key: value}) for one in of_key))

    zones = pool.zones if ZONE in stated else allowed(ZONE, pool.zones)
    if pool.zones and not zones:
        return None
    open_keys = dict.fromkeys(one.key for one in rules if one.key not in (*stated, ZONE, HOSTNAME))
    certain = {key: values[0] for key in open_keys if len(values := allowed(key)) == 1}
    taints = tuple(dict.fromkeys([*pool.taints, *template.spec.taints]))
    return pool.changed(labels=certain | pool.labels, taints=taints, zones=zones)


def _on_requirements(scenario: Scenario, template: NodeTemplate) -> Iterator[str]:
    pools, allowed = scenario.node_pools, {pool.name for pool in pools_in_force(scenario)}
    if barred := [pool.name for pool in pools if pool.name not in allowed]:
        yield f"The NodePool's requirements rule out {_listed(barred)} of node_pools."
    stated = {ZONE, *(key for pool in pools for key in pool.labels)}
    stated |= {INSTANCE_TYPE} & {one.key for one in _applicable(template, pools)}
    if idle := [one.key for one in template.spec.requirements if one.key not in stated]:
        yield f"Assumed: pools that meet the NodePool's requirements on {_listed(idle)} (node_pools.N.labels)."


def _listed(names: Sequence[str]) -> str:
    return first_few(list(dict.fromkeys(names)), _MOST_LISTED)


def _labels(service: ServiceSpec) -> dict[str, str]:
    """With the hash that a controller adds to tell its own pods from others, if a rule counts on it."""
    stated, name = service.workload.scheduling or Scheduling(), service.name or service.workload.container
    keys = [key for one in stated.topology_spread_constraints for key in one.match_label_keys]
    for rules in (stated.affinity.pod_affinity, stated.affinity.pod_anti_affinity):
        for term in (*rules.required, *(one.pod_affinity_term for one in rules.preferred)):
            keys += [*term.match_label_keys, *term.mismatch_label_keys]
    return {key: name for key in keys if key.endswith("-hash")} | (stated.labels or {"app": name})


def selects(term: PodAffinityTerm, own: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Whether a term of a pod with the labels `own` is about one with the `other`."""
    alike = all(other.get(key) == own[key] for key in term.match_label_keys if key in own)
    unlike = all(other.get(key) != own[key] for key in term.mismatch_label_keys if key in own)
    return term.label_selector is not None and term.label_selector.matches(other) and alike and unlike


class _Rules:
    def __init__(self, scenario: Scenario, service: ServiceSpec) -> None:
        self._scenario, self._pools, self._labels = scenario, pools_in_force(scenario), _labels(service)
        self._keys = {key for group in scenario.nodes for key in group.labels}
        self._keys |= {key for pool in self._pools for key in pool.labels}
        self._keys |= {ZONE for pool in self._pools if pool.zones}
        self.unknown: list[str] = []
        self.wants_absent_pods = False
        stated = service.workload.scheduling or Scheduling()
        selector = {one.key: one.values[0] for one in as_requirements(stated.node_selector) if self._can_judge(one)}
        affinity = stated.affinity.changed(
            node_affinity=self._of_nodes(stated.affinity.node_affinity),
            pod_affinity=self._within_reach(self._of_pods(stated.affinity.pod_affinity)),
            pod_anti_affinity=self._of_pods(stated.affinity.pod_anti_affinity),
        )
        spread = tuple(one for one in stated.topology_spread_constraints if self._has_domains(one.topology_key))
        self.in_force = stated.changed(
            labels=self._labels, node_selector=selector, affinity=affinity, topology_spread_constraints=spread
        )

    def _is_known(self, key: str, is_implied: bool) -> bool:
        if not (is_known := is_implied or key in self._keys):
            self.unknown.append(key)
        return is_known

    def _has_domains(self, key: str) -> bool:
        return self._is_known(key, key == HOSTNAME or (key == INSTANCE_TYPE and bool(self._pools)))

    def _can_judge(self, rule: NodeRequirement) -> bool:
        """A real cluster's names for nodes and instance types need not be the scenario's."""
        names: list[str] = []
        if rule.key in (HOSTNAME, NODE_NAME):
            names = [name for group in self._scenario.nodes for name in group.names]
        elif rule.key == INSTANCE_TYPE:
            names = [pool.name for pool in self._scenario.node_pools]
        return self._is_known(rule.key, bool(names) and (not rule.values or not set(names).isdisjoint(rule.values)))

    def _judged(self, term: NodeSelectorTerm) -> NodeSelectorTerm | None:
        """None if nothing is left of it, so that every node meets it."""
        parts = {name: tuple(filter(self._can_judge, rules)) for name, rules in term}
        return term.changed(**parts) if any(parts.values()) else None

    def _of_nodes(self, rules: NodeAffinity) -> NodeAffinity:
        if required := rules.required:
            stated = (term for term in required.node_selector_terms if term.match_expressions or term.match_fields)
            terms = tuple(map(self._judged, stated))
            required = required.changed(node_selector_terms=terms) if all(terms) else None
        preferred = (one.changed(preference=term) for one in rules.preferred if (term := self._judged(one.preference)))
        return rules.changed(required=required, preferred=tuple(preferred))

    def _of_pods(self, rules: PodAffinity) -> PodAffinity:
        def here(term: PodAffinityTerm) -> PodAffinityTerm:
            return term.changed(namespaces=(), namespace_selector=None)  # all of a scenario's pods share one

        required = tuple(here(term) for term in rules.required if self._has_domains(term.topology_key))
        preferred = tuple(
            one.changed(pod_affinity_term=here(one.pod_affinity_term))
            for one in rules.preferred
            if self._has_domains(one.pod_affinity_term.topology_key)
        )
        return rules.changed(required=required, preferred=preferred)

    def _within_reach(self, rules: PodAffinity) -> PodAffinity:
        if not rules.required:
            return rules
        pods = [_labels(one) for one in self._scenario.placed_services]
        required = tuple(term for term in rules.required if any(selects(term, self._labels, one) for one in pods))
        self.wants_absent_pods = required != rules.required
        return rules.changed(required=required)
