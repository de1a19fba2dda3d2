"""What `tune` searches, in steps: each asks more of the user than the one before."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from capsim.analysis.frontier import Point
from capsim.autoscalers.contract import Axis, Identity, Signal
from capsim.autoscalers.keda.controller import Keda
from capsim.control.registry import REACTIVE, mode_named
from capsim.control.scheduled import Window
from capsim.errors import InputError
from capsim.experiment.axes import HEADROOM, headroom_axes, policy_levers, search_space
from capsim.experiment.search import Lever, Space, moved
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario
from capsim.scenario.delivery_review import is_led
from capsim.scenario.event_windows import event_windows

_METRICS = {
    Signal.CPU: "on CPU",
    Signal.RATE: "on rate",
    Signal.IN_FLIGHT: "on in flight",
    Signal.BACKLOG: "on backlog",
}
_BLIND_TO_THE_LOAD = ("static", "scheduled")
_CRON = ".desiredReplicas"
PAUSE_PODS = "a PriorityClass and a Deployment of pause pods"
_RESERVES = (0.25, 0.6)
"""Headroom to start from, as shares of the pods at the peak."""


class Step(StrEnum):
    NUMBERS = "numbers"
    HEADROOM = "headroom"
    POD_SIZE = "pod_size"
    OTHER_METRIC = "other_metric"
    TIMETABLE = "timetable"
    POLICY = "policy"
    AS_METRIC = "policy_as_metric"
    LOWER_FLOOR = "lower_floor"


@dataclass(frozen=True, eq=False)
class Candidate:
    step: Step
    name: str
    arm: Arm
    space: Space
    identity: Identity
    """Of the object that its manifest replaces."""
    had: tuple[str, ...]
    """What the mode's autoscaler needs installed as it is."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """What its arm has changed of the mode's scenario already."""

    @property
    def reserve(self) -> Lever | None:
        """Its headroom, if that is searched."""
        keys = [axis.key for axis in self.space.axes]
        return Lever(keys.index(HEADROOM), -1) if HEADROOM in keys else None

    @property
    def starts(self) -> list[tuple[Point, Lever]]:
        """Pause pods pay only with a laxer target or a lower floor, so no move on its own would find them."""
        starts = self._usual_starts
        if (reserve := self.reserve) is None:
            return starts
        (point, lever), counts = starts[0], self.space.axes[reserve.axis].values
        at_peak = self.arm.scenario.service.new_autoscaler().opening_replicas(self.arm.curve.peak_rps)
        places = [min(bisect_left(counts, share * at_peak), len(counts) - 1) for share in _RESERVES]
        fewest = [(moved(start, reserve.axis, 0), its_lever) for start, its_lever in starts]
        more = [(moved(point, reserve.axis, place), lever) for place in places]
        return list(dict.fromkeys([*starts, *fewest, *more, (point, reserve)]))

    @property
    def _usual_starts(self) -> list[tuple[Point, Lever]]:
        """A policy only adds pods, so it may pay only beside a lax autoscaler."""
        space, levers = self.space, policy_levers(self.space)
        if not self.arm.mode.acts:
            return [*space.starts, *((space.origin, lever) for lever in levers)]
        relaxed = space.relaxed(space.origin)
        base = space.origin if self.step is Step.TIMETABLE else relaxed
        return [*((base, lever) for lever in levers), *space.starts[:1], *([(relaxed, space.floor)] * (not levers))]


def candidates(arm: Arm, identity: Identity, peak_rps: float, modes: list[str]) -> Iterator[Candidate]:
    """The arm itself, a policy as a metric too, and for the user's own autoscaler its other metrics and a timetable."""
    mode, scenario = arm.mode, arm.scenario
    step = Step.POLICY if mode.acts else Step.NUMBERS
    autoscaler = scenario.service.new_autoscaler()
    had = (*autoscaler.needs(), *[PAUSE_PODS] * bool(scenario.headroom))
    # Pause pods that are there already may go, or grow, with any answer. New ones are a step of their own.
    reserve = headroom_axes(scenario, peak_rps) if scenario.headroom else []
    own = Candidate(step, mode.name, arm, search_space(scenario, mode, peak_rps, reserve), identity, had)
    yield _without_headroom(own, peak_rps) if mode == REACTIVE and reserve else _keeping_its_fallback(own)
    if as_metric := _as_metric(own):
        yield as_metric
    if mode != REACTIVE or scenario.autoscaler.min_replicas == scenario.autoscaler.max_replicas:
        return
    for signal, settings, axes in autoscaler.switches(identity.metadata.get("namespace")):
        switched = change_scenario(scenario, settings)
        try:
            switched.service.new_autoscaler().check()
            space = search_space(switched, mode, peak_rps, [*axes, *reserve])
        except InputError:  # such as a pod on which no target of that signal would act
            continue
        changed = arm.with_scenario(switched)
        yield replace(own, step=Step.OTHER_METRIC, name=_METRICS[signal], arm=changed, space=space, given=settings)
    if arm.curve.events and "scheduled" not in modes:
        timetable = _timetable(own, peak_rps, reserve)
        if why_not_followed(timetable.arm) is None:
            yield _keeping_its_fallback(timetable)


