"""An HPA's metrics on one workload: what each measures, which cannot be simulated, and which would mislead."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from capsim.autoscalers import backlog
from capsim.autoscalers.contract import ScaleTarget, Signal, StatedSignal
from capsim.autoscalers.hpa.spec import HpaSpec, Metric
from capsim.errors import Answer, InputError, OpenQuestion
from capsim.kube.workload import Workload
from capsim.questions import amount, ask, setting
from capsim.units import format_bytes, format_cpu, millicores

MEASURED_BY = {"rate": Signal.RATE, "in_flight": Signal.IN_FLIGHT, "backlog": Signal.BACKLOG}


class HpaMetrics(NamedTuple):
    spec: HpaSpec
    target: ScaleTarget

    def stated(self, metric: Metric) -> StatedSignal | None:
        return self.target.signals.get(_signal_key(metric)) or self.target.signals.get(metric.name)

    def signal(self, metric: Metric) -> Signal | None:
        """What the simulator takes a metric to measure. None if it is ignored, or `check_signals` refuses it."""
        stated = self.stated(metric)
        if stated is None:
            return metric.signal
        return None if metric.is_resource else MEASURED_BY.get(stated)

    @property
    def scale_up_tolerance(self) -> float:
        rules = self.spec.behavior and self.spec.behavior.scale_up
        return rules.tolerance if rules and rules.tolerance is not None else self.target.cluster.hpa_tolerance

    @property
    def scale_down_tolerance(self) -> float:
        rules = self.spec.behavior and self.spec.behavior.scale_down
        return rules.tolerance if rules and rules.tolerance is not None else self.target.cluster.hpa_tolerance

    def memory_ratio(self, metric: Metric) -> float | None:
        """Use over target, as the controller computes it, for any number of pods. None if a part is not known."""
        workload = self.target.workload
        used, requested = workload.memory_used(metric.container), workload.memory_requested(metric.container)
        if used is not None and metric.target.type == "AverageValue":
            return used / (metric.target.average_value or 0)
        if used is None or not requested:
            return None
        return 100 * used // requested / (metric.target.average_utilization or 0)

    def replicas_on_target(self, metric: Metric, rps: float) -> float:
        """The fewest pods that keep it at or under its target."""
        target, workload = metric.target, self.target.workload
        if (signal := self.signal(metric)) is None:
            return 0
        if signal is Signal.MEMORY:  # more pods do not lower a flat use
            return math.inf if (self.memory_ratio(metric) or 0) > 1 + self.scale_up_tolerance else 0
        if signal is Signal.BACKLOG:
            if target.type != "Value":
                return backlog.pods_for(self.target, target.average_value or 0, rps)
            is_in_reach = rps * workload.unqueued_time <= (target.value or 0)
            return backlog.pods_for(self.target, math.inf, rps) if is_in_reach else math.inf
        if signal is not Signal.CPU:
            if target.type == "Value":  # more pods do not lower a total, or not below the requests being served
                total = rps if signal is Signal.RATE else rps * workload.unqueued_time
                return math.inf if total > (target.value or 0) * (1 + self.target.cluster.hpa_tolerance) else 0
            value = target.average_value or math.inf
            return rps / (value if signal is Signal.RATE else workload.rate_with_in_flight(value))
        if target.type == "Utilization":
            requested = workload.cpu_requested(metric.container)
            if not requested:
                return 0
            allowed = requested * (target.average_utilization or 0) / 100
        else:
            allowed = target.average_value or 0
        room = allowed - workload.cpu_when_idle(metric.container)
        serves_requests = metric.container in (None, workload.container)
        if room <= 0:
            return math.inf
        if not serves_requests or workload.cpu_ceiling - workload.idle_cpu <= room:
            return 0  # this container can never use more than its target
        return rps * workload.cpu_per_request / room


def check_signals(hpa: HpaMetrics) -> None:
    """Refuses an HPA that the simulator cannot follow in full, naming the setting that settles it."""
    if faults := list(dict.fromkeys(fault for metric in hpa.spec.metrics for fault in _faults(metric, hpa))):
        raise InputError("\n".join(faults))
    ask("The HPA leaves", open_questions(hpa))
    if all(hpa.signal(metric) is None for metric in hpa.spec.metrics):
        raise InputError(
            "With signals ignoring every metric of the HPA, nothing is left to scale on. To see what an HPA on CPU "
            "would do in its place, --set hpa.targetCPUUtilizationPercentage=60."
        )


def _faults(metric: Metric, hpa: HpaMetrics) -> Iterator[str]:
    stated = hpa.stated(metric)
    if stated == "ignore":
        return
    ignore = f"{_ignoring(metric).flags} simulates the HPA without it"
    if metric.is_resource and stated:
        yield f"signals says that {metric.name} is {stated}, but it is a resource of the pod. Remove that entry."
    elif metric.is_resource and metric.signal is None:
        yield f"The HPA scales on {metric.name}, and the only resources with metrics are cpu and memory. {ignore}."


def open_questions(hpa: HpaMetrics) -> Iterator[OpenQuestion]:
    yield from resource_questions(hpa)
    for metric in (one for one in hpa.spec.metrics if not one.is_resource):
        if hpa.signal(metric) is Signal.BACKLOG and not hpa.target.queue:
            yield backlog.queue_question(metric.name, _ignoring(metric))
        elif not (hpa.stated(metric) or metric.signal):
            where, share = ("each pod", ", each counted by one pod") if metric.type == "Pods" else ("the service", "")
            yield OpenQuestion(
                f"What does the HPA's {metric.type} metric {metric.name} measure? Only a request rate, requests in "
                "flight and a queue's backlog can be simulated.",
                [
                    _signal(metric, "rate", f"all the requests a second that arrive at {where}"),
                    _signal(metric, "in_flight", f"all the requests that wait or are being served at {where}"),
                    _signal(metric, "backlog", backlog.meaning(hpa.target, share)),
                    _ignoring(metric),
                ],
            )


def resource_questions(hpa: HpaMetrics) -> Iterator[OpenQuestion]:
    for metric in (one for one in hpa.spec.metrics if not hpa.stated(one)):
        if metric.signal is Signal.MEMORY:
            yield from _memory_questions(metric, hpa.target.workload)
        elif metric.signal is Signal.CPU:
            yield from _sidecar_questions(metric, hpa.target.workload)
            yield from _spare_cpu_questions(metric, hpa)


def _sidecar_questions(metric: Metric, workload: Workload) -> Iterator[OpenQuestion]:
    for index, sidecar in enumerate(workload.sidecars):
        is_computed = sidecar.cpu_request or metric.target.type != "Utilization"
        if sidecar.name == metric.container and is_computed and "idle_cpu" not in sidecar.model_fields_set:
            yield amount(
                f"How much CPU does container {sidecar.name} use? The HPA scales on {metric.description}, and capsim "
                "simulates a sidecar's CPU as a flat use.",
                f"workload.sidecars.{index}.idle_cpu",
                {"20m": "for example"},
                setting({"workload.container": sidecar.name}, "it is no sidecar, and does the requests' work"),
            )


def _spare_cpu_questions(metric: Metric, hpa: HpaMetrics) -> Iterator[OpenQuestion]:
    """Whether such an HPA ever scales depends on the node, so a guess at the pod's CPU would be the whole answer."""
    workload, target = hpa.target.workload, metric.target
    is_guessed = workload.cpu_available and "cpu_available" not in workload.model_fields_set and not workload.cpu_seen
    can_scale = hpa.spec.min_replicas < hpa.spec.max_replicas
    if not (is_guessed and can_scale and metric.container in (None, workload.container)):
        return
    requested = workload.cpu_requested(metric.container) or 0
    aim = target.average_value or requested * (target.average_utilization or 0) / 100
    if (needed := round(aim * (1 + hpa.scale_up_tolerance), 9)) >= workload.cpu_ceiling:
        yield amount(
            f"How many cores does container {workload.container} find in all? The HPA scales up on "
            f"{metric.description} only above {millicores(needed)}m a pod, which a container with no limit gets only "
            "from its node's spare CPU.",
            "workload.cpu_available",
            {str(math.floor(needed) + 1): "for example"},
        )


