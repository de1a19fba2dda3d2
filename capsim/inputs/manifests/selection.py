"""Picks one autoscaler and the workload that it scales out of many objects, or asks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from capsim.errors import InputError, first_few
from capsim.inputs.manifests.keda import has_made, with_target_kind
from capsim.inputs.manifests.keys import check_keys, check_kinds, is_read
from capsim.inputs.manifests.objects import KubeObject

_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Rollout", "DeploymentConfig")
_MOST_LISTED = 12
_MOST_PAIRS = 20_000


class Selection(NamedTuple):
    """At least one of the two is present, unless the manifests are only about nodes."""

    autoscaler: KubeObject | None
    """An HPA, a ScaledObject, or a Knative Service, which is its own workload."""
    workload: KubeObject | None

    @property
    def namespace(self) -> str | None:
        """An autoscaler scales only within its own namespace, so either may name that of both."""
        return next((item.namespace for item in self if item and item.namespace), None)


def select(objects: Sequence[KubeObject], target: str | None, notes: list[str]) -> Selection:
    """`target` is the NAME, KIND/NAME or NAMESPACE/NAME of an autoscaler or a workload."""
    check_kinds(objects)
    templated = [item for item in objects if item.kind in _SCALABLE or item.get("spec.template.spec.containers")]
    scaled = list(islice(_paired(autoscalers_in(objects), templated), _MOST_PAIRS + 1))
    if len(scaled) > _MOST_PAIRS:
        raise InputError(
            f"The manifests pass the limit of {_MOST_PAIRS:,} pairs of an HPA and its workload. Keep only your service."
        )
    scaled += [Selection(item, item) for item in templated if item.is_knative]
    taken = {id(choice.workload) for choice in scaled}
    taken |= {id(lender) for item in templated if item.get("spec.workloadRef") for lender in _lenders(item, templated)}
    unscaled = [Selection(None, item) for item in templated if _stands_alone(item) and id(item) not in taken]
    if not scaled and not unscaled:
        kinds = _listed(sorted({item.kind for item in objects}))
        raise InputError(f"The manifests hold no HorizontalPodAutoscaler or Deployment, only {kinds}. Add one of them.")

    # A chart's ScaledObject for a worker that is left out does not make the choice an open one.
    likely = [one for one in scaled if one.workload or (one.autoscaler and one.autoscaler.section == "hpa")]
    choices = (likely or scaled or unscaled) if target is None else _named(scaled + unscaled, target)
    chosen = _only(choices, target)
    check_keys([chosen.workload] if chosen.workload else templated if target is None else [])
    others = [choice for choice in scaled + unscaled if choice != chosen]
    if (own := chosen.autoscaler) and not chosen.workload and target is None and templated:
        held = _listed([_describe(Selection(None, item)) for item in templated])
        raise InputError(
            f"{own.origin} scales {scale_target(own)}, but the manifests hold only {held}. Correct its "
            f"scaleTargetRef or namespace, add that workload, or take it alone with --target {own.name}."
        )
    if others:
        notes.append(f"Left out: {_listed([_describe(other) for other in others])}. --target NAME chooses.")
    return chosen


def has_service(objects: Sequence[KubeObject]) -> bool:
    check_kinds(objects)
    return any(item.section or item.kind in _SCALABLE for item in objects)


def each_once(objects: Iterable[KubeObject]) -> list[KubeObject]:
    found: dict[tuple[str, str | None], KubeObject] = {}
    for item in objects:
        if (first := found.setdefault((item.label, item.namespace), item)) != item:
            raise _defined_twice(first, item)
    return list(found.values())


def autoscalers_in(objects: Sequence[KubeObject]) -> list[KubeObject]:
    """The HPAs and the ScaledObjects. One of these stands for the HPA that KEDA made of it."""
    check_keys(found := [item for item in objects if item.section in ("hpa", "keda")])
    by_target = defaultdict(list)
    for item in (scaled_objects := [with_target_kind(item) for item in found if item.section == "keda"]):
        by_target[scale_target(item)].append(item)
    hpas = (item for item in found if item.section == "hpa")
    return [
        *(hpa for hpa in hpas if not any(has_made(one, hpa) for one in by_target[scale_target(hpa)])),
        *scaled_objects,
    ]


def scale_target(hpa: KubeObject) -> str:
    return f"{hpa.get('spec.scaleTargetRef.kind') or 'workload'} {hpa.get('spec.scaleTargetRef.name') or '(unnamed)'}"


def surroundings(chosen: Selection, objects: Sequence[KubeObject]) -> list[KubeObject]:
    """The objects that may bear on the chosen ones: those of their namespace, that Namespace, and every monitor."""
    namespace = chosen.namespace
    placed = {item.name if item.kind == "Namespace" else item.namespace for item in objects if _sets_pods(item)}
    if namespace is None and len(names := sorted(filter(None, placed))) > 1:
        raise InputError(
            f"{next(filter(None, chosen)).origin} names no namespace, and the manifests set up several: "
            f"{_listed(names)}. Give it its metadata.namespace."
        )
    found: dict[tuple[str, str | None], KubeObject] = {}
    for item in objects:
        home = item.name if item.kind == "Namespace" else item.namespace
        if None in (namespace, home) or home == namespace or item.kind.endswith("Monitor"):
            if is_read_whole := is_read(item) and item.kind not in (*_SCALABLE, "HorizontalPodAutoscaler", "Pod"):
                check_keys([item])
            name = item.label if is_read_whole and item.get("metadata.name") else str(id(item))
            if (first := found.setdefault((name, home or namespace), item)) != item:
                raise _defined_twice(first, item)
    return list(found.values())


def _sets_pods(item: KubeObject) -> bool:
    return item.kind in ("Namespace", "LimitRange", "ResourceQuota")


def template_holder(workload: KubeObject, objects: Sequence[KubeObject]) -> KubeObject:
    """The workload itself, or the one that a Rollout's `workloadRef` takes its pod template from."""
    if not workload.get("spec.workloadRef") or workload.get("spec.template.spec.containers"):
        return workload
    wanted = f"{workload.get('spec.workloadRef.kind')} {workload.get('spec.workloadRef.name')}"
    if not (found := _lenders(workload, objects)):
        raise InputError(f"{workload.origin} takes its pod from {wanted:.300}. Add that with another --manifest.")
    if rival := next((item for item in found if item != found[0]), None):
        raise _defined_twice(found[0], rival)
    check_keys(found[:1])
    return found[0]


