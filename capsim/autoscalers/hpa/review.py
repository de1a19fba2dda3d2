"""What a reviewer would say of an HPA's metrics. Each remark names a cause, its effect and the fix."""

import math
from collections.abc import Iterator

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import Metric
from capsim.kube.workload import Workload
from capsim.units import format_bytes, format_cpu, millicores


def review_hpa(hpa: HpaMetrics) -> Iterator[str]:
    yield from _on_metrics(hpa)
    if (behavior := hpa.spec.behavior) and any(rules and rules.tolerance is not None for _, rules in behavior):
        yield "The tolerance under behavior is honoured, as from Kubernetes 1.35. By default older clusters ignore it."


def _on_metrics(hpa: HpaMetrics) -> Iterator[str]:
    """A metric that the simulator cannot follow gets no remark: `check_signals` refuses it."""
    metrics, workload = hpa.spec.metrics, hpa.target.workload
    readable = [metric for metric in metrics if hpa.signal(metric) and not _why_unreadable(metric, workload)]
    for metric in metrics:
        signal = hpa.signal(metric)
        if hpa.target.signals.get(metric.name) == "ignore":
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
        else:
            yield from _on_request_rate(metric, is_stated=metric.name in hpa.target.signals)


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
