"""The ScaledObjects that a search may try: other numbers in its own triggers, and triggers on another signal."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from capsim.autoscalers.contract import OPENING_SHARE, Axis, Signal, Switch
from capsim.autoscalers.hpa.families import LOAD_SIGNALS, behavior_axes, opening_target, target_axes, usable_signals
from capsim.autoscalers.keda.brokers import Broker
from capsim.autoscalers.keda.metrics import KedaMetrics, Source
from capsim.autoscalers.keda.triggers import Query, Schedule
from capsim.control.scheduled import Window
from capsim.units import format_duration

_PROMETHEUS = "http://prometheus-operated.monitoring:9090"
_WINDOWS = (15, 30, 60, 120, 300)
_USUAL_WINDOW = 60


def threshold_axes(keda: KedaMetrics) -> Iterator[Axis]:
    if not any(source.signal in LOAD_SIGNALS for source in keda.measured):
        return
    for axis in target_axes(keda.hpa):
        source = keda.measured[int(axis.key.split(".")[1])]
        key = "value" if source.metric.is_resource else "threshold"
        if isinstance(rule := source.trigger.rule, Broker):
            key, own = rule.aim
            if rule.has_whole_threshold:
                axis = Axis.of_numbers(key, (max(1, round(value)) for value in axis.values), own)
                axis = axis._replace(lax=len(axis.values) - 1)
        yield axis._replace(key=f"triggers.{source.position}.metadata.{key}", is_target=True)


def hpa_behavior_axes(keda: KedaMetrics) -> Iterator[Axis]:
    for axis in behavior_axes(keda.hpa):
        yield axis._replace(key=f"advanced.horizontalPodAutoscalerConfig.{axis.key}")


def cron_axes(keda: KedaMetrics, counts: Sequence[int]) -> Iterator[Axis]:
    for source in keda.wakers:
        if isinstance(rule := source.trigger.rule, Schedule):
            key = f"triggers.{source.position}.metadata.desiredReplicas"
            # Like a floor, it may be there for what one trace does not show.
            yield Axis.of_numbers(key, (one for one in counts if one > rule.desired_replicas), rule.desired_replicas)


def cron_trigger(window: Window, timezone: str) -> dict[str, Any]:
    times = {"timezone": timezone, "start": window.start, "end": window.end}
    return {"type": "cron", "metadata": times | {"desiredReplicas": str(window.replicas)}}


def switches(keda: KedaMetrics, namespace: str | None) -> Iterator[Switch]:
    """The new trigger comes first, and those that do not follow the load after it."""
    kept = [source for source in keda.sources if source.signal not in LOAD_SIGNALS]
    data = keda.spec.as_stated()["triggers"]
    for signal in usable_signals(keda.target):
        if any(source.signal is signal for source in keda.measured):
            continue
        if (new := _on_cpu(keda, kept) if signal is Signal.CPU else _on_requests(keda, signal, namespace)) is None:
            continue
        settings = {**new.settings}
        settings["keda.triggers"] = [*settings["keda.triggers"], *(data[source.position] for source in kept)]
        for position, source in enumerate(kept, start=1):
            if source.stated:  # its name follows its position
                settings[f"signals.{source.trigger.name_at(position)}"] = source.stated
        if signal in (Signal.CPU, Signal.IN_FLIGHT) and keda.spec.allows_zero:  # with no pod, nothing reports them
            settings |= {"keda.minReplicaCount": max(1, keda.spec.min_replicas), "keda.idleReplicaCount": None}
        yield new._replace(settings=settings)


def _on_cpu(keda: KedaMetrics, kept: Sequence[Source]) -> Switch | None:
    workload = keda.target.workload
    container = None if workload.cpu_requested() else workload.container  # a sidecar may have no request
    if not (requested := workload.cpu_requested(container)) or keda.target.signals.get("cpu"):
        return None
    cores = workload.cpu_when_idle(container) + OPENING_SHARE * workload.serving_cores
    metadata = {"value": str(max(1, round(100 * cores / requested)))}
    metadata |= {"containerName": container} if container else {}
    settings: dict[str, Any] = {"keda.triggers": [{"type": "cpu", "metricType": "Utilization", "metadata": metadata}]}
    if keda.spec.fallback and all(source.metric.is_resource for source in kept):  # KEDA would refuse it
        settings["keda.fallback"] = None
    return Switch(Signal.CPU, settings)


def _on_requests(keda: KedaMetrics, signal: Signal, namespace: str | None) -> Switch:
    """It asks the Prometheus that the ScaledObject knows already, if there is one."""
    shortest = 2 * keda.target.cluster.scrape_interval
    windows = sorted({max(window, shortest) for window in _WINDOWS})
    windows = windows if signal is Signal.RATE else [0, *windows]
    queries = [_query(keda, signal, window, namespace) for window in windows]
    own = windows.index(max(_USUAL_WINDOW, shortest))

    trigger: dict[str, Any] = {"type": "prometheus"}
    metadata = {"serverAddress": _PROMETHEUS}
    if known := next((one for one in keda.spec.triggers if isinstance(one.rule, Query)), None):
        metadata |= dict(known.metadata.items() - known.as_reported().metadata.items())
        trigger |= {"authenticationRef": known.authentication_ref} if known.authentication_ref else {}
    metadata["ignoreNullValues"] = "false"  # or a query that matches nothing reads as no load, and takes the pods
    threshold = opening_target(keda.target, signal)
    trigger["metadata"] = dict(sorted(metadata.items())) | {"query": queries[own], "threshold": f"{threshold:.12g}"}
    settings = {"keda.triggers": [trigger], "signals.s0-prometheus": signal.name.lower()}
    return Switch(signal, settings, (Axis("keda.triggers.0.metadata.query", queries, own),))


def _query(keda: KedaMetrics, signal: Signal, window: float, namespace: str | None) -> str:
    """With the usual names of these metrics, which the user has to check."""
    container, span = keda.target.workload.container, format_duration(math.ceil(window))
    within = f'namespace="{namespace}",' if namespace else ""
    if signal is not Signal.RATE:
        gauge = f'http_requests_in_flight{{{within}container="{container}"}}'
        gauge = f'queue_backlog{{queue="{container}"}}' if signal is Signal.BACKLOG else gauge
        return f"sum(avg_over_time({gauge}[{span}]))" if window else f"sum({gauge})"
    if keda.target.queue:
        return f'sum(rate(queue_messages_total{{queue="{container}"}}[{span}]))'
    if keda.spec.allows_zero:
        service = (keda.spec.scale_target_ref or {}).get("name", container)
        return f'sum(rate(nginx_ingress_controller_requests{{{within}service="{service}"}}[{span}]))'
    return f'sum(rate(http_requests_total{{{within}container="{container}"}}[{span}]))'
