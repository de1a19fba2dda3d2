"""Services that an overload can keep down, and the scale-down window that advice leaves them."""

from dataclasses import replace

from capsim.autoscalers.contract import Axis
from capsim.experiment.search import Space
from capsim.scenario.model import Scenario

DOWN_WINDOW = "scaleDown.stabilizationWindowSeconds"
SHORTEST_WINDOW = 120
"""With less, the HPA may remove the pods that fail their probes, for they use no CPU. A few seeds seldom show it."""


def may_collapse(scenario: Scenario) -> bool:
    """Whether an overload takes pods out or adds load anywhere on a request's path, and so may outlast its cause."""
    return any(one.workload.readiness or one.workload.liveness or one.client.retries for one in scenario.all_services)


def windows_from(least: int, axis: Axis) -> Axis:
    """The scenario's own stays, however short."""
    longer = (one for one in axis.values if one >= least)
    return Axis.of_numbers(axis.key, longer, axis.values[axis.own])._replace(lax=0)


def without_short_windows(space: Space) -> Space:
    def kept(axis: Axis) -> Axis:
        if not axis.key.endswith(DOWN_WINDOW):
            return axis
        return windows_from(SHORTEST_WINDOW, axis)._replace(calm=axis.calm and 0)

    return replace(space, axes=tuple(map(kept, space.axes)))
