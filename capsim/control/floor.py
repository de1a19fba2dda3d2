"""The scaler's rule for the HPA's `minReplicas`: up at once, down only after a delay."""

import math
from collections import deque
from typing import Annotated, Literal

from pydantic import Field

from capsim.settings import Count, Duration, Number, Settings


class ScalerSettings(Settings):
    delivery: Literal["floor", "metric"] = "floor"
    """`floor` raises the autoscaler's minimum. With `metric` the autoscaler follows the policy, down as well as up."""
    # The HPA's own window does not hold pods that only the floor asked for, so one low reading would drop them.
    down_delay: Duration = 60
    """How long predictions must stay lower before the floor or the metric follows. `adaptive`, `oracle` and `phpa` time
    this themselves."""
    # By then the HPA's own window is full of its own recommendations, and keeps the pods that the load needs.
    unknown_hold: Duration = 300
    """How long the floor is held without a prediction before it returns to base."""
    poll_interval: Annotated[Duration, Field(ge=0.1)] = 1
    """How often the scaler looks for a new prediction."""
    scrape_interval: Annotated[Duration, Field(ge=1, le=60)] = 5
    """With `metric`, how often Prometheus scrapes the predictor."""
    max_utilization: Annotated[Number, Field(ge=0.3, le=0.88)] | None = None
    """With `metric`, the share of a pod's capacity above which pods are added, whatever the policy says. By default
    your CPU target, and at least 0.6."""
    fallback_replicas: Annotated[Count, Field(ge=1)] | None = None
    """With `metric`, the fewest replicas while Prometheus is down. By default what your autoscaler runs at the load's
    peak."""


class FloorRule:
    """The highest prediction in force at any time in the last `down_delay` seconds.

    >>> rule = FloorRule(down_delay=60)
    >>> [rule.update(time, wanted, base=2, ceiling=12) for time, wanted in [(0, 20), (5, 1), (60, 1), (65, 1)]]
    [12, 12, 12, 2]
    """

    def __init__(self, down_delay: float, unknown_hold: float = math.inf) -> None:
        self._down_delay, self._unknown_hold = down_delay, unknown_hold
        self._last_known = -math.inf
        self._held: deque[tuple[int, float]] = deque()  # (replicas, when they lapse), highest first

    def update(self, time: float, wanted: int | None, base: int, ceiling: int) -> int:
        """The floor after the prediction made at `time`. An unknown one leaves the floor as it is, for a while."""
        held = self._held
        if wanted is None:
            if time - self._last_known >= self._unknown_hold:
                held.clear()
        else:
            self._last_known = time
            while held and held[-1][0] <= wanted:
                held.pop()
            if held and held[-1][1] == math.inf:
                held[-1] = (held[-1][0], time + self._down_delay)
            held.append((wanted, math.inf))
            while held[0][1] <= time + 1e-3:  # a millisecond of slack keeps rounding from adding a whole interval
                held.popleft()
        return min(max(held[0][0] if held else base, base), ceiling)
