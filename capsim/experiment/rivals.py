"""The plain HPAs that a user could switch to without capsim, in families."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from capsim import plugins
from capsim.analysis.frontier import Point
from capsim.autoscalers.contract import Autoscaler, Axis, Signal
from capsim.autoscalers.hpa.families import NEVER_REACHED, behavior_axes, every_target, switch_to, usable_signals
from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.control.floor import ScalerSettings
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.axes import HEADROOM, headroom_axes, search_space
from capsim.experiment.search import Lever, Space, moved
from capsim.records.record import Family
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario

_FAMILIES: dict[Signal, Family] = {
    Signal.CPU: "cpu",
    Signal.RATE: "rate",
    Signal.IN_FLIGHT: "in_flight",
    Signal.BACKLOG: "backlog",
}
_TARGETS = {
    "cpu": "CPU {:.12g} %",
    "rate": "{:.12g} req/s a pod",
    "in_flight": "{:.12g} in flight a pod",
    "backlog": "a backlog of {:.12g} a pod",
}
_CEILING = "hpa.maxReplicas"
_RESERVES = (0.25, 0.6)
"""Headroom to start from, as shares of the pods at the peak."""
_LABELS = {
    "scaleDown.stabilizationWindowSeconds": "scale-down window",
    "scaleDown.policies": "down",
    "scaleUp.stabilizationWindowSeconds": "scale-up window",
    "scaleUp.policies": "up",
    "_window": "metric over",
}


class RivalFamily(NamedTuple):
    name: Family
    arm: Arm
    space: Space
    """Of a plain HPA: the target first, and then the floor."""
    to_hpa: Mapping[str, Any]
    """What a run's scenario needs besides the HPA's settings and the space's."""

    @property
    def starts(self) -> list[tuple[Point, Lever]]:
        """Pause pods pay only with a laxer target, so no move on its own would find them."""
        starts, keys = self.space.starts, [axis.key for axis in self.space.axes]
        if HEADROOM not in keys:
            return starts
        counts = self.space.axes[axis := keys.index(HEADROOM)].values
        at_peak = self.arm.scenario.service.new_autoscaler().opening_replicas(self.arm.curve.peak_rps)
        places = [0, *(min(bisect_left(counts, share * at_peak), len(counts) - 1) for share in _RESERVES)]
        more = [(moved(point, axis, place), lever) for point, lever in starts[:2] for place in places]
        return list(dict.fromkeys([*starts, *more, (self.space.origin, Lever(axis, -1))]))

    def settings(self, point: Point) -> dict[str, Any]:
        """For `--set`."""
        if self.name == "own":
            return self.space.changes(point)
        hpa: HpaSpec = self.space.apply(point, self.arm).scenario.hpa
        written = {f"hpa.{key}": value for key, value in hpa.as_manifest().items()}
        outside = {key: value for key, value in self.space.values(point).items() if not key.startswith("hpa.")}
        return {**self.to_hpa, **written, **outside}

    def description(self, point: Point) -> str:
        changes = self.space.changes(point)
        if self.name == "own":
            named = (f"{_label(key)} {value_text(key, value)}" for key, value in changes.items())
            return f"your {self.arm.scenario.service.new_autoscaler().noun}, {', '.join(named) or 'unchanged'}"
        target, floor, *_ = self.space.values(point).values()
        words = [_TARGETS[self.name].format(target) if target < NEVER_REACHED else "no scaling", f"minReplicas {floor}"]
        words += [f"maxReplicas {self.to_hpa[_CEILING]}"] if _CEILING in self.to_hpa else []
        words += [f"{_label(key)} {value_text(key, new)}" for key, new in changes.items() if key.endswith((*_LABELS,))]
        headroom = self.space.values(point).get(HEADROOM, self.arm.scenario.headroom)
        words += [f"headroom {headroom}"] if headroom or HEADROOM in changes else []
        return ", ".join(words)


