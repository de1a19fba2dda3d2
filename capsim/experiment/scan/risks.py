"""What is wrong with an autoscaler as it runs. The evidence is its manifest and its history, and no simulation."""

from collections.abc import Iterator, Sequence

import numpy as np

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.metrics import HpaMetrics
from capsim.autoscalers.hpa.spec import Metric
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.errors import InputError
from capsim.experiment.scan.findings import Risk
from capsim.experiment.scan.targets import Target
from capsim.experiment.tuning.wording import percent_text
from capsim.inputs.history.usage import Usage
from capsim.inputs.manifests.keda import overruling
from capsim.records.cost import a_month, price_of_replicas
from capsim.scenario.changes import change_scenario, get_value
from capsim.scenario.curve import Floats
from capsim.scenario.model import Scenario

_AT_MAXIMUM = 0.02
"""Of the time: half an hour a day."""
_BACK_WITHIN = 600
_FLAPS_A_DAY, _FEWEST_FLAPS = 36, 6
_HELD = 0.2
_PAUSED = ("paused", "paused-replicas", "paused-scale-out")
_CONDITIONS = ("AbleToScale", "ScalingActive", "Ready")
_HARMLESS = ("ScalingDisabled", "FailedUpdateScale")
"""At no replicas, and after a conflict that the next try mends."""


def faults(target: Target) -> Iterator[str]:
    """Why its autoscaler is not in control now. Advice would count on it."""
    own, *others = target.autoscalers
    if others:
        yield f"{own.label} and {others[0].label} both scale it, so they block or undo each other. Keep one."
    if own.is_from_cluster and not target.workload and target.kind in ("Deployment", "StatefulSet"):
        yield f"Its {target.kind} does not exist."
    yield from (f"It has the annotation {name}." for name in overruling(own) if name.endswith(_PAUSED))
    for item in (own, *target.kedas_hpas):
        for condition in conditions if isinstance(conditions := item.get("status.conditions"), list) else ():
            kind, status, reason = (get_value(condition, key) for key in ("type", "status", "reason"))
            if kind in _CONDITIONS and status == "False" and reason not in _HARMLESS:
                yield f"The condition {kind} of {item.label} is False now, with the reason {reason!s:.100}."


def risks_in_manifest(target: Target) -> Iterator[Risk]:
    yield from map(_cannot_scale, faults(target))
    if (spec := target.spec()).min_replicas == spec.max_replicas:
        yield _cannot_scale(f"Its {spec.floor_key} and {spec.ceiling_key} are both {spec.max_replicas}.")
    elif spec.behavior and spec.behavior.scale_up and spec.behavior.scale_up.select_policy == "Disabled":
        yield _cannot_scale("Its behavior disables scaling up.")
    elif all(metric.signal is Signal.MEMORY for metric in _stated_metrics(target)):
        yield _cannot_scale("It measures only memory, which seldom follows the load.")


def risks_in_replicas(usage: Usage, target: Target) -> Iterator[Risk]:
    spec, known = target.spec(), ~np.isnan(usage.ready_replicas)
    ready = usage.ready_replicas[known]
    pods = ready if usage.replicas is None else usage.replicas[known]  # under overload, many are not Ready
    if spec.min_replicas < spec.max_replicas and (share := float((pods >= spec.max_replicas).mean())) >= _AT_MAXIMUM:
        evidence = (
            f"It was at its {spec.ceiling_key} of {spec.max_replicas} for {percent_text(share)} of the time, so a "
            "busier day gets no more pods. Raise it, unless it protects something downstream."
        )
        yield Risk(kind="at_maximum", evidence=evidence)
    flaps = _flaps(ready, max(1, round(_BACK_WITHIN / usage.step)))
    if flaps >= _FEWEST_FLAPS and (a_day := flaps * 86_400 / (len(ready) * usage.step)) >= _FLAPS_A_DAY:
        evidence = f"Its Ready pods fell and were back within ten minutes {flaps:,} times, which is {a_day:,.0f} a day."
        yield Risk(kind="flapping", evidence=evidence)


def has_risks_in_metrics(target: Target) -> bool:
    """Whether `risks_in_metrics`, which needs the pod's settings, could find any."""
    metrics = _stated_metrics(target)
    return all(one.is_resource for one in metrics) or any(one.signal is Signal.MEMORY for one in metrics)


