"""The HPAs that a search may try: its own targets and `behavior`, and those on another signal."""

import math
from collections.abc import Iterator
from typing import Any

from capsim.autoscalers import backlog
from capsim.autoscalers.contract import OPENING_SHARE, Axis, ScaleTarget, Signal, Switch, target_at
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import DEFAULT_CPU_TARGET, Behavior, Metric, ScalingRules, cpu_metric
from capsim.control.queries import readable_window
from capsim.errors import InputError
from capsim.units import format_duration, millicores

LOAD_SIGNALS = (Signal.CPU, Signal.RATE, Signal.IN_FLIGHT, Signal.BACKLOG)
_NAMES = {Signal.RATE: "http_requests_per_second", Signal.IN_FLIGHT: "http_requests_in_flight"}
_NAMES_IN_A_QUEUE = {Signal.RATE: "queue_messages_per_second", Signal.BACKLOG: "queue_backlog"}
_SHARES = [0.95 / 1.013**step for step in range(175)]
"""Targets, as shares of what a pod can do: from 95 % down to 10 %, close enough to hold every whole percentage."""
NEVER_REACHED = 1e9
_SATURATED = 0.945
"""A pod that cannot keep up may read under its capacity, and a new target has to add pods at some pace even then."""
_DOWN_WINDOWS = (0, 30, 60, 120, 180, 300, 600, 900, 1800)
_UP_WINDOWS = (0, 30, 60)


def _rate(**limits: int) -> list[dict[str, Any]]:
    period = limits.pop("period")
    return [{"type": kind, "value": value, "periodSeconds": period} for kind, value in limits.items()]


# Slowest first. None is the API server's default.
_DOWN_RATES = (_rate(Pods=1, period=60), _rate(Percent=25, period=60), _rate(Percent=25, period=15), None)
_UP_RATES = (_rate(Pods=2, period=15), None, _rate(Pods=20, Percent=400, period=15))


def usable_signals(target: ScaleTarget) -> tuple[Signal, ...]:
    """Those that a new metric may follow the load by."""
    return Signal.CPU, *_names(target)


def _names(target: ScaleTarget) -> dict[Signal, str]:
    return _NAMES_IN_A_QUEUE if target.queue else _NAMES


def opening_target(target: ScaleTarget, signal: Signal) -> float:
    """Of a new metric, for one pod."""
    if signal is Signal.BACKLOG:
        return backlog.opening_target(target)
    return target_at(target.workload, signal, OPENING_SHARE)


def switch_to(signal: Signal, hpa: HpaMetrics, kept: tuple[Metric, ...] = ()) -> Switch | None:
    """One metric on `signal`, before those that are `kept`. None for CPU if the pod has no request."""
    workload, cluster, others = hpa.target.workload, hpa.target.cluster, [_as_written(metric) for metric in kept]
    if signal is Signal.CPU:
        # An HPA that watches the serving container alone keeps doing so, as must one beside a sidecar with no request.
        watched = [metric.container for metric in hpa.spec.metrics if metric.signal is Signal.CPU]
        container = workload.container if workload.container in watched or not workload.cpu_requested() else None
        data = cpu_metric(hpa.spec.cpu_target or DEFAULT_CPU_TARGET)
        if container:
            data = {"type": "ContainerResource", "containerResource": data["resource"] | {"container": container}}
        settings: dict[str, Any] = {"hpa.metrics": [data, *others]}
        settings |= {"signals": {}} if "cpu" in hpa.target.signals else {}
        return Switch(signal, settings) if workload.cpu_requested(container) else None

    # Behind a shared queue, pods see only the requests that they can take.
    kind = "External" if hpa.target.queue or workload.routing == "shared-queue" else "Pods"
    name = _names(hpa.target)[signal]
    target = {"type": "AverageValue", "averageValue": opening_target(hpa.target, signal)}
    data = {"type": kind, kind.lower(): {"metric": {"name": name}, "target": target}}
    scrape = cluster.scrape_interval
    if signal is Signal.RATE:  # none is longer than the warm-up that the scrape interval gives
        key, own = "cluster.hpa_rate_window", cluster.hpa_rate_window
        windows = {readable_window(window, scrape) for window in (0, 30, 60, 4 * scrape)}
    else:
        key, own = "cluster.hpa_in_flight_window", cluster.hpa_in_flight_window
        windows = {0, 2 * scrape, 4 * scrape, max(4 * scrape, 60), max(4 * scrape, 120)}
    axis = Axis.of_numbers(key, windows, own)
    axis = axis._replace(values=[format_duration(window) for window in axis.values], lax=0)
    return Switch(signal, {"hpa.metrics": [data, *others], f"signals.{name}": signal.name.lower()}, (axis,))


def switches(hpa: HpaMetrics) -> Iterator[Switch]:
    """Metrics that do not follow the load stay."""
    kept = tuple(metric for metric in hpa.spec.metrics if not _reading(metric, hpa, 1))
    followed = {hpa.signal(metric) for metric in hpa.spec.metrics if metric not in kept}
    taken = {metric.name for metric in kept if hpa.stated(metric)}
    for signal in usable_signals(hpa.target):
        if signal not in followed and _names(hpa.target).get(signal, "cpu") not in taken:
            yield from filter(None, [switch_to(signal, hpa, kept)])


