"""The clock of a simulation: its timers in order of time, and the random numbers that set their phases."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Timer(ABC):
    """Something that acts at times of its own choosing."""

    due: float = math.inf

    @abstractmethod
    def fire(self, now: float) -> None:
        """It has the kernel advance to `now` before it looks at pods or changes them, and then sets `due` anew."""


def fire_next(timers: Sequence[Timer]) -> Timer:
    """Of those that are due together the first goes first, so causes are listed before their effects."""
    first = timers[0]
    for timer in timers:  # `min` with a key takes twice as long
        if timer.due < first.due:
            first = timer
    first.fire(first.due)
    return first


class Streams:
    """Each purpose has a stream of its own, so that no policy can change another arm's requests."""

    def __init__(self, seed: int, service: str = "") -> None:
        root = np.random.SeedSequence(seed, spawn_key=tuple(map(ord, service)))
        generators = (np.random.Generator(np.random.SFC64(child)) for child in root.spawn(6))
        self.arrivals, self.work, self.routing, self.cluster_timers, self.control_timers, self.pods = generators


class Periodic(NamedTuple):
    """Ticks on a phase of their own."""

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
