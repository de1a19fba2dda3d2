"""What kube-state-metrics recorded of a Deployment's HPA.

It shows a metric's name and target, but not its type. Before version 2.19 a ContainerResource metric has no label for
its container, and so looks like a Resource metric.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from capsim.clients.prometheus_history import Series
from capsim.errors import InputError, first_few
from capsim.experiment.production.deployment import Deployment
from capsim.experiment.production.looks import Looks, current, latest
from capsim.experiment.production.promql import matchers
from capsim.experiment.production.recorded_pod import Container

_PREFIX = "kube_horizontalpodautoscaler"


class RecordedHpa(NamedTuple):
    name: str | None
    """None if no HPA was recorded."""
    spec: dict[str, Any]
    """It has `metrics` only if all of them are known."""
    gap: str | None = None
    """Why it lacks them."""
    has_behavior: bool = False
    """True is certain, and False is not."""


class _UnknownError(Exception):
    pass


def recorded_hpa(
    looks: Looks, deployment: Deployment, containers: Sequence[Container], note: Callable[[str], None]
) -> RecordedHpa:
    if (name := _name(looks, deployment)) is None:
        return RecordedHpa(None, {})
    ours = matchers({**deployment.labels, "namespace": deployment.namespace, "horizontalpodautoscaler": name})
    spec: dict[str, Any] = {}
    for floor in looks(f"max({_PREFIX}_spec_min_replicas{{{ours}}})"):
        spec["minReplicas"] = lowest = round(min(floor.values))
        if max(floor.values) > lowest:
            note(f"minReplicas moved between {lowest} and {max(floor.values):g}; the scenario holds it at {lowest}.")
    ceilings = looks(f"max by (container) ({_PREFIX}_spec_max_replicas{{{ours}}})")
    for ceiling in current(ceilings):
        spec["maxReplicas"] = round(latest(ceiling, "maxReplicas", note))
    tolerances = (f"{_PREFIX}_spec_behavior_scale_{way}_tolerance{{{ours}}}" for way in ("up", "down"))
    has_behavior = bool(looks.lately()(" or ".join(tolerances), 2))

    by_metric = "max by (metric_name, metric_target_type, container)"
    targets = looks(f"{by_metric} ({_PREFIX}_spec_target_metric{{{ours}}})")
    if len(current(targets)) < len(targets):
        note("The HPA's metrics changed during the period; the scenario has the last ones.")
    statuses = looks.lately()(f"{by_metric} ({_PREFIX}_status_target_metric{{{ours}}})", 20)
    # Where a series has no container, Prometheus may add that of kube-state-metrics itself.
    exporters = {series.labels.get("container") for series in ceilings} | {"kube-state-metrics"}
    for series in (*targets, *statuses):
        if series.labels.get("container") in exporters:
            series.labels.pop("container", None)
    try:
        metrics = [_metric(target, statuses, containers, note) for target in current(targets)]
    except _UnknownError as gap:
        return RecordedHpa(name, spec, str(gap), has_behavior)
    metrics = [metric for index, metric in enumerate(metrics) if metric not in metrics[:index]]
    if not metrics:
        return RecordedHpa(name, spec, f"Prometheus has no {_PREFIX}_spec_target_metric for it", has_behavior)
    return RecordedHpa(name, spec | {"metrics": metrics}, None, has_behavior)


def _name(looks: Looks, deployment: Deployment) -> str | None:
    info, scope = f"{_PREFIX}_info", deployment.scope
    scaling = f'{info}{{{scope},scaletargetref_name="{deployment.name}",scaletargetref_kind=~"Deployment|"}}'
    # Without the info series, which says what an HPA scales, one of the same name is taken.
    same_name = f'{scope},horizontalpodautoscaler="{deployment.name}"'
    namesake = f"{_PREFIX}_spec_max_replicas{{{same_name}}} unless on () {info}{{{same_name}}}"
    for query in (scaling, namesake):
        found = current(looks(f"count by (horizontalpodautoscaler) ({query})"))
        if len(names := sorted(series.labels.get("horizontalpodautoscaler", "") for series in found)) > 1:
            raise InputError(
                f"The HPAs {first_few(names, 4)} all scale {deployment}, so Kubernetes lets none of them act. "
                "Choose a period that ends with one."
            )
        if names:
            return names[0]
    return None


def _metric(
    target: Series, statuses: Sequence[Series], containers: Sequence[Container], note: Callable[[str], None]
) -> dict[str, Any]:
    name, kind = target.labels.get("metric_name", ""), target.labels.get("metric_target_type")
    if name not in ("cpu", "memory") or kind not in ("utilization", "average"):
        raise _UnknownError(
            f"it scales on {name:.100}, and kube-state-metrics does not show what kind of metric that is"
        )
    value = latest(target, f"The HPA's target for {name}", note)
    if kind == "utilization":
        source = {"name": name, "target": {"type": "Utilization", "averageUtilization": round(value)}}
    else:
        source = {"name": name, "target": {"type": "AverageValue", "averageValue": value}}
    if (container := _measured(target, statuses, containers)) is None:
        return {"type": "Resource", "resource": source}
    return {"type": "ContainerResource", "containerResource": source | {"container": container}}


def _measured(target: Series, statuses: Sequence[Series], containers: Sequence[Container]) -> str | None:
    """The container that a metric measures, or None for the whole pod."""
    if label := target.labels.get("container"):
        return label
    name = target.labels["metric_name"]
    requests = {container.name: container.request(name) for container in containers}
    candidates: dict[str | None, float] = {
        key: amount for key, amount in requests.items() if amount and requests.keys() != {key}
    }
    if requests and None not in requests.values():
        candidates[None] = sum(amount or 0 for amount in requests.values())
    status = {
        series.labels.get("metric_target_type"): dict(zip(series.times, series.values, strict=True))
        for series in statuses
        if (series.labels.get("metric_name"), series.labels.get("container")) == (name, None)
    }
    averages, percents = status.get("average", {}), status.get("utilization", {})
    readings = [(averages[time], percents[time]) for time in averages.keys() & percents.keys() if percents[time]]
    if len(containers) <= 1 and not (readings and candidates):
        return None

    # The HPA's status has its reading both as an amount and as a percentage, which gives away the request it used.
    fits = {key: sum(_is_percent_of(request, *reading) for reading in readings) for key, request in candidates.items()}
    best = [key for key, count in fits.items() if count > len(readings) / 2 and count >= 0.9 * max(fits.values())]
    if len(best) == 1:
        return best[0]
    if readings and not best:
        average, percent = max(readings)
        raise _UnknownError(
            f"it measures {name} against a request of about {100 * average / (percent + 0.5):.2g}, and no "
            "recorded request of the pod or of a container is that"
        )
    raise _UnknownError(
        f"kube-state-metrics does not show whether its {name} target is the whole pod's or that of one of "
        f"{first_few(list(requests), 6)}"
    )


def _is_percent_of(request: float, average: float, percent: float) -> bool:
    """The controller rounds both down: to a thousandth, and to a whole percent."""
    return 100 * average / request < percent + 1 + 1e-9 and 100 * (average + 0.001) / request >= percent