def _memory_questions(metric: Metric, workload: Workload) -> Iterator[OpenQuestion]:
    containers = workload.containers(metric.container)
    if not containers:
        return  # the controller fails on it, as simulated, and the review says so
    if workload.memory_used(metric.container) is None:
        key = containers[0].key
        what = "a pod" if key == "workload" else f"container {metric.container}"
        yield amount(
            f"How much memory does {what} use? The HPA scales on {metric.description}, and no manifest says.",
            f"{key}.memory",
            {"300Mi": "for example; `kubectl top pod` shows yours"},
            _ignoring(metric),
        )
    unrequested = [one for one in containers if one.memory_request is None]
    if metric.target.type == "Utilization" and not workload.memory_requested(metric.container):
        for container in unrequested or containers[:1]:
            yield amount(
                f"What memory request does container {container.name} have, or will it get? The HPA scales on "
                f"{metric.description} of the request. With none, a real HPA cannot compute that, and then never "
                "scales down.",
                f"{container.key}.memory_request",
                {"512Mi": "for example"},
            )


def _ignoring(metric: Metric) -> Answer:
    return _signal(metric, "ignore", "simulates the HPA without it")


def _signal(metric: Metric, signal: str, meaning: str) -> Answer:
    return setting({f"signals.{_signal_key(metric)}": signal}, meaning)


