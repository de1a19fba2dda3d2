"""The scaler: from time zero it polls for the latest prediction and patches the HPA's `minReplicas`."""

import math

from capsim.control.floor import FloorRule
from capsim.scenario.model import Scenario
from capsim.sim.timers import Timer


class Scaler:
    def __init__(self, scenario: Scenario, polls: Timer) -> None:
        self._rule = FloorRule(scenario.scaler.down_delay)
        self._base, self._ceiling = scenario.hpa.min_replicas, scenario.hpa.max_replicas
        self._polls = polls
        self._latest: tuple[float, int | None] = (-math.inf, None)
        self.floor = self._base
        self.next_poll = math.inf
        """The next poll that will find something new."""

    def offer(self, time: float, predicted: int | None) -> None:
        """Publish a prediction, in place of any that has not been collected."""
        self._latest = (time, predicted)
        self.next_poll = self._polls.next_from(max(time, 0.0))

    def poll(self) -> bool:
        """Whether the floor changed."""
        before = self.floor
        self.floor = self._rule.update(*self._latest, self._base, self._ceiling)
        self.next_poll = math.inf
        return self.floor != before
