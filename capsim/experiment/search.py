"""What every search shares: a space of settings, and the runs that measure its points.

`descent` picks the next points, and `analysis.frontier` says which of them are best.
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
from capsim.sim.backend import score
from capsim.sim.screening.run import can_screen, screen

SCREENED_FROM = 500_000
"""Requests. With fewer, the simulator is about as quick as the model."""
_LONG = 3 * 3600
_BUDGET = 200


class Lever(NamedTuple):
    """An axis along which cost is traded for misses."""

    axis: int
    sign: int
    """1 if later values run fewer pods, and -1 if more."""


@dataclass(frozen=True)
class Space:
    """A grid of changes to a scenario: an axis for each setting, and a point for each combination."""

    axes: tuple[Axis, ...]
    """With keys from the top of the scenario. One is the floor."""
    floor_key: str = "hpa.minReplicas"
    ceiling_key: str = "hpa.maxReplicas"

    @classmethod
    def of_family(cls, scenario: Scenario, family: Iterable[Axis], others: Iterable[Axis] = ()) -> Self:
        """From the axes of the scenario's autoscaler, whose keys are within its section, and any `others`."""
        section, spec = scenario.autoscaler_section, scenario.autoscaler
        axes = (*(axis._replace(key=f"{section}.{axis.key}") for axis in family), *others)
        return cls(axes, f"{section}.{spec.floor_key}", f"{section}.{spec.ceiling_key}")

    @property
    def floor(self) -> Lever:
        return Lever([axis.key for axis in self.axes].index(self.floor_key), -1)

    @property
    def starts(self) -> list[tuple[Point, Lever]]:
        """By each target: the scenario as it is, brisk, calm, and with that target alone. Then by the floor."""
        targets = [place for place, axis in enumerate(self.axes) if axis.is_target]
        lax = self.origin
        for place in targets:
            lax = moved(lax, place, len(self.axes[place].values) - 1)
        alone = [(moved(lax, place, self.origin[place]), Lever(place, 1)) for place in targets]
        brisk = tuple(axis.own if axis.is_target or axis.lax is None else axis.lax for axis in self.axes)
        calm = tuple(axis.own if axis.calm is None else axis.calm for axis in self.axes)
        scaling = [(point, Lever(place, 1)) for point in (self.origin, brisk, calm) for place in targets]
        return list(dict.fromkeys([*scaling, *alone, (lax, self.floor)]))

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
        return moved(self.origin, self.floor.axis, len(self.axes[self.floor.axis].values) - 1)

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
        floor, ceiling = values.get(self.floor_key, 0), values.get(self.ceiling_key, math.inf)
        is_lowered = ceiling < self.given.get(self.ceiling_key, math.inf)
        # Under a lowered ceiling, pause pods that no replica could preempt would be mere ballast.
        return bool(floor + values.get("headroom", 0) * is_lowered <= ceiling)

    def apply(self, point: Point, arm: Arm) -> Arm:
        return arm.with_scenario(change_scenario(arm.scenario, self.changes(point)))


def moved(point: Point, axis: int, place: int) -> Point:
    return (*point[:axis], place, *point[axis + 1 :])


class Measurement(NamedTuple):
    """One arm on several seeds."""

    scores: Mapping[int, Score]
    """By seed."""
    is_screened: bool = False
    """Whether they are the screening model's."""

    @property
    def costs(self) -> list[float]:
        return [score.cost for score in self.scores.values()]

    @property
    def cost(self) -> float:
        """In money, which is what every search lowers."""
        return fmean(self.costs)

    @property
    def replica_seconds(self) -> float:
        return fmean(score.replica_seconds for score in self.scores.values())

    @property
    def pod_starts(self) -> float:
        return fmean(score.pod_starts for score in self.scores.values())

    @property
    def misses(self) -> Interval:
        return mean_interval([score.slo_miss_ratio for score in self.scores.values()])

    @property
    def worst_misses(self) -> Interval:
        """What the SLO is held to: the misses of its worst window, or of the whole run."""
        return mean_interval([score.worst_window_miss_ratio for score in self.scores.values()])

    @property
    def mean(self) -> MeanScore:
        return MeanScore(self.cost, fmean(score.slo_miss_ratio for score in self.scores.values()))

    @property
    def worst(self) -> MeanScore:
        return MeanScore(self.cost, self.worst_misses.mean)

    def bound(self, intervals: int) -> float:
        """The mean of `worst_misses` plus this many half-widths of its interval."""
        mean, _, high = self.worst_misses
        return 1 if high is None else mean + intervals * (high - mean)


def pod_cost(arm: Arm) -> float:
    """About what one more pod costs for the whole run. With pools, that is its share of the cheapest node."""
    scenario, cores = arm.scenario, arm.scenario.workload.cpu_requested() or 0
    shares = [pool.price * max(cores / pool.cpu, 1 / pool.pods) for pool in scenario.node_pools]
    return min(shares, default=scenario.prices.replica_hour(scenario.workload)) * arm.curve.duration / 3600


def is_screened(arm: Arm) -> bool:
    """Whether a search looks at its settings with the screening model."""
    return arm.curve.total_requests > SCREENED_FROM and can_screen(arm)


def default_budget(arm: Arm, if_long: int) -> int:
    """A long run averages its own luck, so there are fewer chance hollows to look into."""
    return _BUDGET if arm.curve.duration < _LONG else min(_BUDGET, if_long)


async def measure(
    workers: Workers, arms: Iterable[Arm], seeds: Sequence[int], screened: bool = False
) -> list[Measurement]:
    """Unless they are `screened`, the scores are those of `capsim run`."""
    runs = [Run(arm, seed) for arm in arms for seed in seeds]
    scores = iter(await workers.results(screen if screened else score, runs))
    return [Measurement({seed: Score(*next(scores)) for seed in seeds}, screened) for _ in runs[:: len(seeds)]]


def evaluate_in_full(workers: Workers, runs: Sequence[Run]) -> list[tuple[Summary, list[str]]]:
    """Each run's whole summary and its caveats, which take longer than its score."""
    return [(Summary(**summary), caveats) for summary, caveats in workers.map(_summary_for_journal, runs)]


def _summary_for_journal(run: Run) -> tuple[dict[str, Any], list[str]]:
    summary, caveats = summarise(run)
    return summary.model_dump(), caveats
