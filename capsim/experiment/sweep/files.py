"""A sweep's results as its CSV and its JSON hold them. docs/reference/output.md lists the keys."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from capsim.analysis.money import basis
from capsim.analysis.statistics import interval_data
from capsim.experiment.sweep.results import Sweep, SweptArm, SweptRun
from capsim.records.files import write_table
from capsim.records.record import Family
from capsim.records.summary import flat_causes

_HPA_COLUMNS = ("target", "min_replicas", "replica_seconds", "slo_miss_ratio", "cost", "node_seconds")
_FAMILY_COLUMNS = ("description", "slo_miss_ratio", "saving")
_BEST_COLUMNS = ("family", "description", "replica_seconds", "slo_miss_ratio", "saving", "cost", "node_seconds")


def write_csv(sweep: Sweep, path: Path) -> None:
    rows = list(csv_rows(sweep))
    write_table(path, [rows[0], *(row.values() for row in rows)])


def sweep_data(sweep: Sweep) -> dict[str, Any]:
    runs = [
        _place(result) | _outcome(result, run) | {"caveats": run.caveats} | _rivals_on_a_seed(sweep, run)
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
            row |= _outcome(result, run)
            row |= flat_causes(row.pop("miss_causes"))
            if sweep.equal_cost:
                row |= _rival_columns(run)
            yield row | {"caveats": " ".join(run.caveats)} | remarks


def _place(result: SweptArm) -> dict[str, Any]:
    return {"scenario": result.cell.scenario, "values": result.cell.values, "mode": result.mode.name}


def _outcome(result: SweptArm, run: SweptRun) -> dict[str, Any]:
    labels = {"seed": run.seed, "backend": "sim", "is_bound": result.mode.is_bound}
    cost = {"cost_a_month": run.summary.cost_a_month, "cost_basis": basis(result.arm.scenario)}
    return labels | run.summary.model_dump() | cost


def _rivals_on_a_seed(sweep: Sweep, run: SweptRun) -> dict[str, Any]:
    if not sweep.equal_cost:
        return {}
    return {
        "best_rival": run.best_rival and run.best_rival.model_dump(mode="json"),
        "rivals": {family: rival.model_dump(mode="json") for family, rival in run.rivals.items()},
        "equal_cost_hpa": run.equal_cost_hpa and run.equal_cost_hpa.model_dump(),
    }


def _rival_columns(run: SweptRun) -> dict[str, Any]:
    groups = [
        ("equal_cost_hpa", run.equal_cost_hpa, _HPA_COLUMNS),
        ("best_rival", run.best_rival, _BEST_COLUMNS),
        *((f"rivals_{family}", run.rivals.get(family), _FAMILY_COLUMNS) for family in get_args(Family)),
    ]
    return {f"{prefix}_{name}": getattr(rival, name, None) for prefix, rival, names in groups for name in names}


def _means(sweep: Sweep, result: SweptArm) -> dict[str, Any]:
    data = _place(result) | {
        "is_bound": result.mode.is_bound,
        "caveats": result.caveats,
        "warnings": list(result.arm.remarks.warnings),
        "notes": list(result.arm.remarks.notes),
        **interval_data("slo_miss_ratio", result.misses),
        **interval_data("replica_seconds", result.replica_seconds),
        **interval_data("node_seconds", result.node_seconds),
        **interval_data("cost", result.cost),
        **interval_data("cost_a_month", result.cost_a_month),
        "cost_basis": basis(result.arm.scenario),
        **interval_data("evictions", result.evictions),
        **interval_data("pod_starts", result.pod_starts),
        **interval_data("worst_window_miss_ratio", result.worst_window),
        "meets_slo_in_every_window": all(result.windows_met) if result.windows_met else None,
    }
    if sweep.equal_cost:
        data["best_rival"] = result.contest and result.contest.as_data()
        data["equal_cost"] = result.cpu_hpa and result.cpu_hpa.as_data()
    return data


def _overall(sweep: Sweep, mode: str) -> dict[str, Any]:
    overall = sweep.overall(mode)
    return {
        "mode": mode,
        "is_bound": any(result.mode.is_bound for result in sweep.by_mode[mode]),
        "saving": overall.saving,
        "saving_cell_count": overall.cells_with_saving,
        "miss_factor": overall.miss_factor,
        "cell_count": overall.cells_with_factor,
        "cells_outside_frontier": [{"scenario": one.scenario, "values": one.values} for one in overall.outside],
    }
