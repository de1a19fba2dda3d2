"""Reads a cluster or a workload from a file, which is told apart by its content."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from capsim.errors import InputError
from capsim.inputs.manifests.keys import check_keys
from capsim.inputs.manifests.objects import KubeObject, objects_in, read_objects
from capsim.inputs.pipes import STDIN, keeping_pipes, source_name
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.yaml_files import parse_documents, tidied
from capsim.kube.pod import Manifest, PodSpec
from capsim.kube.resources import as_quantities
from capsim.scheduling import openb
from capsim.scheduling.budgets import Budget
from capsim.scheduling.config import Config, parse_clock
from capsim.scheduling.events import AddBudget, Submit
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import NAMESPACE_NAME, SIM_NAMESPACE_LABELS, SIM_SPEC, Pod
from capsim.scheduling.workloads import Timed, check_classes, parse_workload
from capsim.units import format_duration

_SAVED_EVENT = re.compile(r'\s*\{(?=.*"at"\s*:)(?=.*"event"\s*:)')
_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_FINISHED = ("Succeeded", "Failed")
_NOT_MODELLED = ("schedulingGates", "resourceClaims")
_BUDGET = "PodDisruptionBudget"


class ClusterFile(NamedTuple):
    config: Config
    notes: Sequence[str] = ()
    """What was left out."""


class WorkloadFile(NamedTuple):
    events: list[Timed]
    start: datetime | None = None
    """The calendar time of the first event, if the file has one."""
    notes: Sequence[str] = ()
    """What was assumed or left out."""


def read_cluster(path: str | Path) -> ClusterFile:
    """A config, Node manifests or a CSV of nodes. Only a config has a tick, so the others are event-driven."""
    text, source = _text(path), source_name(path)
    if _is_table(text, path):
        nodes, notes = openb.read_nodes(text, source)
        config = Config(nodes, event_driven=True)
    elif (documents := parse_documents(text, source)) and all(_is_config(document) for document in documents):
        if len(documents) > 1:
            raise InputError(f"{source} holds {len(documents)} documents. Join them, or give each `kind: Node`.")
        config, notes = Config.parse(documents[0], source), []
    else:
        found = _objects(documents, path)
        nodes = [Node.from_manifest(one.data, one.origin) for one in found if one.kind == "Node"]
        config = Config(nodes, event_driven=True, budgets=_budgets(found))
        notes = list(_other_kinds(found, ("Node", _BUDGET), source))
    if not config.nodes:
        raise InputError(f"{source} lists no nodes. Give a config with `cluster`, Node manifests or a CSV of nodes.")
    return ClusterFile(config, notes)


def read_workload(
    path: str | Path, *, priorities: Mapping[str, int] | None = None, run_time: float | None = None, unpin: bool = False
) -> WorkloadFile:
    """Pod manifests, a CSV trace or a saved workload.

    `priorities` are by a trace's `qos` or a manifest's `priorityClassName`. `run_time` is for pods without a simSpec.
    `unpin` drops the manifests' `nodeName`.
    """
    text, source = _text(path), source_name(path)
    if _SAVED_EVENT.match(text):
        if priorities:
            raise InputError(f"{source} is a saved workload, whose pods have their priorities. Drop --priority.")
        if unpin:
            raise InputError(f"{source} is a saved workload, which is replayed as it is. Drop --unpin.")
        return WorkloadFile(parse_workload(text, source))
    if _is_table(text, path):
        events, notes = openb.read_pods(text, source, priorities or {})
        return WorkloadFile(events, notes=notes)
    found = _objects(parse_documents(text, source), path)
    return _from_manifests(found, source, priorities or {}, run_time, unpin)


@keeping_pipes()
def _text(path: str | Path) -> str:
    """Empty for a folder, which can only hold manifests."""
    if str(path) != STDIN and Path(path).is_dir():
        return ""
    try:
        return tidied(TraceFile(path).whole_text())
    except InputError as error:
        raise InputError(f"{source_name(path)}: {error}") from None


def _objects(documents: list[Any], path: str | Path) -> list[KubeObject]:
    if not documents and str(path) != STDIN and Path(path).is_dir():
        return read_objects([str(path)])
    return objects_in(documents, str(path))


def _is_table(text: str, path: str | Path) -> bool:
    return bool({".csv", ".tsv"} & set(Path(str(path).lower()).suffixes)) or openb.has_header(text)


def _is_config(document: object) -> bool:
    return isinstance(document, dict) and ("cluster" in document or "kind" not in document)


def _from_manifests(
    objects: Sequence[KubeObject], source: str, priorities: Mapping[str, int], run_time: float | None, unpin: bool
) -> WorkloadFile:
    """Each pod is submitted at its `creationTimestamp`, counted from the earliest, or without one at the start."""
    found = [one for one in objects if one.kind == "Pod"]
    if not found:
        kinds = ", ".join(dict.fromkeys(one.kind for one in objects))
        raise InputError(f"{source} holds no Pod, only {kinds}. Give Pod manifests, a trace or a saved workload.")
    check_keys(found)
    if unpin:
        found = [_unpinned(one) for one in found]
    check_classes(priorities, {str(name) for one in found if (name := one.get("spec.priorityClassName"))}, source)
    defined = [one for one in objects if one.kind == "PriorityClass"]
    classes: dict[str, Any] = _SYSTEM_CLASSES | {one.name: one.get("value") for one in defined}
    classes[""] = next((one.get("value") for one in defined if one.get("globalDefault") is True), None)
    times = [_time(one, "metadata.creationTimestamp") for one in found]
    start = min(filter(None, times), default=None)
    offsets = [(time - start).total_seconds() if time and start else 0 for time in times]
    namespaces = {one.name: one.get("metadata.labels") for one in objects if one.kind == "Namespace"}
    pods = [_pod(one, classes, priorities, run_time, namespaces) for one in found]
    notes = [*_other_kinds(objects, ("Pod", "PriorityClass", "Namespace", _BUDGET), source), *_omissions(found)]
    notes += _unknown_namespaces(pods, namespaces)
    if run_time is not None:
        notes += _too_short(run_time, found, offsets)
    events = [Timed(0, AddBudget(budget)) for budget in _budgets(objects)]
    return WorkloadFile(events + [Timed(at, Submit(pod)) for at, pod in zip(offsets, pods, strict=True)], start, notes)


def _budgets(objects: Sequence[KubeObject]) -> list[Budget]:
    return [Budget.from_manifest(one.data, one.origin) for one in objects if one.kind == _BUDGET]


def _pod(
    given: KubeObject,
    classes: Mapping[str, Any],
    priorities: Mapping[str, int],
    run_time: float | None,
    namespaces: Mapping[str, Any],
) -> Pod:
    """After the defaults that an API server would fill in."""
    manifest = deepcopy(given.data)
    metadata, spec = manifest.get("metadata"), manifest.get("spec")
    if not isinstance(metadata, dict) or not isinstance(spec, dict):
        return Pod(manifest, given.origin)  # which says what is wrong
    metadata["namespace"] = given.namespace or "default"
    if (labels := namespaces.get(metadata["namespace"])) and isinstance(own := metadata.get("annotations") or {}, dict):
        metadata["annotations"] = own | {SIM_NAMESPACE_LABELS: json.dumps(labels, default=str)}
    name = str(spec.get("priorityClassName") or "")
    if name in priorities:
        spec["priority"] = priorities[name]
    elif spec.get("priority") is None:
        if name and name not in classes:
            raise InputError(f"{given.origin} has priority class '{name}'. Add it, or give --priority {name}=NUMBER.")
        spec["priority"] = classes.get(name)
    pod = Pod(manifest, given.origin)
    if pod.spec.node_name:  # such a pod goes to its kubelet directly, which minds neither a cordon nor this taint
        spec["tolerations"] = [*(spec.get("tolerations") or ()), {"operator": "Exists", "effect": "NoSchedule"}]
    if _default_requests_to_limits(spec, pod.spec) or pod.spec.node_name:
        pod = Pod(manifest, given.origin)
    if pod.phases is not None:
        return pod
    if given.get("status.phase") in _FINISHED:
        run_time = _ran_for(given)
    elif run_time is None:
        raise InputError(
            f"{given.origin} has no {SIM_SPEC} annotation, which says how long it runs. "
            "Add one, or give all such pods a time: --run-time 10m."
        )
    phases = [{"seconds": run_time, "resourceUsage": as_quantities(pod.requests)}]
    metadata["annotations"] = pod.annotations | {SIM_SPEC: json.dumps(phases)}
    return Pod(manifest, given.origin)


def _default_requests_to_limits(spec: Manifest, parsed: PodSpec) -> bool:
    """Whether any limit lacked a request. GPUs are usually written that way."""
    owners = [*spec["containers"], *(spec.get("initContainers") or ()), spec]
    defaults = [one.resources.default_requests() for one in (*parsed.containers, *parsed.init_containers)]
    requested = {name for one in parsed.running for name in one.resources.requests | one.resources.limits}
    defaults.append(parsed.resources.default_requests(requested))
    for owner, names in zip(owners, defaults, strict=True):
        if names:
            resources = owner["resources"]
            resources["requests"] = {name: resources["limits"][name] for name in names} | (
                resources.get("requests") or {}
            )
    return any(defaults)


def _unpinned(pod: KubeObject) -> KubeObject:
    if not _is_pinned(pod):
        return pod
    return replace(pod, data=pod.data | {"spec": pod.data["spec"] | {"nodeName": None}})


def _is_pinned(pod: KubeObject) -> bool:
    """A static pod, which its node owns, never was a scheduler's to place."""
    match pod.get("metadata.ownerReferences"):
        case [{"kind": "Node"}]:
            return False
        case _:
            return bool(pod.get("spec.nodeName"))


