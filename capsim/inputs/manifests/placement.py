"""Where a workload's pods may run and when they may be evicted. Only a scenario with nodes reads this."""

from collections.abc import Iterator, Sequence
from typing import Any

from capsim.autoscalers.hpa.spec import text_values
from capsim.autoscalers.nodes.cluster_autoscaler import SAFE_TO_EVICT
from capsim.autoscalers.nodes.provisioning import DO_NOT_DISRUPT
from capsim.errors import first_few
from capsim.inputs.manifests.keys import ON_NODES, check_keys, check_kinds, is_read
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.selection import Selection, each_once, template_holder
from capsim.kube.labels import LabelSelector, Partial
from capsim.kube.placement import DisruptionBudget, PodAffinity, PodAffinityTerm, Priority, Scheduling
from capsim.kube.pod import PodTemplate
from capsim.scenario.changes import get_value, set_value
from capsim.scenario.pools import selects

_RULES = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priority", "preemptionPolicy")
_DO_NOT_EVICT = (SAFE_TO_EVICT, DO_NOT_DISRUPT)
_BUILT_IN_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_BOUNDS = ("minAvailable", "maxUnavailable")
_PLACE = ("spec", "template", "spec")


class _PriorityClass(Partial):
    value: Priority
    global_default: bool = False
    preemption_policy: str | None = None


def apply_placement(
    data: dict[str, Any],
    chosen: Selection,
    template: PodTemplate,
    objects: Sequence[KubeObject],
    everywhere: Sequence[KubeObject],
    notes: list[str],
) -> None:
    """`objects` are those of the workload's namespace."""
    assert chosen.workload is not None
    holder = template_holder(chosen.workload, objects)
    check_kinds(everywhere, ON_NODES)
    check_keys([holder], on_nodes=True)
    pod, annotations = holder.mapping(".".join(_PLACE)), text_values(template.metadata.annotations)
    stated = {key: pod[key] for key in _RULES if pod.get(key)} | _priority(pod, everywhere, notes)
    stated["annotations"] = {key: annotations[key] for key in _DO_NOT_EVICT if key in annotations}
    rules = Scheduling.parse(stated | {"labels": text_values(template.metadata.labels)}, holder.origin, _PLACE)
    rules = _in_its_namespace(rules, chosen.namespace, objects)
    found, before = rules.model_dump(mode="json", exclude_defaults=True), get_value(data, "workload.scheduling")
    set_value(data, "workload.scheduling", before | found if isinstance(before, dict) else found)
    if taken := [*(key for key in _RULES if key in found), *rules.annotations]:
        notes.append(f"From {holder.label}, for its place on the nodes: {', '.join(taken)}.")
    if unread := list(_unread(pod, template)):
        notes.append(f"Its pods are placed without regard to {' or '.join(unread)}, so yours may need more nodes.")
    if rules.annotations.get(DO_NOT_DISRUPT, "")[:1].isdigit():
        notes.append(f"A duration in {DO_NOT_DISRUPT} is left out, so young pods are evicted too; only `true` counts.")
    if budget := _budget(rules.labels, objects, notes):
        set_value(data, "workload.disruption_budget", budget)


def _of_kind(kind: str, objects: Sequence[KubeObject]) -> list[KubeObject]:
    check_keys(found := [item for item in objects if item.kind == kind and is_read(item, ON_NODES)], on_nodes=True)
    return found


def _priority(pod: dict[str, Any], objects: Sequence[KubeObject], notes: list[str]) -> dict[str, Any]:
    """As the Priority admission plugin fills it in, which takes the lowest of several defaults."""
    name = str(pod.get("priorityClassName") or "")
    classes = _of_kind("PriorityClass", objects)
    meant = each_once(item for item in classes if (item.name == name if name else item.get("globalDefault")))
    parsed = [_PriorityClass.parse(item.data, item.origin) for item in meant]
    if own := min((one for one in parsed if name or one.global_default), key=lambda one: one.value, default=None):
        return {"priority": own.value, "preemptionPolicy": own.preemption_policy}
    if name in _BUILT_IN_CLASSES:
        return {"priority": _BUILT_IN_CLASSES[name]}
    if name and not pod.get("priority"):
        notes.append(
            f"PriorityClass {name:.100} is not in the manifests, so its value is left out; add it with another "
            "--manifest, or --set workload.scheduling.priority."
        )
    return {}


