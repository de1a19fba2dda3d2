"""The few settings that a scan may change, and how far it may take them from what has been seen to work."""

from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

from capsim.autoscalers.contract import Axis
from capsim.control.registry import REACTIVE
from capsim.experiment.axes import search_space
from capsim.experiment.collapse import DOWN_WINDOW, SHORTEST_WINDOW, windows_from
from capsim.experiment.search import Space
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario

MOST_OF_THE_REQUEST = 0.85
"""CPU past a pod's request is not promised to it, and to fill a node with it saves nothing."""
_MOST_OF_THE_POD = 0.75
"""Of what it can serve. A fuller pod cannot show the HPA how large a surge is."""
_FURTHEST = 2
"""Times its own, for a target. A pool or a lock may wait at a load that the history never had."""
_ANY_RATE = 1e6


class Leeway(NamedTuple):
    least_floor: int
    has_behavior: bool = True
    """An autoscaling/v1 manifest has none."""
    least_window: int = 0
    has_proven_metric: bool = True
    """If not, the floor has to carry the load, as it has."""


def advisable(arm: Arm, leeway: Leeway) -> Space:
    """The targets, the floor and the scale-down window."""
    space, axes = search_space(arm.scenario, REACTIVE, arm.curve.peak_rps), []
    laxest = {axis.key: axis.values[-1] for axis in space.axes if axis.is_target}
    for axis in space.axes:
        own = axis.values[axis.own]
        if axis.key == space.floor_key:
            axes.append(Axis.of_numbers(axis.key, [*range(min(own, leeway.least_floor), own), *axis.values], own))
        elif axis.is_target and (leeway.has_proven_metric or axis.barred):
            values = _targets(arm, axis, laxest)
            own = min(own, values[-1])
            axes.append(axis._replace(values=values, own=values.index(own), lax=len(values) - 1))
        elif axis.key.endswith(DOWN_WINDOW) and leeway.has_behavior:
            axes.append(windows_from(max(SHORTEST_WINDOW, leeway.least_window), axis))
    return replace(space, axes=tuple(axes))


def _targets(arm: Arm, axis: Axis, others: dict[str, object]) -> list[float]:
    workload = arm.scenario.workload
    requested = workload.cpu_requested() or workload.cpu_request or workload.cpu_ceiling

    def cores_at(target: float) -> float:
        pods = (
            change_scenario(arm.scenario, others | {axis.key: target}).service.new_autoscaler().replicas_at(_ANY_RATE)
        )
        return workload.cpu_when_idle() + _ANY_RATE * workload.cpu_per_request / max(pods, 1e-9)

    most = min(MOST_OF_THE_REQUEST * requested, _MOST_OF_THE_POD * (workload.cpu_when_idle() + workload.serving_cores))
    within = max(1, bisect(axis.values, most * 1.001, key=cores_at))
    kept = axis.values[: within if axis.barred else max(within, axis.own + 1)]
    return [target for target in kept if target <= _FURTHEST * axis.values[axis.own]]
