"""Refuses an HPA that the simulator cannot follow in full, naming the setting that settles it."""

import math
import re
import shlex
from collections.abc import Iterator

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.kube.workload import Workload
from capsim.units import millicores

_NOT_SIMULATED = {"in_flight": "requests in flight", "backlog": "a queue's backlog"}


def check_signals(hpa: HpaMetrics) -> None:
    metrics = hpa.spec.metrics
    if faults := list(dict.fromkeys(fault for metric in metrics for fault in _faults(metric, hpa))):
        raise InputError("\n".join(faults))
    if all(hpa.signal(metric) is None for metric in metrics):
        raise InputError(
            "With signals ignoring every metric of the HPA, nothing is left to scale on. To see what an HPA on CPU "
            "would do in its place, --set hpa.targetCPUUtilizationPercentage=60."
        )


def _faults(metric: Metric, hpa: HpaMetrics) -> Iterator[str]:
    stated = hpa.target.signals.get(metric.name)
    if stated == "ignore":
        return
    ignore = f"{_set(metric, 'ignore')} simulates the HPA without it"
    if metric.is_resource and stated:
        yield f"signals says that {metric.name} is {stated}, but it is a resource of the pod. Remove that entry."
    elif stated in _NOT_SIMULATED:
        yield (
            f"The HPA's metric {metric.name} measures {_NOT_SIMULATED[stated]}, on which capsim cannot simulate an "
            f"HPA. {ignore}."
        )
    elif metric.signal is Signal.MEMORY:
        yield from _memory_faults(metric, hpa.target.workload, ignore)
    elif metric.signal is Signal.CPU:
        yield from _sidecar_faults(metric, hpa.target.workload)
        yield from _spare_cpu_faults(metric, hpa)
    elif metric.is_resource:
        yield f"The HPA scales on {metric.name}, and the only resources with metrics are cpu and memory. {ignore}."
    elif hpa.signal(metric) is None:
        where = "each pod" if metric.type == "Pods" else "the service"
        yield (
            f"What does the HPA's {metric.type} metric {metric.name} measure? If it is all the requests a second that "
            f"arrive at {where}, {_set(metric, 'rate')}. Requests in flight, a queue's backlog and anything else "
            f"cannot be simulated; {ignore}."
        )


def _sidecar_faults(metric: Metric, workload: Workload) -> Iterator[str]:
    for index, sidecar in enumerate(workload.sidecars):
        is_computed = sidecar.cpu_request or metric.target.type != "Utilization"
        if sidecar.name == metric.container and is_computed and "idle_cpu" not in sidecar.model_fields_set:
            yield (
                f"The HPA scales on {metric.description}, and capsim simulates a sidecar's CPU as a flat use. Give it, "
                f"such as --set workload.sidecars.{index}.idle_cpu=20m; or, if that container does the requests' "
                f"work, --set {shlex.quote(f'workload.container={sidecar.name}')}."
            )


def _spare_cpu_faults(metric: Metric, hpa: HpaMetrics) -> Iterator[str]:
    """Whether such an HPA ever scales depends on the node, so a guess at the pod's CPU would be the whole answer."""
    workload, target = hpa.target.workload, metric.target
    is_guessed = workload.cpu_available and "cpu_available" not in workload.model_fields_set and not workload.cpu_seen
    can_scale = hpa.spec.min_replicas < hpa.spec.max_replicas
    if not (is_guessed and can_scale and metric.container in (None, workload.container)):
        return
    requested = workload.cpu_requested(metric.container) or 0
    aim = target.average_value or requested * (target.average_utilization or 0) / 100
    if (needed := round(aim * (1 + hpa.scale_up_tolerance), 9)) >= workload.cpu_ceiling:
        yield (
            f"The HPA scales up on {metric.description} only above {millicores(needed)}m a pod, which container "
            f"{workload.container}, with no limit, gets only from its node's spare CPU. Say how many cores it finds in "
            f"all, such as --set workload.cpu_available={math.floor(needed) + 1}."
        )


def _memory_faults(metric: Metric, workload: Workload, ignore: str) -> Iterator[str]:
    containers = workload.containers(metric.container)
    if not containers:
        return  # the controller fails on it, as simulated, and the review says so
    if workload.memory_used(metric.container) is None:
        key = containers[0].key
        what = "a pod" if key == "workload" else f"container {metric.container}"
        yield (
            f"The HPA scales on {metric.description}, and no manifest says how much {what} uses. Give what `kubectl "
            f"top pod` shows, such as --set {key}.memory=300Mi; or {ignore}."
        )
    unrequested = [one for one in containers if one.memory_request is None]
    if metric.target.type == "Utilization" and not workload.memory_requested(metric.container):
        container = (unrequested or containers)[0]
        yield (
            f"The HPA scales on {metric.description} of the request, and container {container.name} has no memory "
            "request. A real HPA cannot compute that, and then never scales down. Give the one that it has or will "
            f"get, such as --set {container.key}.memory_request=512Mi."
        )


def _set(metric: Metric, signal: str) -> str:
    """A flag to paste. A name with `=` fits only in the form that sets the whole section."""
    name = metric.name
    setting = f"signals={{{name!r}: {signal}}}" if re.search(r"=|^\.|\.\.|\.$|^$", name) else f"signals.{name}={signal}"
    return f"--set {shlex.quote(setting)}"
