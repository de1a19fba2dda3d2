"""Periodic timers, each on a phase of its own."""

import math
from typing import NamedTuple, Self

import numpy as np


class Timer(NamedTuple):
    period: float
    phase: float

    @classmethod
    def with_random_phase(cls, period: float, random: np.random.Generator) -> Self:
        return cls(period, period * random.random())

    def next_from(self, time: float) -> float:
        """Its first tick at or after `time`. With a period of zero that is `time` itself."""
        if not self.period:
            return time
        return max(time, self.phase + math.ceil((time - self.phase) / self.period) * self.period)
