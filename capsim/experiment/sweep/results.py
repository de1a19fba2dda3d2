"""Runs a grid, and takes the means over its seeds and cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import geometric_mean
from typing import Any, NamedTuple

from capsim.analysis.rival import Doubt, Rival, doubt_on, rival_of
from capsim.analysis.statistics import Interval, mean_interval
from capsim.control.registry import Mode
from capsim.experiment.equal_cost import equal_cost_hpas
from capsim.experiment.summarising import summarise
from capsim.experiment.sweep.grid import Cell
from capsim.experiment.sweep.remarks import remarks_on_grid
from capsim.experiment.workers import Workers
from capsim.records.record import EqualCostHpa
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm, Run
from capsim.scenario.remarks import Remarks


class SeedResult(NamedTuple):
    seed: int
    summary: Summary
    caveats: list[str]
    hpa: EqualCostHpa | None = None


@dataclass(frozen=True)
class CellResult:
    """One mode in one cell."""

    cell: Cell
    arm: Arm
    runs: list[SeedResult]

    @property
    def mode(self) -> Mode:
        return self.arm.mode

    @property
    def label(self) -> str:
        return f"{self.mode.name} (bound)" if self.mode.is_bound else self.mode.name

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for run in self.runs for caveat in run.caveats))

    @property
    def misses(self) -> Interval | None:
        """Of the seeds that had any request."""
        ratios = [run.summary.slo_miss_ratio for run in self.runs if run.summary.slo_miss_ratio is not None]
        return mean_interval(ratios) if ratios else None

    @property
    def replica_seconds(self) -> Interval:
        return mean_interval([run.summary.replica_seconds for run in self.runs])

    @property
    def evictions(self) -> Interval:
        return mean_interval([run.summary.evictions or 0 for run in self.runs])

    def cost(self, price: float) -> Interval:
        return mean_interval([run.summary.cost.money(price) for run in self.runs])

    @property
    def rival(self) -> Rival | None:
        """None outside the frontier, or if none was looked for."""
        if not (hpas := [run.hpa for run in self.runs if run.hpa]):
            return None
        own, doubt = [run.summary.slo_miss_ratio or 0 for run in self.runs], Doubt.BOUND if self.mode.is_bound else None
        return rival_of(self.mode.name, own, hpas, self.arm.scenario.autoscaler.min_replicas, doubt)

    @property
    def is_unsure(self) -> bool:
        """Whether several seeds fail to tell it from its rival. A bound can be told apart, though it never wins."""
        if (rival := self.rival) is None or len(self.runs) == 1:
            return False
        higher = rival.misses.mean + max(0, rival.difference.mean)
        return doubt_on(rival.difference, len(self.runs), higher) is not None


class Overall(NamedTuple):
    """One mode's miss factor over the cells."""

    geometric_mean: float | None
    cells: int
    """How many the mean is of."""
    outside_frontier: list[Cell]


@dataclass(frozen=True)
class Sweep:
    results: list[CellResult]
    seeds: Sequence[int]
    equal_cost: bool
    price: float | None

    @property
    def keys(self) -> list[str]:
        return list(self.results[0].cell.values)

    @property
    def by_mode(self) -> dict[str, list[CellResult]]:
        names = dict.fromkeys(result.mode.name for result in self.results)
        return {name: [result for result in self.results if result.mode.name == name] for name in names}

    @property
    def caveats(self) -> list[str]:
        caveats = list(dict.fromkeys(caveat for result in self.results for caveat in result.caveats))
        if any(rival.is_hindsight_floor for result in self.results if (rival := result.rival)):
            caveats.insert(0, "A plain HPA whose minReplicas is above the scenario's has a floor fixed in hindsight.")
        if len({result.arm.scenario.workload.cpu_requested() for result in self.results}) > 1:
            caveats.append("The pods differ in CPU request, and replica-seconds and cost count every pod alike.")
        return caveats

    @property
    def remarks(self) -> Remarks:
        return remarks_on_grid(list({id(result.cell): result.cell for result in self.results}.values()))

    @property
    def title(self) -> str:
        if len(self.seeds) == 1:
            return f"Simulated, seed {self.seeds[0]}"
        return f"Simulated, mean of {len(self.seeds)} seeds with its 95 % interval"

    def overall(self, mode: str) -> Overall:
        results = self.by_mode[mode]
        factors = [rival.miss_factor for result in results if (rival := result.rival)]
        outside = [result.cell for result in results if result.rival is None]
        return Overall(geometric_mean(factors) if factors else None, len(factors), outside)


def run_grid(
    workers: Workers, cells: Sequence[Cell], seeds: Sequence[int], *, equal_cost: bool, price: float | None = None
) -> Sweep:
    arms = [(cell, arm) for cell in cells for arm in cell.arms]
    answers = iter(workers.map(measure, [Run(arm, seed) for _, arm in arms for seed in seeds]))
    results = []
    for cell, arm in arms:
        own = zip(seeds, islice(answers, len(seeds)), strict=True)
        runs = [SeedResult(seed, Summary(**summary), caveats) for seed, (summary, caveats) in own]
        results.append(CellResult(cell, arm, runs))
    return Sweep(_with_rivals(workers, results) if equal_cost else results, seeds, equal_cost, price)


def measure(run: Run) -> tuple[dict[str, Any], list[str]]:
    """A run's summary and caveats as plain data, which a journal can hold."""
    summary, caveats = summarise(run)
    return summary.model_dump(), caveats


def _with_rivals(workers: Workers, results: Sequence[CellResult]) -> list[CellResult]:
    costs = [(result.arm, {run.seed: run.summary.replica_seconds for run in result.runs}) for result in results]
    return [
        replace(result, runs=[run._replace(hpa=hpas[run.seed]) for run in result.runs]) if hpas else result
        for result, hpas in zip(results, equal_cost_hpas(workers, costs), strict=True)
    ]