def _time(pod: KubeObject, key: str) -> datetime | None:
    text = pod.get(key)
    try:
        return None if text is None else parse_clock(str(text))
    except ValueError as error:
        raise InputError(f"{pod.origin}: {key.rpartition('.')[2]} {error}.") from None


def _ran_for(pod: KubeObject) -> float:
    """Seconds for which a finished pod held its node: 0 if it was refused, or its status does not say."""
    statuses, start = pod.get("status.containerStatuses"), _time(pod, "status.startTime")
    containers = [replace(pod, data=status) for status in statuses] if isinstance(statuses, list) else []
    end = max(filter(None, (_time(one, "state.terminated.finishedAt") for one in containers)), default=None)
    return max(0, (end - start).total_seconds()) if start and end else 0


def _other_kinds(objects: Sequence[KubeObject], wanted: Sequence[str], source: str) -> Iterator[str]:
    if others := Counter(one.kind for one in objects if one.kind not in wanted):
        left_out = ", ".join(f"{count:,} {kind:.60}" for kind, count in others.items())
        yield f"Only {', '.join(wanted[:-1])} and {wanted[-1]} objects are read from {source}. Left out: {left_out}."


def _omissions(pods: Sequence[KubeObject]) -> Iterator[str]:
    for key in _NOT_MODELLED:
        if count := sum(bool(pod.get(f"spec.{key}")) for pod in pods):
            yield f"The built-in schedulers ignore spec.{key}, which {count:,} of the pods set."
    if count := sum(map(_is_pinned, pods)):
        yield f"spec.nodeName holds {count:,} of the pods to one node. Give --unpin to let the schedulers choose."


def _unknown_namespaces(pods: Sequence[Pod], namespaces: Mapping[str, Any]) -> Iterator[str]:
    selectors = {term.selector for pod in pods for term in pod.terms.on_others}
    keys = {key for selector in selectors for key, *_ in selector.namespace_requirements or ()} - {NAMESPACE_NAME}
    if keys and (unknown := {pod.namespace for pod in pods} - namespaces.keys()):
        yield (
            f"A namespaceSelector asks for the label {min(keys):.100}, and the labels of {len(unknown):,} of the "
            "namespaces are not known. Add their Namespace objects."
        )


def _too_short(run_time: float, pods: Sequence[KubeObject], offsets: Sequence[float]) -> Iterator[str]:
    """Where one time for all pods belies what a dump says of them."""
    phases = [None if pod.get(f"metadata.annotations.{SIM_SPEC}") else pod.get("status.phase") for pod in pods]
    running = [at for at, phase in zip(offsets, phases, strict=True) if phase == "Running"]
    if running and (span := max(running) - min(running)) >= run_time:
        yield (
            f"{len(running):,} of the pods were running together, but were created over {format_duration(span)}. "
            "Give a longer --run-time than that, or the first end before the last arrive."
        )
