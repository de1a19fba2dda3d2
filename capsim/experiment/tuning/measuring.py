"""Simulates points of a space, and says whether they meet the SLO."""

from collections.abc import Sequence
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from capsim.analysis.statistics import Interval, mean_interval
from capsim.errors import InputError
from capsim.experiment.tuning.search import Estimate
from capsim.experiment.tuning.space import Point, Space
from capsim.experiment.workers import Workers
from capsim.records.summary import Score
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario
from capsim.scenario.service import Slo


class Standing(StrEnum):
    MEETS = "meets"
    UNCLEAR = "unclear"
    """The mean is within the SLO, and its interval is not."""
    FAILS = "fails"


def allowed_misses(slo: Slo) -> float:
    return round(1 - slo.percentile / 100, 9)


class Measurement(NamedTuple):
    scores: Sequence[Score]
    """One for each seed, in order."""

    @property
    def costs(self) -> list[float]:
        return [score.replica_seconds for score in self.scores]

    @property
    def cost(self) -> float:
        return fmean(self.costs)

    @property
    def misses(self) -> Interval:
        return mean_interval([score.slo_miss_ratio for score in self.scores])

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.cost, fmean(score.slo_miss_ratio for score in self.scores))

    def bound(self, intervals: int) -> float:
        """The mean miss ratio plus this many half-widths of its interval."""
        mean, _, high = self.misses
        return 1 if high is None else mean + intervals * (high - mean)

    def standing(self, allowed: float) -> Standing:
        if self.bound(1) <= allowed:
            return Standing.MEETS
        return Standing.UNCLEAR if self.misses.mean <= allowed else Standing.FAILS


class Bench:
    """One arm on one stretch of load."""

    def __init__(self, workers: Workers, arm: Arm, space: Space) -> None:
        self._workers = workers
        self.arm, self.space = arm, space

    def at(self, point: Point) -> Arm:
        return self.arm.with_scenario(change_scenario(self.arm.scenario, self.space.changes(point)))

    def measure(self, points: Sequence[Point], seeds: range) -> list[Measurement]:
        return measure(self._workers, [self.at(point) for point in points], seeds)

    def estimate(self, points: Sequence[Point], seeds: range) -> list[Estimate | None]:
        runnable = [point for point in points if self._can_run(point)]
        results = dict(zip(runnable, self.measure(runnable, seeds), strict=True))
        return [results[point].estimate if point in results else None for point in points]

    def _can_run(self, point: Point) -> bool:
        """A policy may refuse a combination of values that it takes one by one."""
        try:
            self.at(point).scenario.policy(self.arm.mode.policy)
        except InputError:
            return False
        return True


def measure(workers: Workers, arms: Sequence[Arm], seeds: range) -> list[Measurement]:
    scores = workers.score([Run(arm, seed) for arm in arms for seed in seeds])
    return [Measurement(scores[first : first + len(seeds)]) for first in range(0, len(scores), len(seeds))]
