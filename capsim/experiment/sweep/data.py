"""A sweep for other programs: a tidy CSV, and one JSON object. docs/sweep.md lists the names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capsim.analysis.statistics import interval_data
from capsim.experiment.sweep.results import CellResult, SeedResult, Sweep
from capsim.records.files import write_table

_HPA_COLUMNS = ("target", "min_replicas", "replica_seconds", "slo_miss_ratio")


def write_csv(sweep: Sweep, path: Path) -> None:
    rows = list(csv_rows(sweep))
    write_table(path, [rows[0], *(row.values() for row in rows)])


def as_json(sweep: Sweep) -> dict[str, Any]:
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


def _place(result: CellResult) -> dict[str, Any]:
    return {"scenario": result.cell.scenario, "values": result.cell.values, "mode": result.mode.name}


def _outcome(sweep: Sweep, result: CellResult, run: SeedResult) -> dict[str, Any]:
    labels = {"seed": run.seed, "backend": "sim", "is_bound": result.mode.is_bound}
    cost = {} if sweep.price is None else {"cost": run.summary.cost.money(sweep.price)}
    return labels | run.summary.model_dump() | cost


def _rival_on_a_seed(sweep: Sweep, run: SeedResult) -> dict[str, Any]:
    return {"equal_cost_hpa": run.hpa and run.hpa.model_dump()} if sweep.equal_cost else {}


def _means(sweep: Sweep, result: CellResult) -> dict[str, Any]:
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
