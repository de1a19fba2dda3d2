"""Builds a service's scenario from its recorded settings, its manifests and the fit of its CPU."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from capsim.autoscalers.contract import Signal
from capsim.errors import InputError
from capsim.experiment.production import containers
from capsim.experiment.production.cpu_fit import CpuFit
from capsim.experiment.production.recording import Recording
from capsim.inputs.layers import parse_override
from capsim.inputs.manifests import apply_manifests, read_objects
from capsim.kube.workload import Workload
from capsim.scenario.changes import get_value, parse_scenario, set_value
from capsim.scenario.curve import Floats
from capsim.scenario.model import Scenario
from capsim.units import format_duration, millicores

_ALL_METRICS = {"hpa", "hpa.metrics", "hpa.targetCPUUtilizationPercentage"}
_CONSTANT = 0.95
"""Of the time. The ready pods of a Deployment that nothing scales still move in a rollout."""
_ROOM_ABOVE_BUSIEST = 1.25
"""The busiest pod that was seen is a mean over pods and over the window."""


class Calibration(NamedTuple):
    data: dict[str, Any]
    """The scenario, as its file has it."""
    fit: CpuFit
    assumed: list[str]
    """What nothing told, as `KEY=VALUE`."""
    remarks: list[str]
    """What a reader of the file must know."""


def calibrate_service(
    recording: Recording,
    history_file: str,
    manifests: Sequence[str],
    overrides: Sequence[str],
    note: Callable[[str], None],
) -> Calibration:
    """Later sources win: what Prometheus recorded, the manifests, the fit, and `overrides`."""
    changes = dict(map(parse_override, overrides))
    deployment, usage = recording.deployment, recording.usage
    replicas = usage.ready_replicas[~np.isnan(usage.ready_replicas)]
    fixed = None if recording.hpa.name or _sets_hpa(changes) else _constant(replicas)
    recorded_spec = {"minReplicas": fixed, "maxReplicas": fixed} if fixed else deepcopy(recording.hpa.spec)
    data: dict[str, Any] = {
        "name": deployment.name[:200],
        "description": f"Fitted to the history of {deployment}.",
        "load": {"trace": history_file, "time_column": "time", "column": "rps", "unit": "rate"},
        "workload": containers.recorded_workload(recording, changes.get("workload.container")),
        "hpa": recorded_spec,
        "cluster": {"initial_replicas": max(1, round(replicas[0]))},
    }
    if recording.scrape_interval:
        data["cluster"]["scrape_interval"] = format_duration(recording.scrape_interval)
    if manifests:
        settled = {"workload.service_time": None} | changes
        for sentence in apply_manifests(
            data, read_objects(manifests), deployment.name, settled, inherits_hpa=bool(fixed)
        ):
            note(sentence)
        containers.restore_recorded(data["workload"], recording.containers)
    is_from_manifest = data["hpa"] is not recorded_spec
    if sidecars := containers.add_sidecars(data["workload"], recording.containers):
        note(
            f"Container {data['workload']['container']} is taken to serve the requests, and the pods also ran "
            f"{', '.join(sidecars)}; --set workload.container=NAME chooses another."
        )
    # With no containers recorded, nothing told a target of the pod from one of a container.
    is_recorded = "metrics" in data["hpa"] and bool(recording.containers or not data["workload"].get("sidecars"))
    has_metrics = is_recorded or bool(fixed or changes.keys() & _ALL_METRICS)
    for key, value in changes.items():
        set_value(data, key, value)

    remarks = [] if is_from_manifest else _check_hpa(recording, data, has_metrics, fixed)
    source = f"The scenario of {deployment}"
    assumed = _fill_in(data, source)
    scenario = parse_scenario(data, source)
    if any(scenario.hpa_metrics.signal(metric) is Signal.MEMORY for metric in scenario.hpa.metrics):
        containers.add_memory(data["workload"], recording.containers)
    fit = _add_cpu(data, recording, scenario, changes, remarks)
    parse_scenario(data, source).service.new_autoscaler().check()
    return Calibration(data, fit, assumed, remarks)


def _sets_hpa(changes: Mapping[str, Any]) -> bool:
    return any(key.partition(".")[0] == "hpa" for key in changes)


def _constant(replicas: Floats) -> int | None:
    usual = round(float(np.median(replicas)))
    return usual if (replicas == usual).mean() >= _CONSTANT else None


def _check_hpa(recording: Recording, data: dict[str, Any], has_metrics: bool, fixed: int | None) -> list[str]:
    """Refuses an HPA that is known in part. Returns what must be said of one that is known as far as it can be."""
    hpa, deployment = recording.hpa, recording.deployment
    if fixed:
        return [f"Prometheus shows no HPA for {deployment}, and {fixed} replicas throughout, so the scenario has that."]
    whole = f"kubectl -n {deployment.namespace} get deploy,hpa -o yaml | capsim calibrate ... --manifest -"
    if not has_metrics or get_value(data, "hpa.maxReplicas") is None:
        if hpa.name is None:
            raise InputError(
                f"Prometheus shows no HPA for {deployment}, so what scales it is not known. Give it: {whole}; or "
                "--set hpa.minReplicas, hpa.maxReplicas and hpa.targetCPUUtilizationPercentage."
            )
        gap = "Prometheus lacks its maxReplicas" if has_metrics else hpa.gap or "it may measure any of the containers"
        raise InputError(f"The HPA {hpa.name} is known only in part: {gap}. Give it whole: {whole}")
    if get_value(data, "hpa.behavior") is not None:
        return []
    if hpa.has_behavior:
        raise InputError(f"The HPA {hpa.name} has a behavior, of which Prometheus shows a part. Give it whole: {whole}")
    return ["Prometheus does not show an HPA's behavior, so the scenario has none. If yours has one, give --manifest."]


def _fill_in(data: dict[str, Any], source: str) -> list[str]:
    """Give a value to what is still open, unless the HPA's decisions depend on it."""
    assumed = []
    if not isinstance(workload := data["workload"], dict) or not isinstance(data["hpa"], dict):
        parse_scenario(data, source)
    has_request = "cpu_request" in workload
    defaults = {
        "workload.cpu_request": workload.get("cpu_limit") or 1,
        "workload.cpu_limit": None,
        "hpa.minReplicas": 1,
    }
    for key, value in defaults.items():
        section, name = key.split(".")
        if name not in data[section]:
            data[section][name] = value
            assumed.append(f"{key}={'null' if value is None else value}")
    scenario = parse_scenario(data, source)
    for metric in scenario.hpa.metrics if scenario.hpa.min_replicas < scenario.hpa.max_replicas else ():
        if scenario.hpa_metrics.signal(metric) is Signal.CPU and metric.target.type == "Utilization":
            for one in scenario.workload.containers(metric.container):
                if one.cpu_request is None or (one.key == "workload" and not has_request):
                    whose = f"container {one.name}" if "container" in workload else "the pod"
                    raise InputError(
                        f"The HPA scales on {metric.description} of the request, and Prometheus has no CPU request for "
                        f"{whose}. Give the Deployment as --manifest, or --set {one.key}.cpu_request."
                    )
    return assumed


