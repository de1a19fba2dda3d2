"""Which pods' metrics the controller believes: `groupPods` in pkg/controller/podautoscaler/replica_calculator.go."""

import math
from typing import NamedTuple


class Census(NamedTuple):
    """One metric over the pods that are neither deleted nor Failed."""

    ready: int
    unready: int
    """Pending, or with a sample that start-up may have inflated."""
    missing: int
    """Past Pending, with no sample."""
    usage: int
    """The sum over the ready pods, in thousandths of the metric's unit."""


def trusts_cpu_sample(
    now: float,
    start_time: float,
    ready: bool,
    ready_changed: float,
    window_start: float,
    initialization_period: float,
    readiness_delay: float,
) -> bool:
    """Whether a pod that has a CPU sample counts as ready. A time that the pod's status lacks is NaN.

    The simulator's kernel compiles this function, so it keeps to plain numbers.
    """
    if math.isnan(start_time) or math.isnan(ready_changed):
        return False
    if now < start_time + initialization_period:
        return ready and window_start >= ready_changed
    return ready or ready_changed >= start_time + readiness_delay  # it was Ready once, and lost that later