def risks_in_metrics(usage: Usage, scenario: Scenario) -> Iterator[Risk]:
    if scenario.autoscaler.min_replicas == scenario.autoscaler.max_replicas:
        return
    is_on_cpu = any(metric.signal is Signal.CPU for metric in _metrics(scenario).spec.metrics)
    if is_on_cpu and not has_scaled(usage) and (why := _why_out_of_reach(scenario)):
        yield _cannot_scale(why)
    yield from _on_memory(usage, scenario)


def has_scaled(usage: Usage) -> bool:
    """For longer than rollouts and restarts take."""
    return bool(np.ptp(np.nanquantile(usage.ready_replicas, [_AT_MAXIMUM, 1 - _AT_MAXIMUM])) > 0)


def pods_for_cpu(usage: Usage, scenario: Scenario) -> Floats:
    """What the floor and the CPU metrics alone asked for."""
    needed = np.full_like(usage.ready_replicas, scenario.autoscaler.min_replicas)
    for metric in (one for one in _metrics(scenario).spec.metrics if one.signal is Signal.CPU):
        requested = scenario.workload.cpu_requested(metric.container) or 0
        aim = metric.target.average_value or requested * (metric.target.average_utilization or 0) / 100
        cpu = usage.cpu_by_container.get(metric.container or "", usage.cpu)
        needed = np.maximum(needed, np.ceil(cpu / max(aim, 1e-3)))
    return needed


def _stated_metrics(target: Target) -> Sequence[Metric]:
    return spec.hpa.metrics if isinstance(spec := target.spec(), KedaSpec) else spec.metrics


def _cannot_scale(evidence: str) -> Risk:
    return Risk(kind="cannot_scale", evidence=evidence)


def _why_out_of_reach(scenario: Scenario) -> str | None:
    if not (scenario.workload.cpu_limit and all(metric.is_resource for metric in _metrics(scenario).spec.metrics)):
        return None
    # The limit is a fact, and the threads may be a guess.
    service = change_scenario(scenario, {"workload.parallelism": None}).service
    try:
        targets = [axis for axis in service.new_autoscaler().search_family(1) if axis.is_target]
    except InputError as error:
        return str(error)
    if targets and all(axis.barred for axis in targets):
        return f"At its CPU limit a pod does not pass the target of {targets[0].barred:g} by the HPA's tolerance."
    return None


def _flaps(ready: Floats, reach: int) -> int:
    """The rises that follow a fall within `reach` samples."""
    moves = np.flatnonzero(changes := np.diff(ready))
    is_up = changes[moves] > 0
    return int((~is_up[:-1] & is_up[1:] & (np.diff(moves) <= reach)).sum())


def _on_memory(usage: Usage, scenario: Scenario) -> Iterator[Risk]:
    hpa, ready = _metrics(scenario), usage.ready_replicas
    ratios = {one.description: hpa.memory_ratio(one) or 0 for one in hpa.spec.metrics if one.signal is Signal.MEMORY}
    if not ratios:
        return
    description, ratio = max(ratios.items(), key=lambda pair: pair[1])
    needed = pods_for_cpu(usage, scenario)
    is_held = (ratio >= 1 - hpa.scale_down_tolerance) | (np.ceil(ready * ratio) >= ready)
    spare = (np.where(is_held, ready - needed, 0) * (ready > needed * 1.1))[~np.isnan(ready + needed)]
    if len(spare) and (share := float((spare > 0).mean())) >= _HELD:
        money = a_month(price_of_replicas(scenario, float(spare.mean())), 1)
        evidence = (
            f"Pods use {percent_text(ratio)} of the target of {description}, which more pods do not lower. For "
            f"{percent_text(share)} of the time it kept more than CPU asked for, at about {money:,.0f} a month. "
            "Raise the memory request or that target, or remove the metric."
        )
        yield Risk(kind="held_by_memory", evidence=evidence)


def _metrics(scenario: Scenario) -> HpaMetrics:
    return HpaMetrics(scenario.keda.hpa if scenario.keda else scenario.hpa, scenario.service.scale_target)
