"""Pod manifests as a workload, after the defaults that an API server would fill in."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from typing import Any

from capsim.errors import InputError, suggest
from capsim.inputs.manifests.objects import KubeObject
from capsim.scheduling.config import parse_clock
from capsim.scheduling.events import Submit
from capsim.scheduling.pods import SIM_SPEC, Pod
from capsim.scheduling.resources import as_quantities
from capsim.scheduling.workloads import Timed
from capsim.units import format_duration

_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_FINISHED = ("Succeeded", "Failed")
_NOT_MODELLED = (
    *("affinity.podAffinity", "affinity.podAntiAffinity", "topologySpreadConstraints"),
    *("schedulingGates", "resourceClaims"),
)


def read_pods(
    objects: Sequence[KubeObject],
    source: str,
    priorities: Mapping[str, int],
    run_time: float | None,
    note: Callable[[str], None],
    *,
    unpin: bool,
) -> tuple[list[Timed], datetime | None]:
    """Each is submitted at its `creationTimestamp`, counted from the earliest, or without one at the start."""
    found = [one for one in objects if one.kind == "Pod"]
    if not found:
        kinds = ", ".join(dict.fromkeys(one.kind for one in objects))
        raise InputError(f"{source} holds no Pod, only {kinds}. Give Pod manifests, a trace or a saved workload.")
    note_other_kinds(objects, ("Pod", "PriorityClass"), source, note)
    if unpin:
        found = [_unpinned(one) for one in found]
    _note_omissions(found, note)
    check_classes(priorities, {str(name) for one in found if (name := one.get("spec.priorityClassName"))}, source)
    defined = [one for one in objects if one.kind == "PriorityClass"]
    classes: dict[str, Any] = _SYSTEM_CLASSES | {one.name: one.get("value") for one in defined}
    classes[""] = next((one.get("value") for one in defined if one.get("globalDefault") is True), None)
    times = [_time(one, "metadata.creationTimestamp") for one in found]
    start = min(filter(None, times), default=None)
    offsets = [(time - start).total_seconds() if time and start else 0 for time in times]
    pods = [_pod(one, classes, priorities, run_time) for one in found]
    if run_time is not None:
        _note_run_time(found, offsets, run_time, note)
    return [Timed(at, Submit(pod)) for at, pod in zip(offsets, pods, strict=True)], start


def note_other_kinds(
    objects: Sequence[KubeObject], wanted: Sequence[str], source: str, note: Callable[[str], None]
) -> None:
    if others := Counter(one.kind for one in objects if one.kind not in wanted):
        left_out = ", ".join(f"{count:,} {kind:.60}" for kind, count in others.items())
        note(f"Only {' and '.join(wanted)} objects are read from {source}. Left out: {left_out}.")


def check_classes(priorities: Mapping[str, int], classes: set[str], source: str) -> None:
    for name in sorted(priorities.keys() - classes):
        hint = suggest(name, sorted(classes)) if classes else "They name none, so drop it."
        raise InputError(f"--priority names '{name}', and no pod in {source} has that class. {hint}")


def _pod(given: KubeObject, classes: Mapping[str, Any], priorities: Mapping[str, int], run_time: float | None) -> Pod:
    manifest = deepcopy(given.data)
    metadata, spec = manifest.get("metadata"), manifest.get("spec")
    if not isinstance(metadata, dict) or not isinstance(spec, dict):
        return Pod(manifest, given.origin)  # which says what is wrong
    metadata["namespace"] = given.namespace or "default"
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
    if _default_requests_to_limits(spec) or pod.spec.node_name:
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


def _default_requests_to_limits(spec: dict[str, Any]) -> bool:
    """Whether any limit lacked a request. GPUs are usually written that way."""
    changed = False
    for container in [*spec["containers"], *(spec.get("initContainers") or ())]:
        resources = container.get("resources") or {}
        limits, requests = resources.get("limits") or {}, resources.get("requests") or {}
        if limits.keys() - requests.keys():
            resources["requests"], changed = limits | requests, True
    whole = spec.get("resources") or {}
    requested = {name for one in spec["containers"] for name in (one.get("resources") or {}).get("requests") or ()}
    if lacking := (whole.get("limits") or {}).keys() - (whole.get("requests") or {}).keys() - requested:
        whole["requests"] = (whole.get("requests") or {}) | {name: whole["limits"][name] for name in lacking}
        changed = True
    return changed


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


def _note_omissions(pods: Sequence[KubeObject], note: Callable[[str], None]) -> None:
    for key in _NOT_MODELLED:
        if count := sum(bool(pod.get(f"spec.{key}")) for pod in pods):
            note(f"The built-in schedulers ignore spec.{key}, which {count:,} of the pods set.")
    if count := sum(map(_is_pinned, pods)):
        note(f"spec.nodeName holds {count:,} of the pods to one node. Give --unpin to let the schedulers choose.")


def _note_run_time(
    pods: Sequence[KubeObject], offsets: Sequence[float], run_time: float, note: Callable[[str], None]
) -> None:
    """Where one time for all pods belies what a dump says of them."""
    phases = [None if pod.get(f"metadata.annotations.{SIM_SPEC}") else pod.get("status.phase") for pod in pods]
    running = [at for at, phase in zip(offsets, phases, strict=True) if phase == "Running"]
    if running and (span := max(running) - min(running)) >= run_time:
        note(
            f"{len(running):,} of the pods were running together, but were created over {format_duration(span)}. "
            "Give a longer --run-time than that, or the first end before the last arrive."
        )
