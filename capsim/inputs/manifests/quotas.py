"""The ResourceQuotas that take in a workload's pods, and whether they have room for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import Field

from capsim.errors import OpenQuestion
from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import LabelRequirement, Partial
from capsim.kube.pod import ResourceRequirements
from capsim.kube.workload import Workload
from capsim.questions import amount
from capsim.scenario.model import Scenario
from capsim.settings import Quantity
from capsim.units import millicores

_Scope = Literal[
    "BestEffort",
    "NotBestEffort",
    "Terminating",
    "NotTerminating",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]


class _ScopeRequirement(LabelRequirement):
    key: _Scope = Field(alias="scopeName")


class _ScopeSelector(Partial):
    match_expressions: tuple[_ScopeRequirement, ...] = ()


class _Quota(Partial):
    hard: dict[str, Quantity] = Field(default_factory=dict)
    scopes: tuple[_Scope, ...] = ()
    scope_selector: _ScopeSelector = Field(default_factory=_ScopeSelector)

    def takes_in(self, scopes: Mapping[str, str]) -> bool:
        selected = all(one.matches(scopes) for one in self.scope_selector.match_expressions)
        return selected and all(scope in scopes for scope in self.scopes)


def over_quota(
    scenario: Scenario, holder: KubeObject | None, objects: Sequence[KubeObject], key: str
) -> Iterator[OpenQuestion]:
    """Other workloads draw on a quota too, so it shows only the most pods that there can be room for.

    With no `holder` of the pod's template, any scope may take it in.
    """
    takes, bounds = _taken_by_a_pod(scenario.workload), scenario.autoscaler
    is_sized = any(takes[name] for name in ("cpu", "memory", "limits.cpu"))
    scopes = _scopes(holder, objects, is_sized) if holder else None
    for item in (item for item in objects if item.kind == "ResourceQuota"):
        quota = _Quota.parse(item.mapping("spec"), item.origin, ("spec",))
        hard = quota.hard if scopes is None or quota.takes_in(scopes) else {}
        rooms = [(millicores(hard[name]) // each, name) for name, each in takes.items() if each and name in hard]
        room, name = min(rooms, default=(most := bounds.max_replicas, ""))
        if room < most:
            held = {str(room): "they have the whole quota"} if room >= bounds.min_replicas else {}
            yield amount(
                f"How many pods can run? {item.origin} limits {name} to {room} of them, and "
                f"{bounds.ceiling_key} is {most}.",
                key,
                held | {str(most): "the quota does not hold them back"},
            )


def _scopes(holder: KubeObject, objects: Sequence[KubeObject], is_sized: bool) -> dict[str, str]:
    """Those that the pod is in, as labels (pkg/quota/v1/evaluator/core/pods.go)."""
    pod = holder.mapping("spec.template.spec")
    # Init containers and memory limits count too, and are in no scenario.
    stated = [one.get("resources") for one in (pod, *pod["containers"], *(pod.get("initContainers") or ()))]
    sizes = map(ResourceRequirements.model_validate, filter(None, stated))
    is_sized = is_sized or any(any([*one.requests.values(), *one.limits.values()]) for one in sizes)
    # Kubernetes refuses activeDeadlineSeconds in a replicated pod, so none is Terminating.
    scopes = {"NotTerminating": "", "NotBestEffort" if is_sized else "BestEffort": ""}
    default = next((item.name for item in objects if item.kind == "PriorityClass" and item.get("globalDefault")), None)
    if priority := pod.get("priorityClassName") or default:
        scopes["PriorityClass"] = str(priority)
    if _names_namespaces(pod.get("affinity")):
        scopes["CrossNamespacePodAffinity"] = ""
    return scopes


def _names_namespaces(part: object) -> bool:
    """Whether any term of an affinity does. An empty selector stands for all of them."""
    if isinstance(part, dict):
        is_named = part.get("namespaces") or part.get("namespaceSelector") is not None
        return bool(is_named) or _names_namespaces(list(part.values()))
    return isinstance(part, list) and any(map(_names_namespaces, part))


def _taken_by_a_pod(workload: Workload) -> dict[str, int]:
    """In thousandths, by a quota's names."""
    cpu = sum(one.cpu_request or 0 for one in workload.containers())
    memory = sum(one.memory_request or 0 for one in workload.containers())
    amounts = {"pods": 1, "count/pods": 1, "cpu": cpu, "requests.cpu": cpu, "limits.cpu": workload.cpu_limit or 0}
    amounts |= {"memory": memory, "requests.memory": memory, "limits.memory": memory}  # no limit is below its request
    return {name: millicores(each) for name, each in amounts.items()}
