"""The HPAs that a search may try: its own targets and `behavior` for `tune`, and the plain ones on CPU."""

import math
from collections.abc import Iterator
from typing import Any

from capsim.autoscalers.contract import Axis, Signal
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import DEFAULT_CPU_TARGET, Behavior, HpaSpec, Metric, ScalingRules, cpu_metric
from capsim.errors import InputError
from capsim.kube.workload import Workload
from capsim.units import millicores

_SHARES = [percent / 100 for percent in range(10, 95, 5)]
"""Targets, as shares of what a pod can do."""
_SATURATED = 0.98
"""A pod that cannot keep up may read a little under its capacity, and a new target has to act even then."""
_DOWN_WINDOWS = (0, 30, 60, 120, 180, 300, 600, 900, 1800)
_UP_WINDOWS = (0, 30, 60)


def _rate(**limits: int) -> list[dict[str, Any]]:
    period = limits.pop("period")
    return [{"type": kind, "value": value, "periodSeconds": period} for kind, value in limits.items()]


# Slowest first. None is the API server's default.
_DOWN_RATES = (_rate(Pods=1, period=60), _rate(Percent=25, period=60), _rate(Percent=25, period=15), None)
_UP_RATES = (_rate(Pods=2, period=15), None, _rate(Pods=20, Percent=400, period=15))


def cpu_family(spec: HpaSpec, workload: Workload, peak_rps: float) -> tuple[HpaSpec, Axis, Axis]:
    """`spec` on one CPU target, every floor from its own up, and every target that makes a difference."""
    # An HPA that watches the serving container alone keeps doing so, as must one beside a sidecar with no request.
    watched = [metric.container for metric in spec.metrics if metric.signal is Signal.CPU]
    container = workload.container if workload.container in watched or not workload.cpu_requested() else None
    if not (requested := workload.cpu_requested(container)):
        raise InputError(
            "--equal-cost searches CPU targets, which are shares of the CPU request, and the pod has none. "
            "Give one, such as --set workload.cpu_request=500m."
        )
    unlimited = workload.concurrency + workload.idle_cpu + workload.overhead * peak_rps
    sidecars = workload.cpu_when_idle(container) - workload.idle_cpu
    busiest = min(workload.cpu_ceiling, unlimited) + sidecars
    own = spec.cpu_target or DEFAULT_CPU_TARGET
    # No pod can exceed the highest, so there the HPA is a fixed floor. A lower bound would weaken the rival.
    highest = max(math.ceil(round(100 * busiest / requested, 6)), own)

    data = cpu_metric(own)
    if container:
        data = {"type": "ContainerResource", "containerResource": data["resource"] | {"container": container}}
    metric = Metric.model_validate(data)
    floors = Axis("minReplicas", range(spec.min_replicas, spec.max_replicas + 1), 0)
    targets = Axis(f"metrics.0.{metric.source_key}.target.averageUtilization", range(1, highest + 1), own - 1)
    return spec.changed(metrics=(metric,)), floors, targets


def target_axes(hpa: HpaMetrics) -> Iterator[Axis]:
    """Only the targets that it can scale up on. It is all that is left if a policy stops."""
    _check_follows_load(hpa)
    for index, metric in enumerate(hpa.spec.metrics):
        levels = [level for share in _SHARES if (level := _reading(metric, hpa, share))]
        if not levels or metric.target.type == "Value":
            continue
        key = f"metrics.{index}.{metric.source_key}.target"
        targets: list[float]
        if metric.target.type == "Utilization":
            key, own = f"{key}.averageUtilization", metric.target.average_utilization or 0.0
            targets = [max(1, round(level)) for level in levels]
        else:
            key, own = f"{key}.averageValue", metric.target.average_value or 0.0
            targets = [max(0.001, round(float(f"{level:.3g}"), 3)) for level in levels]
        targets = [target for target in targets if _is_in_reach(target, metric, hpa, _SATURATED)]
        if _is_in_reach(own, metric, hpa):
            axis = Axis.of_numbers(key, targets, own)
        elif targets:
            axis = Axis.of_numbers(key, targets, max(targets))._replace(barred=own)
        else:
            raise InputError(
                f"The HPA cannot scale up on {metric.description}, nor on another target: a saturated pod reads "
                "within the tolerance of an idle one. Check the sidecars' requests and idle_cpu, and the tolerance."
            )
        yield axis._replace(lax=len(axis.values) - 1)