def needs(hpa: HpaMetrics) -> Iterator[str]:
    cluster, queue = hpa.target.cluster, hpa.target.queue
    for metric in hpa.spec.metrics:
        if (signal := hpa.signal(metric)) is Signal.RATE:
            counter = "queue_messages_total" if queue else "http_requests_total"
            query = f"rate({counter}[{format_duration(cluster.hpa_rate_window)}])"
        elif signal in (Signal.IN_FLIGHT, Signal.BACKLOG):
            query, window = (_NAMES | _NAMES_IN_A_QUEUE)[signal], cluster.hpa_in_flight_window
            query = f"avg_over_time({query}[{format_duration(window)}])" if window else query
        else:
            yield from ["metrics-server"] * metric.is_resource
            continue
        source = "from the broker's exporter" if queue and metric.type != "Pods" else "of each pod"
        yield f"prometheus-adapter, serving the {metric.type} metric {metric.name} as {query} {source}"


def every_target(hpa: HpaMetrics, peak_rps: float) -> Axis:
    """Of the first metric, up to one that never scales, where the HPA is a fixed floor. Fewer would weaken a rival."""
    metric, workload = hpa.spec.metrics[0], hpa.target.workload
    key, signal = f"metrics.0.{metric.source_key}.target", hpa.signal(metric) or Signal.CPU
    if signal is not Signal.CPU:
        targets = [target_at(workload, signal, share) for share in _SHARES]
        targets = backlog.targets(hpa.target) if signal is Signal.BACKLOG else targets
        targets += [round(targets[0] * more, 3) for more in (1.1, 1.25, 1.5, 2, 4)]
        axis = Axis.of_numbers(f"{key}.averageValue", [*targets, NEVER_REACHED], metric.target.average_value or 0)
        return axis._replace(is_target=True)
    unlimited = workload.concurrency + workload.idle_cpu + workload.overhead * peak_rps
    busiest = min(workload.cpu_ceiling, unlimited) + workload.cpu_when_idle(metric.container) - workload.idle_cpu
    own = metric.target.average_utilization or 0
    highest = max(math.ceil(round(100 * busiest / (workload.cpu_requested(metric.container) or 1), 6)), own)
    return Axis(f"{key}.averageUtilization", range(1, highest + 1), own - 1, is_target=True)


def _as_written(metric: Metric) -> dict[str, Any]:
    return metric.model_dump(mode="json", exclude_none=True)


def target_axes(hpa: HpaMetrics) -> Iterator[Axis]:
    """Only the targets that it can scale up on. It is all that is left if a policy stops."""
    _check_follows_load(hpa)
    for index, metric in enumerate(hpa.spec.metrics):
        key = f"metrics.{index}.{metric.source_key}.target"
        if hpa.signal(metric) is Signal.BACKLOG:
            yield _backlog_axis(key, metric, hpa)
            continue
        levels = [level for share in _SHARES if (level := _reading(metric, hpa, share))]
        if not levels or metric.target.type == "Value":
            continue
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
        yield axis._replace(lax=len(axis.values) - 1, is_target=True)


def _backlog_axis(key: str, metric: Metric, hpa: HpaMetrics) -> Axis:
    """A backlog has no bound, so every target is in reach."""
    if metric.target.type == "Value":
        targets = backlog.targets(hpa.target, hpa.target.most_useful(hpa.spec))
        axis = Axis.of_numbers(f"{key}.value", targets, metric.target.value or 0)
    else:
        axis = Axis.of_numbers(f"{key}.averageValue", backlog.targets(hpa.target), metric.target.average_value or 0)
    return axis._replace(lax=len(axis.values) - 1, is_target=True)


def behavior_axes(hpa: HpaMetrics) -> Iterator[Axis]:
    """Never `tolerance`, which Kubernetes 1.34 ignores, nor a direction that the user has disabled."""
    behavior = hpa.spec.behavior or Behavior()
    down, up = behavior.scale_down or ScalingRules(), behavior.scale_up or ScalingRules()
    axes = []
    if down.select_policy != "Disabled":
        default = round(hpa.target.cluster.hpa_downscale_stabilization)
        rates = _rate_axis("scaleDown", down, list(_DOWN_RATES))
        axes.append(_window_axis("scaleDown", down, _DOWN_WINDOWS, default)._replace(lax=0, calm=3))
        axes.append(rates._replace(lax=len(rates.values) - 1, calm=1))
    if up.select_policy != "Disabled":
        axes.append(_window_axis("scaleUp", up, _UP_WINDOWS, 0)._replace(is_minor=True, calm=1))
        axes.append(_rate_axis("scaleUp", up, list(_UP_RATES))._replace(calm=0))
    # A queue grows far faster than the load, so an HPA that follows one overshoots unless it is held back.
    is_noisy = not {Signal.IN_FLIGHT, Signal.BACKLOG}.isdisjoint(map(hpa.signal, hpa.spec.metrics))
    return (axis if is_noisy else axis._replace(calm=None) for axis in axes)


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
    if signal in (Signal.IN_FLIGHT, Signal.BACKLOG):
        return workload.in_flight_at(min(share, 0.999))
    if signal is not Signal.CPU or metric.container not in (None, workload.container):
        return None
    cores = workload.cpu_when_idle(metric.container) + serving
    if metric.target.type != "Utilization":
        return cores
    requested = workload.cpu_requested(metric.container)
    return 100 * millicores(round(cores, 6)) / millicores(requested) if requested else None
