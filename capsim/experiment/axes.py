"""Which settings `tune` searches: the family of the scenario's autoscaler, and those of the policy beside it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from capsim.autoscalers.contract import Autoscaler, Axis
from capsim.autoscalers.registry import AUTOSCALERS, CustomSpec
from capsim.control.pod_queues import MISS_PENALTIES, penalty_for
from capsim.control.registry import POLICIES, Mode, policy_settings
from capsim.control.scheduled import ScheduledSettings
from capsim.errors import InputError
from capsim.experiment.search import Lever, Space
from capsim.scenario.changes import change_scenario, get_value
from capsim.scenario.model import Scenario
from capsim.settings import Settings
from capsim.units import format_duration, parse_duration

HEADROOM = "headroom"
_LONGER_LEADS = (60, 120, 300, 600, 900, 1800)
_SAFER_PENALTIES = (2, 5, 12, 50)
_LEVERS = {"miss_penalty": -1, "replicas": -1, "desiredReplicas": -1, "max_utilization": 1, "target": 1}
_OF_LEVERS = ("policies.", "keda.triggers.")


def search_space(scenario: Scenario, mode: Mode, peak_rps: float, others: Iterable[Axis] = ()) -> Space:
    autoscaler = scenario.service.new_autoscaler()
    space = Space.of_family(scenario, list(autoscaler.search_family(peak_rps)), others)
    axes = list(space.axes)
    if spec := scenario.custom_autoscaler:
        axes = _custom_axes(scenario, spec, AUTOSCALERS.find(spec.kind), axes)
    if mode.acts:
        axes += _policy_axes(scenario, mode.policy, autoscaler.useful_floors(peak_rps))
    if space.floor_key not in (axis.key for axis in axes):
        axes.append(Axis(space.floor_key, [scenario.autoscaler.min_replicas], 0))
    useful = (axis for axis in axes if len(axis.values) > 1 or axis.barred or axis.key == space.floor_key)
    return replace(space, axes=tuple(useful))


def headroom_axes(scenario: Scenario, peak_rps: float) -> list[Axis]:
    """One with pools, up to the pods that may join the floor or four times those that the peak keeps busy."""
    if not scenario.node_pools:
        return []
    service, spec = scenario.service, scenario.autoscaler
    busy = math.ceil(4 * peak_rps / service.alone.capacity) + 2
    most = min(busy, service.scale_target.most_useful(spec) - spec.min_replicas)
    counts = [0]
    while counts[-1] < most:
        counts.append(min(most, counts[-1] + max(1, counts[-1] // 6)))
    return [Axis.of_numbers(HEADROOM, counts, scenario.headroom)]


def policy_levers(space: Space) -> list[Lever]:
    """The settings of a policy or a timetable that are known to trade cost for misses."""
    ends = (axis.key.rpartition(".")[2] if axis.key.startswith(_OF_LEVERS) else "" for axis in space.axes)
    return [Lever(place, _LEVERS[end]) for place, end in enumerate(ends) if end in _LEVERS]


def _custom_axes(scenario: Scenario, spec: CustomSpec, kind: type[Autoscaler], family: list[Axis]) -> list[Axis]:
    """A value that it would refuse is refused now, since the search would quietly leave it out."""

    def settings_of(changed: Scenario, source: str) -> Settings:
        given = (changed.custom_autoscaler or spec).settings
        return kind.settings_model.parse(given, source, ("custom_autoscaler", "settings"))

    source = f"The search_family of {spec.kind}"
    for axis in family:
        for value in axis.values:
            settings_of(change_scenario(scenario, {axis.key: value}, source), source)
    listed = _listed_axes(scenario, spec.kind, "custom_autoscaler.settings", kind.search_space, settings_of)
    return list({axis.key: axis for axis in [*family, *listed]}.values())


def _policy_axes(scenario: Scenario, name: str, floors: Sequence[int]) -> Iterator[Axis]:
    def settings_of(changed: Scenario, source: str) -> Settings:
        return policy_settings(name, changed.policies.get(name, {}), source)

    listed = dict(POLICIES.find(name).search_space)
    if name == "predictive" and scenario.node_pools:  # its usual horizons are shorter than a node takes
        horizons = {*map(parse_duration, listed["horizon"]), round(scenario.time_to_ready)}
        listed["horizon"] = [format_duration(seconds) for seconds in sorted(horizons)]
    penalty = penalty_for(scenario.slo.percentile / 100)
    if listed.get("miss_penalty") == MISS_PENALTIES:  # a strict SLO's default needs as much room above it as a p95's
        higher = (penalty * times for times in _SAFER_PENALTIES)
        listed["miss_penalty"] = [*MISS_PENALTIES, *(one for one in higher if MISS_PENALTIES[-1] < one <= 1e9)]
    if getattr(settings_of(scenario, "The scenario"), "miss_penalty", 1) is None:  # its place among the others
        scenario = change_scenario(scenario, {f"policies.{name}.miss_penalty": penalty})
    yield from _listed_axes(scenario, name, f"policies.{name}", listed, settings_of)
    if not isinstance(settings := settings_of(scenario, "The scenario"), ScheduledSettings):
        return
    # A timetable's candidates depend on the service, so no `search_space` can list them.
    # None is long enough for pods to be Ready. A shorter lead is not tried: they would be late.
    startup = scenario.time_to_ready
    leads: set[float | None] = {None, settings.lead, *(lead for lead in _LONGER_LEADS if lead > 1.5 * startup)}
    ordered = sorted(leads, key=lambda lead: (startup, 1) if lead is None else (lead, 0))
    values = [None if lead is None else format_duration(lead) for lead in ordered]
    yield Axis(f"policies.{name}.lead", values, ordered.index(settings.lead))
    for index, window in enumerate(settings.windows):
        yield Axis.of_numbers(f"policies.{name}.windows.{index}.replicas", floors, window.replicas)


def _listed_axes(
    scenario: Scenario,
    owner: str,
    section: str,
    listed: Mapping[str, Sequence[Any]],
    settings_of: Callable[[Scenario, str], Settings],
) -> Iterator[Axis]:
    """From the `search_space` of a policy or an autoscaler, with the scenario's own value among the candidates."""
    source = f"The search_space of {owner}"
    current = settings_of(scenario, source)
    for setting, candidates in listed.items():
        if isinstance(candidates, str) or not isinstance(candidates, Iterable):
            kind = "text" if isinstance(candidates, str) else "value"
            raise InputError(f"{source} gives {setting} one {kind}. Give it a list of values.")
        key, values = f"{section}.{setting}", list(candidates)
        tried = [settings_of(change_scenario(scenario, {key: value}, source), source) for value in values]
        if current in tried:
            yield Axis(key, values, tried.index(current))
            continue
        own = get_value(current.as_data(), setting)
        place = _place(own, values)
        yield Axis(key, [*values[:place], own, *values[place:]], place)


def _place(own: Any, values: Sequence[Any]) -> int:
    """Where `own` belongs among numbers or durations that rise or fall; otherwise first."""
    try:
        mine, *others = (v if isinstance(v, int | float) else parse_duration(v) for v in (own, *values))
    except ValueError:
        return 0
    rises = others == sorted(others)
    return sum(other < mine if rises else other > mine for other in others)
