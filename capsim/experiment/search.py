"""What every search shares: a space of settings, and the evaluator that simulates its points.

A strategy only picks the next points. `analysis.frontier` says which of them are best.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, Self

from capsim.analysis.frontier import MeanScore, Point
from capsim.analysis.statistics import Interval, mean_interval
from capsim.autoscalers.contract import Axis
from capsim.experiment.recording import summarise
from capsim.experiment.workers import Workers
from capsim.records.summary import Score, Summary
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario
from capsim.scenario.model import Scenario


@dataclass(frozen=True)
class Space:
    """A grid of changes to a scenario: an axis for each setting, and a point for each combination."""

    axes: tuple[Axis, ...]
    """With keys from the top of the scenario."""
    section: str = "hpa"
    """That of the autoscaler in force."""

    @classmethod
    def of_family(cls, scenario: Scenario, family: Iterable[Axis]) -> Self:
        """From the axes of the scenario's autoscaler, whose keys are within its section."""
        section = scenario.autoscaler_section
        return cls(tuple(axis._replace(key=f"{section}.{axis.key}") for axis in family), section)

    @property
    def floor_key(self) -> str:
        return f"{self.section}.minReplicas"

    @property
    def ceiling_key(self) -> str:
        return f"{self.section}.maxReplicas"

    @property
    def size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    @property
    def origin(self) -> Point:
        """The scenario as it is, as far as that may be advised."""
        return tuple(axis.own for axis in self.axes)

    @property
    def fullest(self) -> Point:
        """Every pod that the scenario allows, all the time."""
        return tuple(len(axis.values) - 1 if axis.key == self.floor_key else axis.own for axis in self.axes)

    @property
    def given(self) -> dict[str, Any]:
        """The scenario's own values."""
        return {axis.key: axis.barred or axis.values[axis.own] for axis in self.axes}

    def relaxed(self, point: Point) -> Point:
        """With the autoscaler that holds the fewest pods of its own, beside which a policy decides the cost."""
        return tuple(place if axis.lax is None else axis.lax for axis, place in zip(self.axes, point, strict=True))

    def values(self, point: Point) -> dict[str, Any]:
        return {axis.key: axis.values[place] for axis, place in zip(self.axes, point, strict=True)}

    def changes(self, point: Point) -> dict[str, Any]:
        """The values that are not the scenario's own."""
        places = zip(self.axes, point, strict=True)
        return {axis.key: axis.values[place] for axis, place in places if place != axis.own or axis.barred}

    def holds(self, point: Point) -> bool:
        values = self.values(point)
        return bool(values.get(self.floor_key, 0) <= values.get(self.ceiling_key, math.inf))

    def apply(self, point: Point, arm: Arm) -> Arm:
        return arm.with_scenario(change_scenario(arm.scenario, self.changes(point)))


def moved(point: Point, axis: int, place: int) -> Point:
    return (*point[:axis], place, *point[axis + 1 :])


class Measurement(NamedTuple):
    """One arm on several seeds."""

    scores: Mapping[int, Score]
    """By seed."""

    @property
    def costs(self) -> list[float]:
        return [score.replica_seconds for score in self.scores.values()]

    @property
    def cost(self) -> float:
        return fmean(self.costs)

    @property
    def misses(self) -> Interval:
        return mean_interval([score.slo_miss_ratio for score in self.scores.values()])

    @property
    def mean(self) -> MeanScore:
        return MeanScore(self.cost, fmean(score.slo_miss_ratio for score in self.scores.values()))

    def bound(self, intervals: int) -> float:
        """The mean miss ratio plus this many half-widths of its interval."""
        mean, _, high = self.misses
        return 1 if high is None else mean + intervals * (high - mean)


def evaluate(workers: Workers, wanted: Iterable[tuple[Arm, Sequence[int]]]) -> list[Measurement]:
    """Each arm on its seeds, all in one batch. The scores are those of `capsim run`."""
    asked = list(wanted)
    scores = iter(workers.score([Run(arm, seed) for arm, seeds in asked for seed in seeds]))
    return [Measurement({seed: next(scores) for seed in seeds}) for _, seeds in asked]


def evaluate_in_full(workers: Workers, runs: Sequence[Run]) -> list[tuple[Summary, list[str]]]:
    """Each run's whole summary and its caveats, which take longer than its score."""
    return [(Summary(**summary), caveats) for summary, caveats in workers.map(_summary_for_journal, runs)]


def _summary_for_journal(run: Run) -> tuple[dict[str, Any], list[str]]:
    summary, caveats = summarise(run)
    return summary.model_dump(), caveats
