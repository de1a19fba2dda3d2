"""Puts a recording's pods and metrics before the controller, tick by tick."""

import math
from collections.abc import Iterator
from functools import partial

from capsim.scenario.cluster import Cluster
from capsim.scenario.hpa import Metric
from capsim.sim.hpa import proposal
from capsim.sim.hpa.controller import Controller, Verdict
from capsim.sim.hpa.pods import Census, trusts_cpu_sample
from capsim.sim.hpa.proposal import Proposal, Tolerance
from capsim.sim.hpa.recording import Case, Step


def replay(case: Case) -> Iterator[tuple[Step, Verdict]]:
    """What a controller with default flags decides at each step. `expected` is never read."""
    flags = Cluster()
    controller = Controller(case.spec, flags)
    for step in case.steps:
        propose = partial(_propose, _census(step, flags), case.cpu_request_milli)
        yield step, controller.reconcile(step.t, step.replicas, step.min_replicas, propose)


def _propose(census: Census, request: int | None, metric: Metric, current: int, tolerance: Tolerance) -> Proposal:
    return proposal.per_pod(metric.target, census, request, current, tolerance)


def _census(step: Step, flags: Cluster) -> Census:
    ready = unready = missing = usage = 0
    for pod in step.pods:
        if pod.deleting or pod.phase == "Failed":
            continue
        if pod.phase == "Pending":
            unready += 1
        elif pod.cpu_milli is None:
            missing += 1
        elif trusts_cpu_sample(
            step.t,
            _or_nan(pod.started),
            pod.ready,
            _or_nan(pod.ready_changed),
            _or_nan(pod.measured) - _or_nan(pod.window),
            flags.hpa_cpu_initialization_period,
            flags.hpa_initial_readiness_delay,
        ):
            ready += 1
            usage += math.ceil(pod.cpu_milli)
        else:
            unready += 1
    return Census(ready, unready, missing, usage)


def _or_nan(time: float | None) -> float:
    return math.nan if time is None else time