def _signal_key(metric: Metric) -> str:
    """What no key of `--set` can hold is escaped as in a URL. Kubernetes allows no `%` in a metric's name."""
    return re.sub(r"=|^\.|\.(?=\.|$)|\s$", lambda found: f"%{ord(found[0]):02X}", metric.name) or "%"


def review_hpa(hpa: HpaMetrics) -> Iterator[str]:
    """Each warning names a cause, its effect and the fix."""
    yield from _on_metrics(hpa)
    if (behavior := hpa.spec.behavior) and any(rules and rules.tolerance is not None for _, rules in behavior):
        yield "The tolerance under behavior is honoured, as from Kubernetes 1.35. By default older clusters ignore it."


def _on_metrics(hpa: HpaMetrics) -> Iterator[str]:
    """A metric that the simulator cannot follow gets no remark: `check_signals` refuses it."""
    metrics, workload = hpa.spec.metrics, hpa.target.workload
    readable = [metric for metric in metrics if hpa.signal(metric) and not _why_unreadable(metric, workload)]
    for metric in metrics:
        signal = hpa.signal(metric)
        if hpa.stated(metric) == "ignore":
            yield (
                f"As signals says, the simulation ignores the HPA's metric {metric.description}. The real HPA follows "
                "its highest metric, so it may run more pods."
            )
        elif signal is None:
            continue
        elif cause := _why_unreadable(metric, workload):
            effect = "stops the HPA from ever scaling down" if readable else "disables the HPA"
            yield f"{cause[0]}, which {effect}: it cannot compute {metric.description}. {cause[1]}"
        elif signal is Signal.CPU:
            yield from _on_cpu_target(metric, hpa)
        elif signal is Signal.MEMORY:
            yield from _on_memory_target(metric, hpa)
        elif signal is Signal.BACKLOG:
            if hpa.target.queue and (each := metric.target.average_value):
                yield from backlog.on_target(metric.description, each, hpa.target)
        else:
            yield from _on_request_rate(metric, is_stated=bool(hpa.stated(metric)))


def _why_unreadable(metric: Metric, workload: Workload) -> tuple[str, str] | None:
    """The cause and the fix, if the controller fails on this metric at every tick."""
    if not (containers := workload.containers(metric.container)):
        return f"The pod has no container {metric.container}", "If the cluster injects it, add it to workload.sidecars."
    if (
        metric.signal is not Signal.CPU
        or metric.target.type != "Utilization"
        or workload.cpu_requested(metric.container)
    ):
        return None
    missing = [one for one in containers if one.cpu_request is None] or containers
    names = ", ".join(one.name for one in missing)
    subject = f"Container {names} has" if len(missing) == 1 else f"Containers {names} have"
    fix = f"Set resources.requests.cpu, or try one with --set {missing[0].key}.cpu_request=500m."
    return f"{subject} no CPU request", fix