def behavior_axes(hpa: HpaMetrics) -> Iterator[Axis]:
    """Never `tolerance`, which Kubernetes 1.34 ignores, nor a direction that the user has disabled."""
    behavior = hpa.spec.behavior or Behavior()
    down, up = behavior.scale_down or ScalingRules(), behavior.scale_up or ScalingRules()
    if down.select_policy != "Disabled":
        default = round(hpa.target.cluster.hpa_downscale_stabilization)
        yield _window_axis("scaleDown", down, _DOWN_WINDOWS, default)._replace(lax=0)
        rates = _rate_axis("scaleDown", down, list(_DOWN_RATES))
        yield rates._replace(lax=len(rates.values) - 1)
    if up.select_policy != "Disabled":
        yield _window_axis("scaleUp", up, _UP_WINDOWS, 0)._replace(is_minor=True)
        yield _rate_axis("scaleUp", up, list(_UP_RATES))


def _window_axis(direction: str, rules: ScalingRules, windows: tuple[int, ...], default: int) -> Axis:
    own = default if rules.stabilization_window_seconds is None else rules.stabilization_window_seconds
    return Axis.of_numbers(f"behavior.{direction}.stabilizationWindowSeconds", windows, own)


def _rate_axis(direction: str, rules: ScalingRules, rates: list[Any]) -> Axis:
    if (own := rules.as_data()["policies"] or None) not in rates:
        rates.insert(rates.index(None), own)
    return Axis(f"behavior.{direction}.policies", rates, rates.index(own), is_minor=True)


def _check_follows_load(hpa: HpaMetrics) -> None:
    spec, workload = hpa.spec, hpa.target.workload
    if spec.min_replicas == spec.max_replicas or any(_reading(one, hpa, 1) for one in spec.metrics):
        return
    fix = "Add a CPU target, such as --set hpa.targetCPUUtilizationPercentage=60."
    if any(hpa.signal(one) is Signal.CPU and one.container in (None, workload.container) for one in spec.metrics):
        fix = "A container has no CPU request: give each one, or measure the serving one by a ContainerResource metric."
    raise InputError(
        f"No load can make this HPA scale up on {' or '.join(one.description for one in spec.metrics)}, whatever the "
        f"target, so there is nothing safe to advise. {fix}"
    )


def _is_in_reach(target: float, metric: Metric, hpa: HpaMetrics, share: float = 1) -> bool:
    """Whether a pod that is this busy passes `target` by the tolerance, on a cluster of any version."""
    if (level := _reading(metric, hpa, share)) is None:
        return False
    if metric.target.type == "Utilization":
        level = int(level)  # as the controller does
    tolerance = max(hpa.target.cluster.hpa_tolerance, hpa.scale_up_tolerance)
    return round(level / target, 9) > 1 + tolerance


def _reading(metric: Metric, hpa: HpaMetrics, share: float) -> float | None:
    """In its target's unit, on a pod that is busy for this share of its capacity. None unless it follows the load."""
    workload, signal = hpa.target.workload, hpa.signal(metric)
    serving = share * workload.serving_cores
    if signal is Signal.RATE:
        return serving / workload.cpu_per_request
    if signal is not Signal.CPU or metric.container not in (None, workload.container):
        return None
    cores = workload.cpu_when_idle(metric.container) + serving
    if metric.target.type != "Utilization":
        return cores
    requested = workload.cpu_requested(metric.container)
    return 100 * millicores(round(cores, 6)) / millicores(requested) if requested else None