def rival_families(arm: Arm) -> Iterator[RivalFamily]:
    """First the HPA on CPU with the arm's own `behavior`, then each family in full, and the arm's own autoscaler."""
    if arm.curve.total_requests < 1:
        raise InputError("--equal-cost compares SLO misses, and this load has no requests. Give a higher one.")
    # Without the policies' settings, arms that differ only in those share their runs.
    on_hpa = arm.scenario.on_hpa().changed(policies={}, signals={}, scaler=ScalerSettings())
    leaving = {} if arm.scenario.is_on_hpa else {arm.scenario.autoscaler_section: None}
    is_plain = False
    # Pods past the partitions would be a waste that KEDA's kafka trigger avoids, and that anyone can.
    scaled = on_hpa.service.scale_target
    capped = {_CEILING: most} if (most := scaled.most_useful(on_hpa.hpa)) < on_hpa.hpa.max_replicas else {}
    for signal in usable_signals(scaled):
        if (switch := switch_to(signal, on_hpa.hpa_metrics)) is None:
            continue  # a CPU target is a share of the request, and the pod has none
        name, scenario = _FAMILIES[signal], change_scenario(on_hpa, {**switch.settings, **capped})
        plain, hpa = replace(arm, mode=REACTIVE, scenario=scenario), scenario.hpa
        is_plain |= signal is Signal.CPU and arm.scenario.is_on_hpa and hpa.metrics == on_hpa.hpa.metrics
        to_hpa: dict[str, Any] = leaving | capped | ({"signals": {}} if arm.scenario.signals else {})
        to_hpa |= {key: value for key, value in switch.settings.items() if key.startswith("signals.")}
        target = every_target(scenario.hpa_metrics, arm.curve.peak_rps)
        floor = Axis("minReplicas", _floors(hpa.min_replicas, hpa.max_replicas), 0)
        if signal is Signal.CPU:
            yield RivalFamily(name, plain, Space.of_family(scenario, [target, floor]), to_hpa)
        axes = [target, floor, *behavior_axes(scenario.hpa_metrics)]
        others = [*switch.axes, *headroom_axes(scenario, arm.curve.peak_rps)]
        yield RivalFamily(name, plain, Space.of_family(scenario, axes, others), to_hpa)
    if arm.mode.acts and not is_plain:
        yield from _own_family(arm)


def _own_family(arm: Arm) -> Iterator[RivalFamily]:
    """Without it a policy would be credited with all that its autoscaler does better than a plain HPA."""
    scenario = arm.scenario.changed(policies={}, scaler=ScalerSettings())
    if (custom := scenario.custom_autoscaler) and custom.kind not in {plugin.name for plugin in plugins.loaded}:
        return  # a saved run names it, and may not have it imported
    plain = replace(arm, mode=REACTIVE, scenario=scenario)
    try:
        scenario.service.new_autoscaler().check()
    except InputError:
        return  # that of a live run may not be one that can be simulated
    try:
        space = search_space(scenario, REACTIVE, arm.curve.peak_rps)
    except InputError:  # no target of it follows the load
        space = Space.of_family(
            scenario, Autoscaler.search_family(scenario.service.new_autoscaler(), arm.curve.peak_rps)
        )
    axes = [axis for axis in space.axes if axis.key != space.ceiling_key] + headroom_axes(scenario, arm.curve.peak_rps)
    yield RivalFamily("own", plain, replace(space, axes=tuple(map(_unbarred, axes))), {})


def _unbarred(axis: Axis) -> Axis:
    """A rival need not be safe, and has to be the scenario as it is at its origin."""
    own = Axis.of_numbers(axis.key, axis.values, axis.barred) if axis.barred else axis
    return axis._replace(values=own.values, own=own.own, barred=None)


def _label(key: str) -> str:
    return next((label for ending, label in _LABELS.items() if key.endswith(ending)), key.rpartition(".")[2])


def value_text(key: str, value: Any) -> str:
    """Of a setting that a search changes."""
    if "behavior." in key and key.endswith(".policies"):
        return " or ".join(map(_rate_text, value or ())) or "default"
    if key.endswith("WindowSeconds"):
        return f"{value} s"
    return "default" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _rate_text(rate: dict[str, Any]) -> str:
    unit = "%" if rate["type"] == "Percent" else "pod" if rate["value"] == 1 else "pods"
    return f"{rate['value']} {unit} in {rate['periodSeconds']} s"


def _floors(least: int, most: int) -> list[int]:
    """Every one, until they are 1 % apart."""
    floors = [least]
    while floors[-1] < most:
        floors.append(min(most, floors[-1] + max(1, floors[-1] // 100)))
    return floors
