"""The recent past of the request rate, as a monitoring system would give it."""

import math
from collections import deque

DAY = 86_400


class Averages:
    """The mean rate in each whole `step` of the calendar over the last `span`, from a line through the samples.

    >>> averages = Averages(step=60, span=120)
    >>> for time, rate in [(0, 0), (180, 18), (200, 99)]:
    ...     averages.add(time, rate)
    >>> list(averages.means), averages.end
    ([9.0, 15.0], 180)
    """

    def __init__(self, step: int, span: float) -> None:
        self.step = step
        self.means: deque[float] = deque(maxlen=math.ceil(span / step))
        self.end = 0
        """When the last mean ends."""
        self._time, self._rate, self._requests = -math.inf, 0.0, 0.0

    def add(self, time: float, rate: float) -> None:
        if abs(time - self._time) > DAY:
            self.means.clear()
            self.end = math.floor(time / self.step) * self.step
            self._time, self._rate, self._requests = self.end, rate, 0.0
        while self._time < time:
            until = min(time, self.end + self.step)
            reached = self._rate + (rate - self._rate) * (until - self._time) / (time - self._time)
            self._requests += (self._rate + reached) / 2 * (until - self._time)
            self._time, self._rate = until, reached
            if until == self.end + self.step:
                self.means.append(self._requests / self.step)
                self.end, self._requests = self.end + self.step, 0.0