def _in_its_namespace(rules: Scheduling, namespace: str | None, objects: Sequence[KubeObject]) -> Scheduling:
    """A scenario has one namespace, in which a term about the like pods of another would be about these."""
    declared = next((item for item in objects if item.kind == "Namespace"), None)
    labels = text_values(declared and declared.get("metadata.labels")) | {_NAMESPACE_NAME: namespace or ""}

    def covers_own(term: PodAffinityTerm) -> bool:
        if namespace is None or namespace in term.namespaces:
            return True
        if (selector := term.namespace_selector) is None:
            return not term.namespaces
        keys = {*selector.match_labels, *(one.key for one in selector.match_expressions)}
        return selector.matches(labels) or (declared is None and keys != {_NAMESPACE_NAME})

    def stays(term: PodAffinityTerm) -> bool:
        return covers_own(term) or not selects(term, rules.labels, rules.labels)

    def kept(terms: PodAffinity) -> PodAffinity:
        preferred = tuple(one for one in terms.preferred if stays(one.pod_affinity_term))
        return terms.changed(required=tuple(filter(stays, terms.required)), preferred=preferred)

    own = rules.affinity
    return rules.changed(
        affinity=own.changed(pod_affinity=kept(own.pod_affinity), pod_anti_affinity=kept(own.pod_anti_affinity))
    )


def _unread(pod: dict[str, Any], template: PodTemplate) -> Iterator[str]:
    """What a scheduler counts, and a scenario has no place for."""
    spec, containers = template.spec, pod["containers"]
    ports = [port for one in containers if isinstance(listed := one.get("ports"), list) for port in listed]
    if any(get_value(port, "hostPort") or spec.host_network for port in ports):
        yield "their host ports"
    sizes = (get_value(one, f"resources.{kind}") or () for one in containers for kind in ("requests", "limits"))
    yield from sorted({f"{name:.100}" for size in sizes for name in size} - {"cpu", "memory", "ephemeral-storage"})
    running = spec.changed(init_containers=tuple(one for one in spec.init_containers if one.is_native_sidecar))
    if spec.requests() != running.requests():
        yield "an init container that requests more than the pod"
    yield from (key for key in ("nodeName", "runtimeClassName", "resourceClaims") if pod.get(key))


def _budget(labels: dict[str, str], objects: Sequence[KubeObject], notes: list[str]) -> dict[str, Any] | None:
    every = _of_kind("PodDisruptionBudget", objects)
    if not (budgets := each_once(item for item in every if _covers(item, labels))):
        if every:
            notes.append(f"Left out: {first_few([item.label for item in every], 6)}, whose selector is for other pods.")
        return None
    spec = {key: value for key, value in budgets[0].mapping("spec").items() if value is not None}
    if budgets[1:] or spec.keys().isdisjoint(_BOUNDS):
        names = " and ".join(item.label for item in budgets[:2])
        cause = "both select the pods" if budgets[1:] else "has neither minAvailable nor maxUnavailable"
        notes.append(f"{names} {cause}, so Kubernetes evicts none of them; that is simulated as maxUnavailable 0.")
        return {"maxUnavailable": 0}
    spec = {key: spec[key] for key in (*_BOUNDS, "unhealthyPodEvictionPolicy") if key in spec}
    DisruptionBudget.parse(spec, budgets[0].origin, ("spec",))
    notes.append(f"From {budgets[0].label}: {', '.join(f'{key} {value}' for key, value in spec.items())}.")
    return spec


def _covers(budget: KubeObject, labels: dict[str, str]) -> bool:
    """An empty selector is for every pod in policy/v1, and was for none before."""
    if (stated := budget.get("spec.selector")) is None:
        return False
    selector = LabelSelector.parse(stated, budget.origin, ("spec", "selector"))
    is_empty = not (selector.match_labels or selector.match_expressions)
    return selector.matches(labels) and not (is_empty and budget.get("apiVersion") == "policy/v1beta1")
