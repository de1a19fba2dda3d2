"""Shrinks a scenario to the machine: less CPU a pod and less work a request, so that replica counts stay the same."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.errors import InputError
from capsim.kube.workload import Workload
from capsim.live.machine import Machine
from capsim.scenario.model import Scenario
from capsim.units import format_duration, millicores

_BUSIEST_HOST = 0.75
"""Past this share of the cores, pods wait for the host and the run measures the host."""
_CLUSTER_CORES = 0.35
_CORE_SECONDS_TO_SEND = 0.0025
"""What an idle cluster uses, and what k6 and Docker's proxy spend on a request. Both are generous."""
_SMALLEST_POD = 0.02
"""The kernel enforces a quota only at its tick, which makes smaller ones too coarse."""
_INTAKE_SHARE = 0.33
"""Of echo's overhead, by the CPU counters of overloaded pods: 0.1 ms for a dropped request, 0.3 ms for a served one."""


class _Room(NamedTuple):
    scale: float
    """The factor on a scenario's CPU at which it just fits."""
    cause: str
    fix: str


def _room_for(scenario: Scenario, peak_rps: float, machine: Machine) -> _Room:
    workload, pods = scenario.workload, scenario.hpa.max_replicas
    assert workload.cpu_request is not None
    pod_cores = _usable_cores(workload)
    peak_cores = min(peak_rps * workload.cpu_per_request + pods * workload.idle_cpu, pods * pod_cores)
    host_room = machine.host_cores * _BUSIEST_HOST - _CLUSTER_CORES - peak_rps * _CORE_SECONDS_TO_SEND
    for_node, for_host = machine.free_cores / (pods * workload.cpu_request), host_room / peak_cores
    if for_node <= for_host:
        cause = f"{pods} pods of {_cores(workload.cpu_request)} do not fit the node's free {_cores(machine.free_cores)}"
        return _Room(for_node, cause, "Lower hpa.maxReplicas")
    cause = f"{peak_rps:g} req/s of this work do not fit the host's {machine.host_cores:g} cores"
    return _Room(for_host, cause, "Lower load.peak_rps")


def fit(
    scenario: Scenario, peak_rps: float, machine: Machine, overhead: float, peers: Sequence[Scenario] = ()
) -> tuple[Scenario, str]:
    """The scenario as this machine can run it, and a sentence that says what changed.

    It shrinks as far as the largest of its `peers` must, since arms are compared on the same requests.
    """
    workload = scenario.workload
    assert workload.cpu_request is not None
    pod_cores = _usable_cores(workload)
    room, cause, fix = min(_room_for(one, peak_rps, machine) for one in (scenario, *peers))
    request = workload.cpu_request if room >= 1 else math.floor(round(room * workload.cpu_request * 1e3, 6)) / 1e3
    scale = request / workload.cpu_request

    busy = workload.cpu_per_request
    work = round(busy * scale - overhead, 6)
    if scale < 1 and (work < overhead or request < _SMALLEST_POD):
        raise InputError(
            f"This machine cannot run the scenario: {cause}, and in pods small enough to fit, overhead "
            f"({overhead * 1000:.2f} ms a request) would dominate. {fix}, give Docker more cores, or use --backend sim."
        )
    if work < overhead:
        raise InputError(
            f"A request's overhead here ({overhead * 1000:.2f} ms) would dominate its work. "
            "Raise workload.service_time, or use --backend sim."
        )
    if scale < 1 and not workload.cpu_request <= pod_cores <= 1:
        # A request cannot use a second core, so a pod of several is not a faster copy of a pod with part of one.
        raise InputError(
            f"{cause}, and a pod that requests or can use more than one core would behave differently if shrunk. "
            f"Set workload.cpu_request and cpu_limit to 1 or less, give Docker more cores, or use --backend sim."
        )

    split = f"{format_duration(work)} of work and {format_duration(overhead)} of measured overhead"
    workload = workload.changed(service_time=work, overhead=overhead, intake_share=_INTAKE_SHARE)
    if workload.cpu_limit is None and pod_cores < workload.concurrency:  # or echo would take what its node has
        workload = workload.changed(cpu_limit=pod_cores)
    if scale == 1:
        return scenario.changed(workload=workload), f"A request is {split}."
    if workload.concurrency * busy / (busy + workload.wait_time) < pod_cores:
        # Its threads bound this pod, not its quota, so a request must hold its thread as long as before.
        workload = workload.changed(wait_time=round(workload.wait_time + busy * (1 - scale), 6))
        split += f", with a wait of {format_duration(workload.wait_time)} that keeps its length"
    workload = workload.changed(
        cpu_request=request,
        cpu_limit=millicores(pod_cores * scale) / 1000,
        idle_cpu=round(workload.idle_cpu * scale, 6),
        startup_cpu=round(workload.startup_cpu * scale, 6),
    )
    return scenario.changed(workload=workload, hpa=_scaled_targets(scenario, scale)), (
        f"Fitted to this machine: {cause}, so CPU and work are scaled by {scale:.3g} together. "
        f"A pod requests {_cores(request)} and a request is {split}. Replica counts and the SLO stay the same."
    )


def _usable_cores(workload: Workload) -> float:
    return min(workload.cpu_ceiling, workload.concurrency)


def _scaled_targets(scenario: Scenario, scale: float) -> HpaSpec:
    """A CPU target given in cores shrinks with the pod; a percentage already does."""
    spec = scenario.hpa.as_manifest()
    for metric in spec["metrics"]:
        target = (metric.get("resource") or metric["containerResource"])["target"]
        if "averageValue" in target:
            target["averageValue"] = millicores(target["averageValue"] * scale) / 1000
    return HpaSpec.model_validate(spec)


def _cores(cores: float) -> str:
    return f"{cores:g} CPU" if cores == int(cores) else f"{millicores(cores)}m"