def why_not_followed(arm: Arm) -> str | None:
    """Why its autoscaler cannot follow the metric that it is to follow."""
    try:
        if arm.is_followed:
            arm.following()
    except InputError as error:
        return str(error)
    return None


def _as_metric(own: Candidate) -> Candidate | None:
    """Unless the user has chosen a delivery, or the policy could only add pods that way too."""
    arm, mode = own.arm, own.arm.mode
    is_stated = "delivery" in arm.scenario.scaler.model_fields_set
    if is_stated or not mode.acts or mode.is_bound or mode.policy in _BLIND_TO_THE_LOAD:
        return None
    followed = arm.with_scenario(change_scenario(arm.scenario, given := {"scaler.delivery": "metric"}))
    if not is_led(followed):
        return None
    name = f"{mode.name} as a metric"
    return _keeping_its_fallback(replace(own, step=Step.AS_METRIC, name=name, arm=followed, given=given))


def _keeping_its_fallback(candidate: Candidate) -> Candidate:
    """A rule that is only the fallback spends next to nothing, so a search would let it drift to one that fails."""
    if not is_led(candidate.arm):
        return candidate
    space, of_the_rule = candidate.space, f"{candidate.arm.scenario.autoscaler_section}."
    axes = []
    for axis in space.axes:
        if axis.key == space.floor_key or not axis.key.startswith(of_the_rule):
            axes.append(axis)
        elif axis.barred:  # it could never scale up, so it takes the nearest target that can
            axes.append(Axis(axis.key, [axis.values[axis.own]], 0, barred=axis.barred))
    return replace(candidate, space=replace(space, axes=tuple(axes)))


def _without_headroom(own: Candidate, peak_rps: float) -> Candidate:
    scenario = change_scenario(own.arm.scenario, given := {HEADROOM: 0})
    space = search_space(scenario, own.arm.mode, peak_rps)
    return replace(own, arm=own.arm.with_scenario(scenario), space=space, given=given)


def with_headroom(numbers: Candidate, had: int, peak_rps: float) -> Candidate | None:
    """The same axes, and last one pause pod or more. None if there are no pools, or no pods to keep room for."""
    scenario = numbers.arm.scenario
    counts = [count for axis in headroom_axes(scenario, peak_rps) for count in axis.values if count]
    if not (counts or had):
        return None
    space = replace(numbers.space, axes=(*numbers.space.axes, Axis.of_numbers(HEADROOM, counts, had or 1)))
    arm = numbers.arm.with_scenario(change_scenario(scenario, given := {HEADROOM: had or 1}))
    return replace(numbers, step=Step.HEADROOM, name=HEADROOM, arm=arm, space=space, given={} if had else given)


def with_lower_floors(candidate: Candidate) -> Candidate:
    """With every useful floor below its own in place of those above."""
    space, scenario, place = candidate.space, candidate.arm.scenario, candidate.space.floor.axis
    own, least = scenario.autoscaler.min_replicas, scenario.service.new_autoscaler().least_floor
    lower = change_scenario(scenario, {space.floor_key: least, space.ceiling_key: own})
    floors = Axis.of_numbers(
        space.floor_key, lower.service.new_autoscaler().useful_floors(candidate.arm.curve.peak_rps), own
    )
    space = replace(space, axes=(*space.axes[:place], floors, *space.axes[place + 1 :]))
    return replace(candidate, step=Step.LOWER_FLOOR, name="lower floor", space=space)


def _timetable(own: Candidate, peak_rps: float, reserve: list[Axis]) -> Candidate:
    arm = own.arm
    scenario, autoscaler = arm.scenario, arm.scenario.service.new_autoscaler()
    replicas, settings = autoscaler.opening_replicas(peak_rps), dict[str, Any]()
    if isinstance(autoscaler, Keda):
        zone, windows = event_windows(scenario, arm.curve, _cron_lead(arm, replicas))
        settings = autoscaler.cron_settings(
            [Window.model_validate(one | {"replicas": replicas}) for one in windows], zone
        )
    else:
        zone, windows = event_windows(scenario, arm.curve)
        arm = replace(arm, mode=mode_named("scheduled"))
        windows_of = [one | {"replicas": replicas} for one in windows]
        settings = {"policies.scheduled.timezone": zone, "policies.scheduled.windows": windows_of}
    scenario = change_scenario(scenario, settings)
    name, space = "scheduled" if arm.mode.acts else "cron trigger", search_space(scenario, arm.mode, peak_rps, reserve)
    known, counts = {axis.key for axis in own.space.axes}, list(filter(None, autoscaler.useful_floors(peak_rps)))
    axes = (  # a cron trigger of the user's is only raised, and a new one may go either way
        Axis.of_numbers(axis.key, counts, replicas) if axis.key.endswith(_CRON) and axis.key not in known else axis
        for axis in space.axes
    )
    space = replace(space, axes=tuple(axes))
    return replace(own, step=Step.TIMETABLE, name=name, arm=arm.with_scenario(scenario), space=space, given=settings)


def _cron_lead(arm: Arm, replicas: int) -> float:
    """A cron trigger is only a proposal, so the HPA may have to double its way up, a tick at a time."""
    scenario = arm.scenario
    ticks = 1 + (replicas // max(1, scenario.autoscaler.min_replicas)).bit_length()
    return 1.25 * scenario.time_to_ready + ticks * scenario.cluster.hpa_period
