"""Runs a grid, and gives its results: by run, and as means over the seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, geometric_mean
from typing import NamedTuple

from capsim.analysis.comparable import windows_met
from capsim.analysis.doubts import Doubt
from capsim.analysis.money import basis_sentence, cost_caveats
from capsim.analysis.overrides import distinct_caveats
from capsim.analysis.rivals import AtEqualCost, Contender, Contest, CpuHpa, contest_of, cpu_hpa_of
from capsim.analysis.statistics import Interval, mean_interval
from capsim.control.registry import Mode
from capsim.experiment.equal_cost import rivals_of
from capsim.experiment.search import evaluate_in_full
from capsim.experiment.sweep.grid import GridCell, remarks_on_grid
from capsim.experiment.workers import Workers
from capsim.records.record import BestRival, EqualCostHpa, Family
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm, Run
from capsim.scenario.remarks import Remarks


class SweptRun(NamedTuple):
    seed: int
    summary: Summary
    caveats: list[str]
    equal_cost_hpa: EqualCostHpa | None = None
    best_rival: BestRival | None = None
    rivals: Mapping[Family, BestRival] = {}


@dataclass(frozen=True)
class SweptArm:
    """One mode in one cell."""

    cell: GridCell
    arm: Arm
    runs: list[SweptRun]

    @property
    def mode(self) -> Mode:
        return self.arm.mode

    @property
    def label(self) -> str:
        return f"{self.mode.name} (clairvoyant)" if self.mode.is_bound else self.mode.name

    @property
    def caveats(self) -> list[str]:
        return distinct_caveats(caveat for run in self.runs for caveat in run.caveats)

    @property
    def misses(self) -> Interval | None:
        """Of the seeds that had any request."""
        return self._interval("slo_miss_ratio")

    @property
    def worst_window(self) -> Interval | None:
        return self._interval("worst_window_miss_ratio")

    @property
    def windows_met(self) -> list[bool]:
        return windows_met([run.summary for run in self.runs], self.arm.scenario.slo)

    @property
    def pod_starts(self) -> Interval | None:
        return self._interval("pod_starts")

    @property
    def replica_seconds(self) -> Interval:
        return mean_interval([run.summary.replica_seconds for run in self.runs])

    @property
    def evictions(self) -> Interval:
        return mean_interval([run.summary.evictions or 0 for run in self.runs])

    @property
    def cost(self) -> Interval:
        return mean_interval([run.summary.cost for run in self.runs])

    @property
    def cost_a_month(self) -> Interval | None:
        return self._interval("cost_a_month")

    @property
    def node_seconds(self) -> Interval | None:
        return self._interval("node_seconds")

    @cached_property
    def contest(self) -> Contest | None:
        """None if no rival was looked for."""
        best = [run.best_rival for run in self.runs if run.best_rival]
        return contest_of(self._contender, best, [run.rivals for run in self.runs]) if best else None

    @cached_property
    def cpu_hpa(self) -> CpuHpa | None:
        hpas = [run.equal_cost_hpa for run in self.runs if run.equal_cost_hpa]
        return cpu_hpa_of(self._contender, hpas, self.contest) if hpas else None

    @property
    def saving(self) -> Interval | None:
        return self.contest.best.saving if self.contest else None

    @property
    def at_cost(self) -> AtEqualCost | None:
        """The best rival's. None outside the frontier."""
        return self.contest.best.at_cost if self.contest else None

    @property
    def is_unsure(self) -> bool:
        """Whether several seeds fail to tell it from its best rival, or its saving is not at the same misses."""
        if self.contest is None:
            return False
        return self.contest.saves_by_failing or (len(self.runs) > 1 and not self.contest.is_clear)

    @property
    def _contender(self) -> Contender:
        barred = Doubt.CLAIRVOYANT if self.mode.is_bound else None
        return Contender(self.mode.name, [run.summary for run in self.runs], self.arm.scenario, barred)

    def _interval(self, measure: str) -> Interval | None:
        values = [value for run in self.runs if (value := getattr(run.summary, measure)) is not None]
        return mean_interval(values) if values else None


class Overall(NamedTuple):
    """One mode against its best rivals, over the cells that have each number."""

    saving: float | None
    """The mean."""
    cells_with_saving: int
    miss_factor: float | None
    """The geometric mean."""
    cells_with_factor: int
    outside: list[GridCell]
    """The cells outside the frontier, which have no factor."""


@dataclass(frozen=True)
class Sweep:
    results: list[SweptArm]
    seeds: Sequence[int]
    equal_cost: bool

    @property
    def keys(self) -> list[str]:
        return list(self.results[0].cell.values)

    @property
    def by_mode(self) -> dict[str, list[SweptArm]]:
        names = dict.fromkeys(result.mode.name for result in self.results)
        return {name: [result for result in self.results if result.mode.name == name] for name in names}

    @property
    def caveats(self) -> list[str]:
        caveats = distinct_caveats(one for result in self.results for run in result.runs for one in run.caveats)
        if any(result.contest.has_hindsight for result in self.results if result.contest):
            caveats.insert(0, "Where a rival's minReplicas is above the scenario's, it was chosen knowing the traffic.")
        return caveats + list(cost_caveats([result.arm.scenario for result in self.results]))

    @property
    def cost_basis(self) -> str:
        named = ((f"{result.mode.name} in {result.cell.label}", result.arm.scenario) for result in self.results)
        return basis_sentence(named, (result.arm.curve.duration for result in self.results))

    @property
    def in_worst_window(self) -> str:
        """What follows "misses" where they are those at which a saving is measured."""
        have = {bool(result.arm.scenario.slo.window) for result in self.results}
        return " in the worst window" * any(have) + ", where the SLO has one" * (len(have) > 1)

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
        savings = [result.saving.mean for result in results if result.saving]
        factors = [result.at_cost.factor.mean for result in results if result.at_cost]
        return Overall(
            saving=fmean(savings) if savings else None,
            cells_with_saving=len(savings),
            miss_factor=geometric_mean(factors) if factors else None,
            cells_with_factor=len(factors),
            outside=[result.cell for result in results if result.at_cost is None],
        )


def run_grid(workers: Workers, cells: Sequence[GridCell], seeds: Sequence[int], *, equal_cost: bool) -> Sweep:
    arms = [(cell, arm) for cell in cells for arm in cell.arms]
    answers = iter(evaluate_in_full(workers, [Run(arm, seed) for _, arm in arms for seed in seeds]))
    results = [SweptArm(cell, arm, [SweptRun(seed, *next(answers)) for seed in seeds]) for cell, arm in arms]
    return Sweep(_with_rivals(workers, results) if equal_cost else results, seeds, equal_cost)


def _with_rivals(workers: Workers, results: Sequence[SweptArm]) -> list[SweptArm]:
    scores = [(result.arm, {run.seed: run.summary.score for run in result.runs}) for result in results]
    return [
        replace(result, runs=[run._replace(**rivals[run.seed]._asdict()) for run in result.runs])
        for result, rivals in zip(results, rivals_of(workers, scores), strict=True)
    ]
