"""Runs a grid, and gives its results: by run, as means over the seeds, and as a CSV and JSON hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from capsim.analysis.statistics import Interval, interval_data, mean_interval
from capsim.analysis.verdict import Doubt, Rival, doubt_on, rival_of
from capsim.control.registry import Mode
from capsim.experiment.equal_cost import equal_cost_hpas
from capsim.experiment.search import evaluate_in_full
from capsim.experiment.sweep.grid import GridCell, remarks_on_grid
from capsim.experiment.workers import Workers
from capsim.records.files import write_table
from capsim.records.record import EqualCostHpa
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm, Run
from capsim.scenario.remarks import Remarks

_HPA_COLUMNS = ("target", "min_replicas", "replica_seconds", "slo_miss_ratio")


class SweptRun(NamedTuple):
    seed: int
    summary: Summary
    caveats: list[str]
    hpa: EqualCostHpa | None = None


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
        """Whether several seeds fail to tell it from its rival. A clairvoyant mode can be told apart, though it never wins."""
        if (rival := self.rival) is None or len(self.runs) == 1:
            return False
        higher = rival.misses.mean + max(0, rival.difference.mean)
        return doubt_on(rival.difference, len(self.runs), higher) is not None


class Overall(NamedTuple):
    """One mode's miss factor over the cells."""

    geometric_mean: float | None
    cells: int
    """How many the mean is of."""
    outside_frontier: list[GridCell]


@dataclass(frozen=True)
class Sweep:
    results: list[SweptArm]
    seeds: Sequence[int]
    equal_cost: bool
    price: float | None

    @property
    def keys(self) -> list[str]:
        return list(self.results[0].cell.values)

    @property
    def by_mode(self) -> dict[str, list[SweptArm]]:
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
    workers: Workers, cells: Sequence[GridCell], seeds: Sequence[int], *, equal_cost: bool, price: float | None = None
) -> Sweep:
    arms = [(cell, arm) for cell in cells for arm in cell.arms]
    answers = iter(evaluate_in_full(workers, [Run(arm, seed) for _, arm in arms for seed in seeds]))
    results = [SweptArm(cell, arm, [SweptRun(seed, *next(answers)) for seed in seeds]) for cell, arm in arms]
    return Sweep(_with_rivals(workers, results) if equal_cost else results, seeds, equal_cost, price)


def _with_rivals(workers: Workers, results: Sequence[SweptArm]) -> list[SweptArm]:
    costs = [(result.arm, {run.seed: run.summary.replica_seconds for run in result.runs}) for result in results]
    return [
        replace(result, runs=[run._replace(hpa=hpas[run.seed]) for run in result.runs]) if hpas else result
        for result, hpas in zip(results, equal_cost_hpas(workers, costs), strict=True)
    ]


def write_csv(sweep: Sweep, path: Path) -> None:
    rows = list(csv_rows(sweep))
    write_table(path, [rows[0], *(row.values() for row in rows)])


def sweep_data(sweep: Sweep) -> dict[str, Any]:
    """docs/sweep.md lists the keys."""
    runs = [
        _place(result) | _outcome(sweep, result, run) | {"caveats": run.caveats} | _rival_on_a_seed(sweep, run)
        for result in sweep.results
        for run in result.runs
    ]
    data: dict[str, Any] = {"backend": "sim", "seeds": list(sweep.seeds), "caveats": sweep.caveats}
    data |= sweep.remarks.as_data() | {"runs": runs}
    data["cells"] = [_means(sweep, result) for result in sweep.results]
    if sweep.equal_cost:
        data["modes"] = [_overall(sweep, mode) for mode in sweep.by_mode]
    return data


def csv_rows(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for result in sweep.results:
        remarks = {"warnings": " ".join(result.arm.remarks.warnings), "notes": " ".join(result.arm.remarks.notes)}
        for run in result.runs:
            row: dict[str, Any] = {"scenario": result.cell.scenario, **result.cell.values, "mode": result.mode.name}
            row |= _outcome(sweep, result, run)
            if sweep.equal_cost:
                row |= {f"equal_cost_hpa_{name}": run.hpa and getattr(run.hpa, name) for name in _HPA_COLUMNS}
            yield row | {"caveats": " ".join(run.caveats)} | remarks


def _place(result: SweptArm) -> dict[str, Any]:
    return {"scenario": result.cell.scenario, "values": result.cell.values, "mode": result.mode.name}


def _outcome(sweep: Sweep, result: SweptArm, run: SweptRun) -> dict[str, Any]:
    labels = {"seed": run.seed, "backend": "sim", "is_bound": result.mode.is_bound}
    cost = {} if sweep.price is None else {"cost": run.summary.cost.money(sweep.price)}
    return labels | run.summary.model_dump() | cost


def _rival_on_a_seed(sweep: Sweep, run: SweptRun) -> dict[str, Any]:
    return {"equal_cost_hpa": run.hpa and run.hpa.model_dump()} if sweep.equal_cost else {}


def _means(sweep: Sweep, result: SweptArm) -> dict[str, Any]:
    data = _place(result) | {
        "is_bound": result.mode.is_bound,
        "caveats": result.caveats,
        "warnings": list(result.arm.remarks.warnings),
        "notes": list(result.arm.remarks.notes),
        **interval_data("slo_miss_ratio", result.misses),
        **interval_data("replica_seconds", result.replica_seconds),
        **interval_data("evictions", result.evictions),
    }
    if sweep.price is not None:
        data |= interval_data("cost", result.cost(sweep.price))
    if sweep.equal_cost:
        data["equal_cost"] = (rival := result.rival) and rival.as_data()
    return data


def _overall(sweep: Sweep, mode: str) -> dict[str, Any]:
    mean, cells, outside = sweep.overall(mode)
    return {
        "mode": mode,
        "is_bound": any(result.mode.is_bound for result in sweep.by_mode[mode]),
        "miss_factor": mean,
        "cell_count": cells,
        "cells_outside_frontier": [{"scenario": cell.scenario, "values": cell.values} for cell in outside],
    }
