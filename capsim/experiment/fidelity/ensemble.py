"""One scenario simulated over many seeds, to compare reality with the spread and not with one lucky run."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from capsim.records.summary import Summary, Totals
from capsim.scenario.arms import Arm, Run
from capsim.scenario.curve import Floats
from capsim.sim.backend import SimRun


class Band(NamedTuple):
    """The mean over seeds, and the 5th and 95th percentiles."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        return cls(float(np.mean(np.asarray(values))), *np.percentile(np.asarray(values), (5, 95)).tolist())

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


class Ensemble(NamedTuple):
    summaries: list[Summary]
    elapsed_s: Floats
    ready_replicas: Floats
    """A row for each seed, like `p95_ms`."""
    p95_ms: Floats

    @property
    def replica_seconds(self) -> Band:
        return Band.of([summary.replica_seconds for summary in self.summaries])

    @property
    def slo_miss_ratio(self) -> Band:
        return Band.of([summary.slo_miss_ratio or 0 for summary in self.summaries])


def simulate_ensemble(arm: Arm, seeds: int, done_one: Callable[[], None] = lambda: None) -> Ensemble:
    summaries, series = [], []
    for seed in range(1, seeds + 1):
        run, totals, kept = SimRun(Run(arm, seed)), Totals(), []
        for row in run.rows():
            totals.add(row)
            kept.append((row.elapsed_s, row.ready_replicas, row.p95_ms))
        summaries.append(totals.summary(run.outcome(), arm.scenario.slo))
        series.append(np.array(kept, dtype=np.float64))
        done_one()
    elapsed, ready, p95 = np.moveaxis(np.array(series), 2, 0)
    return Ensemble(summaries, elapsed[0], ready, p95)


class Overlay(NamedTuple):
    real_times: Floats
    real: Floats
    simulated_times: Floats
    simulated: Floats
    """A row for each seed."""


class Panel(NamedTuple):
    title: str
    replicas: Overlay
    latency: Overlay | None = None
