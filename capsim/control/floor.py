"""The scaler's rule for the HPA's `minReplicas`: up at once, down only after a delay."""

import math
from collections import deque
from typing import Annotated

from pydantic import Field

from capsim.settings import Duration, Settings


class ScalerSettings(Settings):
    down_delay: Duration = 60
    """How long predictions must stay lower before the floor follows. The HPA's own window does not hold pods that only
    the floor asked for, so without this one low reading would drop them."""
    poll_interval: Annotated[Duration, Field(ge=0.1)] = 1
    """How often the scaler looks for a new prediction."""


class FloorRule:
    """The highest prediction in force at any time in the last `down_delay` seconds.

    >>> rule = FloorRule(down_delay=60)
    >>> [rule.update(time, wanted, base=2, ceiling=12) for time, wanted in [(0, 20), (5, 1), (60, 1), (65, 1)]]
    [12, 12, 12, 2]
    """

    def __init__(self, down_delay: float) -> None:
        self._down_delay = down_delay
        self._held: deque[tuple[int, float]] = deque()  # (replicas, when they lapse), highest first

    def update(self, time: float, wanted: int | None, base: int, ceiling: int) -> int:
        """The floor after the prediction made at `time`. An unknown prediction leaves the one before it in force."""
        held = self._held
        if wanted is not None:
            while held and held[-1][0] <= wanted:
                held.pop()
            if held and held[-1][1] == math.inf:
                held[-1] = (held[-1][0], time + self._down_delay)
            held.append((wanted, math.inf))
            while held[0][1] <= time + 1e-3:  # a millisecond of slack keeps rounding from adding a whole interval
                held.popleft()
        return min(max(held[0][0] if held else base, base), ceiling)