def _lenders(rollout: KubeObject, objects: Sequence[KubeObject]) -> list[KubeObject]:
    named = (rollout.get("spec.workloadRef.kind"), str(rollout.get("spec.workloadRef.name")))
    return [
        item
        for item in objects
        if item.kind == named[0] and item.name == named[1] and item.shares_namespace_with(rollout)
    ]


def _paired(hpas: Sequence[KubeObject], workloads: Sequence[KubeObject]) -> Iterator[Selection]:
    by_label: dict[str, dict[str | None, list[KubeObject]]] = defaultdict(dict)
    for workload in workloads:
        by_label[workload.label].setdefault(workload.namespace, []).append(workload)
    for hpa in hpas:
        by_namespace = by_label[scale_target(hpa)]
        namespaces = (hpa.namespace, None) if hpa.namespace else by_namespace
        targets = chain.from_iterable(by_namespace.get(namespace, ()) for namespace in namespaces)
        yield from [Selection(hpa, workload) for workload in targets] or [Selection(hpa, None)]


def _stands_alone(workload: KubeObject) -> bool:
    """`kubectl get all` also lists each Deployment's ReplicaSets."""
    is_owned_replica_set = workload.kind.startswith("Replica") and workload.get("metadata.ownerReferences")
    return workload.kind in _SCALABLE and not is_owned_replica_set


def _named(choices: Sequence[Selection], target: str) -> list[Selection]:
    matches = [choice for choice in choices if target.lower() in _names(choice)]
    if not matches:
        known = _listed([_describe(choice) for choice in choices])
        raise InputError(f"--target {target} names nothing in the manifests. They hold {known}.")
    return matches


def _names(choice: Selection) -> set[str]:
    names = set()
    for item in filter(None, choice):
        prefixes = (item.kind, item.label.split()[0], item.namespace or "default")
        names |= {item.name, *(f"{prefix}/{item.name}" for prefix in prefixes)}
    if choice.autoscaler and (scaled := choice.autoscaler.get("spec.scaleTargetRef.name")):
        names.add(str(scaled))
    return {name.lower() for name in names}


def _only(choices: Sequence[Selection], target: str | None) -> Selection:
    first = choices[0]
    rivals = [choice for choice in choices if choice != first]
    if not rivals:
        return first
    if all(_describe(rival) == _describe(first) for rival in rivals):
        raise _defined_twice(*next((a, b) for a, b in zip(first, rivals[0], strict=True) if a and b and a != b))
    own, other = first.autoscaler, rivals[0].autoscaler
    if own and other and own.kind != other.kind and first.workload and first.workload == rivals[0].workload:
        raise InputError(f"{other.origin} scales the same workload as {own.label}. Leave out whichever is not in use.")
    problem = "The manifests hold" if target is None else f"--target {target} fits"
    raise InputError(
        f"{problem} several services: {_listed([_describe(choice) for choice in choices])}. "
        "Choose one with --target NAME, KIND/NAME or NAMESPACE/NAME."
    )


def _defined_twice(one: KubeObject, other: KubeObject) -> InputError:
    return InputError(
        f"{one.label} is defined twice, differently, in {one.source} and {other.source}. Give one; if the second "
        "is a patch, merge them first: kubectl kustomize DIR | capsim ... --manifest -"
    )


def _describe(choice: Selection) -> str:
    labels = " with ".join(dict.fromkeys(item.label for item in (choice.workload, choice.autoscaler) if item))
    return f"{labels} in namespace {choice.namespace}" if choice.namespace else labels


def _listed(names: Sequence[str]) -> str:
    return first_few(names, _MOST_LISTED)
