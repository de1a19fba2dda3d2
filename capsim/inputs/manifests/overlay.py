"""Lays what the manifests say over a scenario's data, and accounts for it."""

from collections.abc import Mapping, Sequence
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import HpaSpec, Metric
from capsim.errors import InputError
from capsim.inputs.manifests.autoscaler import read_hpa
from capsim.inputs.manifests.kustomize import check_rendered
from capsim.inputs.manifests.monitors import scrape_interval
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.other_autoscalers import check_horizontal, check_vertical, other_autoscaler
from capsim.inputs.manifests.selection import scale_target, select
from capsim.inputs.manifests.workload import WorkloadReader
from capsim.kube.workload import Workload
from capsim.scenario.changes import get_value, set_value
from capsim.units import format_duration, parse_duration


def apply_manifests(
    data: dict[str, Any],
    objects: Sequence[KubeObject],
    target: str | None,
    overrides: Mapping[str, Any],
    *,
    inherits_hpa: bool = False,
) -> list[str]:
    """Change `data`, which holds only what someone stated, and return sentences on what was taken and left out.

    `overrides` are the settings that the caller will apply next. They choose the serving container, and what they
    settle needs no assumption. An arm `inherits_hpa`: the one in `data` was not stated for these manifests.
    """
    notes: list[str] = []
    check_rendered(objects)
    hpa, workload = chosen = select(objects, target, notes)
    other = other_autoscaler(chosen, objects)
    is_in_data = bool(data.get("hpa")) and not (other and inherits_hpa)
    check_horizontal(chosen, other, is_in_data or any(key.split(".")[0] == "hpa" for key in overrides), notes)

    metrics: Sequence[Metric] = ()
    if hpa:
        spec = read_hpa(hpa, notes)
        data["hpa"], metrics = spec.as_manifest(), spec.metrics
        notes.append(f"From {hpa.label}: {_summary(spec)}.")

    if workload:
        _apply_workload(data, workload, metrics, objects, overrides, notes)
    elif hpa:
        notes.append(
            f"{scale_target(hpa)} is not in the manifests, so CPU request, limit and start-up are the scenario's; "
            "add it with another --manifest."
        )
        measured = {metric.container for metric in metrics if metric.container and metric.signal is Signal.CPU}
        if len(measured) == 1 and not get_value(data, "workload.container") and "workload.container" not in overrides:
            set_value(data, "workload.container", container := measured.pop())
            notes.append(f"Container {container}, which the HPA measures, is assumed to serve the requests.")
    return notes


def _apply_workload(
    data: dict[str, Any],
    workload: KubeObject,
    metrics: Sequence[Metric],
    objects: Sequence[KubeObject],
    overrides: Mapping[str, Any],
    notes: list[str],
) -> None:
    reader = WorkloadReader(workload, objects, notes)
    in_scenario = get_value(data, "workload.container")
    container = overrides.get("workload.container", in_scenario if in_scenario in reader.containers else None)
    settings = reader.resources(container, metrics)
    check_vertical(workload, settings["container"], metrics, objects, overrides)

    if settings["memory_request"] is None:  # the scenario may know one that the namespace gives
        del settings["memory_request"]
    settings["ordered_start"] = reader.starts_in_order
    if reader.starts_in_order:
        notes.append(f"{workload.label} starts its pods one at a time, each when the last is Ready.")
    if reader.keeps_clients and "workload.routing" not in overrides and not get_value(data, "workload.routing"):
        settings["routing"] = "sticky"
        notes.append(
            "Its Service has sessionAffinity: ClientIP, so each of workload.connections clients stays with one pod; "
            "--set workload.routing=random if an ingress or a mesh goes round the Service."
        )
    settings["grace_period"] = format_duration(reader.grace_period)
    for key, at_least in (("startup", reader.startup), ("shutdown", reader.shutdown)):
        if f"workload.{key}" not in overrides and (seconds := at_least(before := _duration(data, key))) != before:
            settings[key] = format_duration(seconds)
    for key, value in settings.items():
        set_value(data, f"workload.{key}", value)
    if "cluster.scrape_interval" not in overrides and (
        interval := scrape_interval(workload, reader.template, objects, notes)
    ):
        set_value(data, "cluster.scrape_interval", interval)


def _duration(data: dict[str, Any], key: str) -> float:
    """A duration of the scenario's `workload`, which has not been validated yet."""
    value = get_value(data, f"workload.{key}")
    try:
        return float(getattr(Workload(), key)) if value is None else parse_duration(value)
    except ValueError as error:
        raise InputError(f"The scenario's workload.{key}: {error}.") from None


def _summary(spec: HpaSpec) -> str:
    metrics = ", ".join(metric.description for metric in spec.metrics)
    behavior = "" if spec.behavior is None else ", with its behavior"
    return f"{spec.min_replicas} to {spec.max_replicas} replicas on {metrics}{behavior}"