def _on_memory_target(metric: Metric, hpa: HpaMetrics) -> Iterator[str]:
    if (ratio := hpa.memory_ratio(metric)) is None:
        return
    spec, used = hpa.spec, format_bytes(hpa.target.workload.memory_used(metric.container) or 0)
    cause = (
        f"A use of {used} is {ratio * 100:.1f} % of the target of {metric.description}, and more pods do not lower it"
    )
    fix = "Raise the memory request or the target, or remove that metric."
    if ratio > 1 + hpa.scale_up_tolerance:
        yield f"{cause}, so the HPA climbs to maxReplicas and stays there. {fix}"
    elif spec.min_replicas == spec.max_replicas:
        return
    elif ratio >= 1 - hpa.scale_down_tolerance:
        yield f"{cause}, so the HPA never scales down. {fix}"
    elif (stuck := math.ceil(round(1 / (1 - ratio), 6)) - 1) > spec.min_replicas:  # the most with ceil(n × ratio) = n
        yield f"{cause}, so the HPA never scales down from {min(stuck, spec.max_replicas)} pods or fewer. {fix}"


def _on_request_rate(metric: Metric, is_stated: bool) -> Iterator[str]:
    if not is_stated:
        where = "each pod" if metric.type == "Pods" else "the whole service"
        yield f"The {metric.type} metric {metric.name} is taken, by its name, to be requests a second at {where}."
    if metric.target.type == "Value":
        yield (
            f"More pods do not lower {metric.description}, so the HPA runs to maxReplicas above that target and to "
            "minReplicas below it. Use a target of type AverageValue."
        )


def _on_cpu_target(metric: Metric, hpa: HpaMetrics) -> Iterator[str]:
    workload, target = hpa.target.workload, metric.target
    idle = workload.cpu_when_idle(metric.container)
    serves = metric.container in (None, workload.container)
    most = idle + (workload.serving_cores if serves else 0)
    requested = workload.cpu_requested(metric.container) or 0
    percent = target.average_utilization if target.type == "Utilization" else None
    aim = requested * percent / 100 if percent else target.average_value or 0

    def ratio(cores: float) -> float:
        """As the controller computes it, from whole millicores and a whole percentage."""
        return (100 * millicores(cores) // millicores(requested)) / percent if percent else cores / aim

    tolerance = hpa.scale_up_tolerance
    if ratio(idle) > 1 + tolerance:
        yield (
            f"An idle pod already uses {format_cpu(idle)}, past the target of {metric.description}, so the HPA "
            "climbs to maxReplicas and stays there. Raise the request or the target."
        )
    elif not serves:
        yield f"Container {metric.container} is modelled as a sidecar with constant CPU, so its metric never scales up."
    elif ratio(most) <= 1 + tolerance:
        if workload.serving_cores < workload.cpu_ceiling - workload.idle_cpu:
            cap, fix = f"a concurrency of {workload.concurrency}", "the concurrency"
        elif workload.cpu_limit:
            cap, fix = "its CPU limit", "the limit"
        else:
            cap, fix = "counting on no spare CPU of its node", "workload.cpu_available"
        yield (
            f"The HPA can never scale up on {metric.description}: with its {tolerance * 100:g} % tolerance it acts "
            f"only above {format_cpu(aim * (1 + tolerance))} a pod, and {cap} holds a pod to {format_cpu(most)}. "
            f"Lower the target, or raise {fix}."
        )
    elif percent and (request := workload.cpu_request) and request < (workload.cpu_limit or most - idle):
        bound = (
            f"is below the limit ({format_cpu(workload.cpu_limit)})" if workload.cpu_limit else "comes with no limit"
        )
        sooner = "far sooner" if requested <= most / 2 else "sooner"
        if requested < most:
            yield (
                f"The CPU request ({format_cpu(request)}) {bound}, and the target counts against the request: "
                f"{metric.description} is {format_cpu(aim)}, only {aim / most * 100:.0f} % of the "
                f"{format_cpu(most)} that a pod can use. The HPA scales {sooner} than the percentage suggests."
            )
