"""Which settings are searched, and over which values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from capsim.autoscalers.hpa.spec import Behavior, ScalingRules
from capsim.control.registry import POLICIES, Mode, policy_settings
from capsim.control.scheduled import ScheduledSettings
from capsim.errors import InputError
from capsim.experiment.tuning.reach import check_follows_load, is_in_reach, reading
from capsim.experiment.tuning.space import CEILING, FLOOR, Axis, Space
from capsim.scenario.changes import change_scenario, get_value
from capsim.scenario.model import Scenario
from capsim.units import format_duration, parse_duration

CEILING_HEADROOM = 2
"""A lowered `maxReplicas` still keeps up with this many times the peak that was searched."""

_SHARES = [percent / 100 for percent in range(10, 95, 5)]
"""Targets, as shares of what a pod can do."""
_SATURATED = 0.98
"""A pod that cannot keep up may read a little under its capacity, and a new target has to act even then."""
_BUSIEST = 0.75
"""The utilisation up to which pods count as keeping up."""
_DOWN_WINDOWS = (0, 30, 60, 120, 180, 300, 600, 900, 1800)
_UP_WINDOWS = (0, 30, 60)
_LONGER_LEADS = (60, 120, 300, 600, 900, 1800)


def _rate(**limits: int) -> list[dict[str, Any]]:
    period = limits.pop("period")
    return [{"type": kind, "value": value, "periodSeconds": period} for kind, value in limits.items()]


# Slowest first. None is the API server's default.
_DOWN_RATES = (_rate(Pods=1, period=60), _rate(Percent=25, period=60), _rate(Percent=25, period=15), None)
_UP_RATES = (_rate(Pods=2, period=15), None, _rate(Pods=20, Percent=400, period=15))


def search_space(scenario: Scenario, mode: Mode, peak_rps: float) -> Space:
    check_follows_load(scenario)
    busy = peak_rps * scenario.workload.cpu_per_request / scenario.workload.serving_cores
    axes = [*_targets(scenario), *_bounds(scenario, busy), *_behavior(scenario)]
    if mode.acts:
        axes = [_with_lax_end(axis) for axis in axes]
        axes += _policy(scenario, mode.policy)
        axes += _schedule(scenario, mode.policy, busy)
    return Space(tuple(axis for axis in axes if len(axis.values) > 1 or axis.barred))


def _with_lax_end(axis: Axis) -> Axis:
    """The highest target, and the quickest way down."""
    if axis.key == "hpa.behavior.scaleDown.stabilizationWindowSeconds":
        return axis._replace(lax=0)
    is_last = axis.key.startswith("hpa.metrics.") or axis.key == "hpa.behavior.scaleDown.policies"
    return axis._replace(lax=len(axis.values) - 1) if is_last else axis


def _ordered(key: str, values: Iterable[float], own: float, is_minor: bool = False) -> Axis:
    ordered = sorted({*values, own})
    return Axis(key, ordered, ordered.index(own), is_minor)


def _targets(scenario: Scenario) -> Iterator[Axis]:
    """Only those that the HPA can scale up on. It is all that is left if the policy stops."""
    for index, metric in enumerate(scenario.hpa.metrics):
        levels = [level for share in _SHARES if (level := reading(metric, scenario, share))]
        if not levels or metric.target.type == "Value":
            continue
        key = f"hpa.metrics.{index}.{metric.type[0].lower()}{metric.type[1:]}.target"
        targets: list[float]
        if metric.target.type == "Utilization":
            key, own = f"{key}.averageUtilization", metric.target.average_utilization or 0.0
            targets = [max(1, round(level)) for level in levels]
        else:
            key, own = f"{key}.averageValue", metric.target.average_value or 0.0
            targets = [max(0.001, round(float(f"{level:.3g}"), 3)) for level in levels]
        targets = [target for target in targets if is_in_reach(target, metric, scenario, _SATURATED)]
        if is_in_reach(own, metric, scenario):
            yield _ordered(key, targets, own)
        elif targets:
            yield _ordered(key, targets, max(targets))._replace(barred=own)
        else:
            raise InputError(
                f"The HPA cannot scale up on {metric.description}, nor on another target: a saturated pod reads "
                "within the tolerance of an idle one. Check the sidecars' requests and idle_cpu, and the tolerance."
            )


def _bounds(scenario: Scenario, busy: float) -> Iterator[Axis]:
    least, most = scenario.hpa.min_replicas, scenario.hpa.max_replicas
    yield _ordered(FLOOR, _floors(scenario, busy), least)
    lowest = max(least, math.ceil(round(CEILING_HEADROOM * busy / _BUSIEST, 6)))
    yield _ordered(CEILING, _ladder(lowest, most, 1.15), most, is_minor=True)


def _floors(scenario: Scenario, busy: float) -> list[int]:
    """Past ten times the pods that the peak keeps `busy`, a higher floor would only dilute the search."""
    least, most = scenario.hpa.min_replicas, scenario.hpa.max_replicas
    return [*_ladder(least, min(most, math.ceil(10 * busy) + 2), 1.05), most]


def _ladder(first: int, last: int, ratio: float) -> Iterator[int]:
    while first <= last:
        yield first
        first = max(first + 1, math.floor(first * ratio))


def _behavior(scenario: Scenario) -> Iterator[Axis]:
    """Never `tolerance`, which Kubernetes 1.34 ignores, nor a direction that the user has disabled."""
    behavior = scenario.hpa.behavior or Behavior()
    for name, given, windows, default_window, rates in (
        ("scaleDown", behavior.scale_down, _DOWN_WINDOWS, scenario.cluster.hpa_downscale_stabilization, _DOWN_RATES),
        ("scaleUp", behavior.scale_up, _UP_WINDOWS, 0, _UP_RATES),
    ):
        rules = given or ScalingRules()
        if rules.select_policy == "Disabled":
            continue
        window = (
            round(default_window) if rules.stabilization_window_seconds is None else rules.stabilization_window_seconds
        )
        yield _ordered(f"hpa.behavior.{name}.stabilizationWindowSeconds", windows, window, is_minor=name == "scaleUp")
        own, values = rules.as_data()["policies"] or None, list(rates)
        if own not in values:
            values.insert(values.index(None), own)
        yield Axis(f"hpa.behavior.{name}.policies", values, values.index(own), is_minor=True)


def _policy(scenario: Scenario, name: str) -> Iterator[Axis]:
    current = policy_settings(name, scenario.policies.get(name, {}))
    for setting, candidates in POLICIES.find(name).search_space.items():
        key, values = f"policies.{name}.{setting}", list(candidates)
        source = f"The search_space of {name}"
        if isinstance(candidates, str):
            raise InputError(f"{source} gives {setting} one text. Give it a list of values.")
        tried = [
            policy_settings(name, change_scenario(scenario, {key: v}, source=source).policies[name]) for v in values
        ]
        if current in tried:
            yield Axis(key, values, tried.index(current))
            continue
        own = get_value(current.as_data(), setting)
        place = _place(own, values)
        yield Axis(key, [*values[:place], own, *values[place:]], place)


def _schedule(scenario: Scenario, name: str, busy: float) -> Iterator[Axis]:
    """A timetable's candidates depend on the service, so no `search_space` can list them."""
    settings = policy_settings(name, scenario.policies.get(name, {}))
    if not isinstance(settings, ScheduledSettings):
        return
    # None is long enough for pods to be Ready. A shorter lead is not tried: they would be late.
    startup = scenario.service.startup_time
    leads: set[float | None] = {None, settings.lead, *(lead for lead in _LONGER_LEADS if lead > 1.5 * startup)}
    ordered = sorted(leads, key=lambda lead: (startup, 1) if lead is None else (lead, 0))
    values = [None if lead is None else format_duration(lead) for lead in ordered]
    yield Axis(f"policies.{name}.lead", values, ordered.index(settings.lead))
    for index, window in enumerate(settings.windows):
        yield _ordered(f"policies.{name}.windows.{index}.replicas", _floors(scenario, busy), window.replicas)


def _place(own: Any, values: Sequence[Any]) -> int:
    """Where `own` belongs among numbers or durations that rise or fall; otherwise first."""
    try:
        mine, *others = (v if isinstance(v, int | float) else parse_duration(v) for v in (own, *values))
    except ValueError:
        return 0
    rises = others == sorted(others)
    return sum(other < mine if rises else other > mine for other in others)
