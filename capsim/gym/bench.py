"""The baselines' mean slowdown against load, in the setting of the DeepRM paper."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from capsim.analysis.statistics import Interval, mean_interval
from capsim.errors import InputError
from capsim.gym.baselines import SJF, Baseline, Packer, Random, Tetris
from capsim.gym.cluster import PENDING, ClusterState
from capsim.gym.env import ClusterEnv
from capsim.gym.jobs import Jobs, load_per_arrival
from capsim.records.files import check_room, claim_path, file_stem, write_table

_VISIBLE_JOBS = 10
_ARRIVAL_TICKS = 50
_RESOURCES = 2
_TICKS = 1000
"""Enough to run the cluster empty: fifty of the longest jobs, one after another, take 750."""

_FULL_LOAD = load_per_arrival(_RESOURCES)
"""The load of a job in every tick."""
_LEAST_LOAD = 0.01
"""Below this nearly every job set is empty."""

BASELINES: dict[str, Callable[[np.random.Generator], Baseline]] = {
    "Random": Random,
    "SJF": lambda _: SJF(),
    "Packer": lambda _: Packer(),
    "Tetris": lambda _: Tetris(),
}


class BaselineScore(NamedTuple):
    baseline: str
    load: float
    slowdown: Interval
    """Over the job sets' own means."""
    job_sets: int
    never_placed: int

    def as_data(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline,
            "load": self.load,
            "arrival_rate": arrival_rate(self.load),
            "job_sets": self.job_sets,
            "mean_slowdown": self.slowdown.mean,
            "mean_slowdown_low": self.slowdown.low,
            "mean_slowdown_high": self.slowdown.high,
            "never_placed": self.never_placed,
        }


class BenchResults(NamedTuple):
    scores: list[BaselineScore]
    """By load, then baseline."""
    csv: Path
    figure: Path | None


def run_bench(
    loads: Sequence[float], job_sets: int, seed: int, out: Path, figure_format: str | None, advance: Callable[[], None]
) -> BenchResults:
    """Measures each load, and writes the CSV and the figure. `advance` is called after each job set."""
    check_room(out, 1, len(loads))
    scores = [score for load in loads for score in measure(load, job_sets, seed, advance)]
    rows = [score.as_data() | {"seed": seed, "backend": "sim"} for score in scores]
    csv = claim_path(out, file_stem("gym", "bench", datetime.now(UTC)), ".csv")
    write_table(csv, [rows[0], *(row.values() for row in rows)])
    if figure_format is None:
        return BenchResults(scores, csv, None)
    from capsim.report.slowdown_figure import plot_slowdown  # here, because training need not wait for matplotlib

    curves = {name: [score.slowdown for score in scores if score.baseline == name] for name in BASELINES}
    figure = claim_path(out, csv.stem, f".{figure_format}")
    plot_slowdown(loads, curves, scores[0].job_sets, figure)
    return BenchResults(scores, csv, figure)


def arrival_rate(load: float) -> float:
    if not _LEAST_LOAD <= load <= _FULL_LOAD + 1e-9:
        raise InputError(
            f"A load of {100 * load:g} % is out of range. "
            f"Give one from {100 * _LEAST_LOAD:g} % to {100 * _FULL_LOAD:g} %, which is a job in every tick."
        )
    return min(load / _FULL_LOAD, 1.0)


def deeprm_setting(load: float) -> dict[str, Any]:
    """The arguments of a `ClusterEnv` with one machine and two resources at `load`, where 1.1 is 110 %."""
    return {
        "n_machines": 1,
        "n_jobs": _ARRIVAL_TICKS,
        "n_resources": _RESOURCES,
        "n_ticks": _TICKS,
        "arrivals": "per-tick",
        "arrival_rate": arrival_rate(load),
        "arrival_ticks": _ARRIVAL_TICKS,
    }


def measure(load: float, job_sets: int, seed: int, advance: Callable[[], None] = lambda: None) -> list[BaselineScore]:
    """Every baseline on the same job sets: those of `reset(seed=seed)` and of the plain resets after it."""
    baselines = {name: make(np.random.default_rng([seed, 1])) for name, make in BASELINES.items()}
    slowdowns: dict[str, list[float]] = {name: [] for name in baselines}
    never_placed = dict.fromkeys(baselines, 0)
    for jobs in _job_sets(load, job_sets, seed):
        for name, baseline in baselines.items():
            cluster = _play(baseline, jobs)
            never_placed[name] += cluster.n_unplaced
            if cluster.mean_slowdown is not None:
                slowdowns[name].append(cluster.mean_slowdown)
        advance()
    return [
        BaselineScore(name, load, mean_interval(means), len(means), never_placed[name])
        for name, means in slowdowns.items()
    ]


def _play(baseline: Baseline, jobs: Jobs) -> ClusterState:
    """What `baseline` does behind a queue of ten, without the cost of observations that it does not read."""
    cluster, only_machine = ClusterState(jobs, 1, _TICKS), np.zeros(_VISIBLE_JOBS, np.int64)
    while cluster.n_unplaced and cluster.now < _TICKS:
        shown = (cluster.status == PENDING).nonzero()[0][:_VISIBLE_JOBS]
        if not (len(shown) and len(fitting := shown[cluster.fits()[0][shown]])):
            cluster.tick_to_next_change()
        elif (best := baseline.pick(cluster, fitting, only_machine[: len(fitting)])) is None:
            cluster.tick()
        else:
            cluster.place(0, fitting[best])
    return cluster


def _job_sets(load: float, wanted: int, seed: int) -> Iterator[Jobs]:
    """A set in which no job arrives has no slowdown, so another is drawn in its place."""
    generator, rng = ClusterEnv(**deeprm_setting(load)).generator, np.random.default_rng(seed)
    while wanted > 0:
        if (jobs := generator.draw(rng)).arrival[0] < _TICKS:
            wanted -= 1
            yield jobs