def _add_cpu(
    data: dict[str, Any], recording: Recording, scenario: Scenario, changes: Mapping[str, Any], remarks: list[str]
) -> CpuFit:
    workload, usage = data["workload"], recording.usage

    def settle(**values: object) -> Workload:
        workload.update({key: value for key, value in values.items() if f"workload.{key}" not in changes})
        return parse_scenario(data, f"The scenario of {recording.deployment}").workload

    fit, is_whole_pod = containers.fit_what_the_hpa_counts(recording, scenario)
    for sidecar in workload.get("sidecars", ()):
        if cost := fit.by_container.get(sidecar["name"]):
            sidecar.setdefault("idle_cpu", round(cost.idle if is_whole_pod else cost.mean, 4))
    before = settle()
    sidecars_idle = before.cpu_when_idle() - before.idle_cpu if is_whole_pod else 0
    busiest = float(np.nanmax(usage.cpu / np.maximum(usage.pods, 1)))
    if before.cpu_limit is None:
        settle(cpu_seen=max(0.001, round(_ROOM_ABOVE_BUSIEST * busiest, 3)))
    fitted = settle(
        service_time=format_duration(float(f"{fit.per_request.value:.4g}")),
        idle_cpu=round(max(0, fit.idle.value - sidecars_idle), 4),
    )
    limit = containers.limit_with_sidecars(recording, fitted, fit)
    if limit and "workload.cpu_limit" not in changes:
        remarks.append(
            f"Other containers also work on each request, so cpu_limit is {millicores(limit)}m and not "
            f"{millicores(fitted.cpu_limit or 0)}m: a pod then serves as many requests as the real limits allow."
        )
        settle(cpu_limit=limit)
    return fit
