"""What kube-state-metrics recorded of a Deployment's CPU resources and its HPA, as scenario settings."""

from collections.abc import Callable
from typing import Any

from capsim.experiment.production.deployment import Deployment
from capsim.prometheus_history import History, Series
from capsim.scenario.hpa import cpu_metric

_LOOKS = 200


def recorded_settings(
    history: History, deployment: Deployment, start: float, end: float, note: Callable[[str], None]
) -> dict[str, Any]:
    """By dotted key. What was not recorded is left out."""

    def ask(query: str) -> list[Series]:
        return [series for series in history.range(query, start, end, max(1, (end - start) // _LOOKS)) if series.values]

    return _resources(ask, deployment, note) | _autoscaler(ask, deployment, note)


def _resources(
    ask: Callable[[str], list[Series]], deployment: Deployment, note: Callable[[str], None]
) -> dict[str, Any]:
    def by_container(kind: str) -> dict[str, float]:
        query = f'max by (container) (kube_pod_container_resource_{kind}{{{deployment.pods},resource="cpu"}})'
        return {series.labels.get("container", ""): _latest(series, f"The CPU {kind}", note) for series in ask(query)}

    if not (requests := by_container("requests")):
        return {}
    limits = by_container("limits")
    # One container without a limit leaves the pod without one.
    limit = round(sum(limits.values()), 3) if limits.keys() >= requests.keys() else None
    return {"workload.cpu_request": round(sum(requests.values()), 3), "workload.cpu_limit": limit}


def _autoscaler(
    ask: Callable[[str], list[Series]], deployment: Deployment, note: Callable[[str], None]
) -> dict[str, Any]:
    namespace = f'namespace="{deployment.namespace}"'
    info = f'kube_horizontalpodautoscaler_info{{{namespace},scaletargetref_name="{deployment.name}"}}'
    is_ours = f"{{{namespace}}} and on (horizontalpodautoscaler) {info}"
    if not ask(info):
        is_ours = f'{{{namespace},horizontalpodautoscaler="{deployment.name}"}}'

    settings: dict[str, Any] = {}
    for floor in ask(f"max(kube_horizontalpodautoscaler_spec_min_replicas{is_ours})"):
        settings["hpa.minReplicas"] = lowest = round(min(floor.values))
        if max(floor.values) > lowest:
            note(f"minReplicas moved between {lowest} and {max(floor.values):g}; the scenario holds it at {lowest}.")
    for ceiling in ask(f"max(kube_horizontalpodautoscaler_spec_max_replicas{is_ours})"):
        settings["hpa.maxReplicas"] = round(_latest(ceiling, "maxReplicas", note))
    targets = f"max by (metric_name, metric_target_type) (kube_horizontalpodautoscaler_spec_target_metric{is_ours})"
    for target in ask(targets):
        name, kind = target.labels.get("metric_name"), target.labels.get("metric_target_type")
        if (name, kind) == ("cpu", "utilization"):
            settings["hpa.metrics"] = [cpu_metric(round(_latest(target, "The CPU target", note)))]
        else:
            note(f"The HPA's {kind} target on {name} is left out; --manifest gives it.")
    return settings


def _latest(series: Series, what: str, note: Callable[[str], None]) -> float:
    if min(series.values) != max(series.values):
        note(f"{what} changed during the period; the scenario has the last value, {series.values[-1]:g}.")
    return series.values[-1]
