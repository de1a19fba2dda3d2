"""Turns a pod's recorded containers, and the fit of their CPU, into a scenario's `workload`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from capsim.autoscalers.contract import Signal
from capsim.errors import InputError, suggest
from capsim.experiment.production.cpu_fit import Cost, CpuFit, fit_cpu
from capsim.experiment.production.recorded_pod import Container
from capsim.experiment.production.recording import Recording
from capsim.inputs.manifests.workload import USUAL_SIDECAR
from capsim.kube.workload import Workload
from capsim.scenario.model import Scenario
from capsim.units import format_bytes

_NEGLIGIBLE = 0.05


def recorded_workload(recording: Recording, serving: object) -> dict[str, Any]:
    """`serving` is the container that the user chose, if any."""
    if not (containers := {container.name: container for container in recording.containers}):
        return {}
    if serving is not None and serving not in containers:
        raise InputError(f"The pods ran no container '{serving}'. {suggest(str(serving), containers)}")

    def likelihood(container: Container) -> tuple[bool, bool, float]:
        cpu = recording.usage.cpu_by_container.get(container.name)
        size = container.cpu_request or 0 if cpu is None else float(cpu.sum())
        return not container.is_init, not USUAL_SIDECAR.search(container.name), size

    main = containers[str(serving)] if serving else max(containers.values(), key=likelihood)
    workload: dict[str, Any] = {"container": main.name}
    if main.cpu_request:
        workload |= {"cpu_request": main.cpu_request, "cpu_limit": main.cpu_limit}
    return workload


def restore_recorded(workload: dict[str, Any], containers: Sequence[Container]) -> None:
    """A manifest lacks what a LimitRange adds, and its injected sidecars are guesses."""
    by_name = {one.name: one for one in containers}
    if main := by_name.get(workload.get("container", "")):
        recorded = {"cpu_request": main.cpu_request, "cpu_limit": main.cpu_limit}
        workload |= {key: cores for key, cores in recorded.items() if cores and not workload.get(key)}
    for sidecar in workload.get("sidecars", ()):
        if ran := by_name.get(sidecar["name"]):
            sidecar["cpu_request"] = ran.cpu_request or sidecar.get("cpu_request")
            if ran.memory_request:
                sidecar["memory_request"] = format_bytes(ran.memory_request)


def add_sidecars(workload: dict[str, Any], containers: Sequence[Container]) -> list[str]:
    """Adds those that ran and that `workload` lacks, as a manifest lacks what is injected. Returns their names."""
    listed = {workload.get("container"), *(sidecar["name"] for sidecar in workload.get("sidecars", ()))}
    missing = [one for one in containers if one.name not in listed]
    if missing:
        added = [{"name": one.name, "cpu_request": one.cpu_request} for one in missing]
        workload["sidecars"] = [*workload.get("sidecars", ()), *added]
    return [one.name for one in missing]


def add_memory(workload: dict[str, Any], containers: Sequence[Container]) -> None:
    """Where nobody stated it."""
    by_name = {one.name: one for one in containers}
    for part in (workload, *workload.get("sidecars", ())):
        if container := by_name.get(part.get("container" if part is workload else "name", "")):
            if container.memory_request and part.get("memory_request") is None:
                part["memory_request"] = format_bytes(container.memory_request)
            if container.memory and part is not workload:
                part.setdefault("memory", _mebibytes(container.memory))
    if containers and all(one.memory for one in containers):
        workload.setdefault("memory", _mebibytes(sum(one.memory or 0 for one in containers)))


def fit_what_the_hpa_counts(recording: Recording, scenario: Scenario) -> tuple[CpuFit, bool]:
    """The fit, and whether it is of the whole pod and not of the serving container alone."""
    usage, workload = recording.usage, scenario.workload
    serving, parts = workload.container, usage.cpu_by_container
    measured = {
        metric.container for metric in scenario.hpa.metrics if scenario.hpa_metrics.signal(metric) is Signal.CPU
    }
    is_whole_pod = None in measured or not measured or not workload.sidecars
    if not parts:
        if not is_whole_pod and recording.queries.cpu and serving not in recording.queries.cpu:
            raise InputError(
                f'The HPA measures one container, and --cpu-query is of whole pods. Put container="{serving}" in it.'
            )
        is_one_container = not (workload.sidecars and is_whole_pod)
        return fit_cpu(usage, workload.cpu_limit if is_one_container else None), is_whole_pod
    if not is_whole_pod:
        if serving not in parts:
            raise InputError(f"Prometheus has no CPU use for container {serving}. {suggest(serving, parts)}")
        usage = replace(usage, cpu=np.where(np.isnan(usage.cpu), np.nan, parts[serving]))
    fit = fit_cpu(usage, None, _limits(recording, workload))

    # A simulated sidecar uses constant CPU, so what one spends on requests can count only as the serving container's.
    for name in sorted(filter(None, measured)):
        cost = fit.by_container.get(name)
        if name != serving and cost and cost.idle < (1 - _NEGLIGIBLE) * cost.mean:
            raise InputError(
                f"The HPA measures the sidecar {name}, whose CPU follows the traffic, and a simulated sidecar's does "
                f"not. If it measures nothing else, --set workload.container={name} gives the right replicas, "
                "and --set workload.wait_time adds the time that a request spends in the other containers."
            )
        if name == serving and is_whole_pod and _sidecars_share(fit, serving) > _NEGLIGIBLE:
            raise InputError(
                f"The HPA measures the CPU both of the pod and of {serving}, and capsim cannot simulate the two where "
                "sidecars also work on requests. Give the one that decides in --set hpa.metrics."
            )
    return fit, is_whole_pod


def limit_with_sidecars(recording: Recording, workload: Workload, fit: CpuFit) -> float | None:
    """The limit at which a pod serves as many requests as the real containers' limits allow.

    None if the serving container's own limit will do.
    """
    if not workload.cpu_limit or _sidecars_share(fit, workload.container) <= _NEGLIGIBLE:
        return None
    costs = ((fit.by_container.get(name, Cost(0, 0, 0)), limit) for name, limit in _limits(recording, workload).items())
    capacities = [(limit - cost.idle) / cost.per_request for cost, limit in costs if cost.per_request]
    if not capacities:
        return None
    limit = max(workload.idle_cpu + min(capacities) * fit.per_request.value, workload.cpu_request or 0)
    return round(limit, 3) if abs(limit / workload.cpu_limit - 1) > _NEGLIGIBLE else None


def _limits(recording: Recording, workload: Workload) -> Mapping[str, float]:
    """As they were during the period, where that is known."""
    stated = {workload.container: workload.cpu_limit} if workload.cpu_limit else {}
    return stated | {one.name: one.cpu_limit for one in recording.containers if one.cpu_limit}


def _sidecars_share(fit: CpuFit, serving: str) -> float:
    """Of the pod's CPU for a request."""
    if serving not in fit.by_container:
        return 0
    return 1 - fit.by_container[serving].per_request / sum(cost.per_request for cost in fit.by_container.values())


def _mebibytes(amount: float) -> str:
    return f"{max(1, round(amount / 2**20))}Mi"
