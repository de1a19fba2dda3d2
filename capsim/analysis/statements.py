"""A verdict as JSON holds it. docs/reference/output.md lists the keys."""

from pathlib import Path
from typing import Any

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.money import basis, prices_in_force
from capsim.analysis.sentences import sentences
from capsim.analysis.statistics import interval_data, miss_factor
from capsim.analysis.verdict import Comparison, Verdict
from capsim.records.record import Record
from capsim.records.summary import Summary

COMPARED = ("slo_miss_ratio", "cost_a_month", "replica_seconds", "time_to_capacity_s")
_OF_A_RUN = {
    "mode",
    "policy",
    "is_bound",
    "backend",
    "seed",
    "valid",
    "problems",
    "notes",
    "warnings",
    "caveats",
    "command",
}


def measures(record: Record) -> dict[str, float | None]:
    """The summary, and what follows from it and the best rival. A record of 0.1 has only the CPU-only HPA."""
    summary, rival = record.summary, record.best_rival or record.equal_cost_hpa
    assert summary is not None
    own, theirs = summary.slo_miss_ratio, rival.slo_miss_ratio if rival else None
    return summary.model_dump(exclude={"miss_causes"}) | {
        "cost_a_month": summary.cost_a_month,
        "saving": record.best_rival.saving if record.best_rival else None,
        "miss_factor": None if own is None or theirs is None else miss_factor(theirs, own),
    }


def services_data(record: Record) -> dict[str, dict[str, Any]]:
    return {
        name: {"is_neighbour": record.is_neighbour(name)} | one.model_dump(exclude={"pods"})
        for name, one in record.services.items()
    }


def run_data(csv: Path, record: Record) -> dict[str, Any]:
    return (
        record.model_dump(include=_OF_A_RUN)
        | {"csv": str(csv), "json": str(csv.with_suffix(".json"))}
        | measures(record)
        | {"miss_causes": record.summary and record.summary.miss_causes}
        | {"services": services_data(record)}
        | record.model_dump(mode="json", include={"best_rival", "rivals", "equal_cost_hpa", "frontier"})
    )


def verdict_data(verdict: Verdict) -> dict[str, Any]:
    return {
        "backend": verdict.backend,
        "slo": verdict.slo.model_dump(),
        "price": prices_in_force(verdict.arms[0].scenario).get("replica"),
        "baseline": verdict.arms[0].name,
        "modes": [_arm(arm) for arm in verdict.arms],
        "comparisons": [_comparison(comparison) for comparison in verdict.comparisons],
        "pairs": [{"mode": pair.arm.name, "against": pair.other.name} | _comparison(pair) for pair in verdict.pairs],
        "best_rival": [{"mode": arm.name} | contest.as_data() for arm, contest in verdict.contests],
        "equal_cost": [{"mode": arm.name} | hpa.as_data() for arm, hpa in verdict.cpu_hpas],
        "outside_frontier": verdict.outside_frontier,
        "caveats": verdict.caveats,
        **verdict.remarks.as_data(),
        "sentences": list(sentences(verdict)),
    }


def _arm(arm: ArmRuns) -> dict[str, Any]:
    services = {name: {"is_neighbour": name in arm.neighbours} | means for name, means in arm.service_means.items()}
    return (
        {"mode": arm.name, "is_bound": arm.is_bound, "valid": arm.valid, "seeds": arm.seeds}
        | {f"{name}_ms": value for name, value in arm.percentiles_ms().items()}
        | {name: arm.mean(name) for name in Summary.model_fields if not name.endswith(("_ms", "_causes"))}
        | {"miss_causes": arm.miss_causes, "services": services}
        | interval_data("slo_miss_ratio", arm.interval("slo_miss_ratio"))
        | interval_data("replica_seconds", arm.interval("replica_seconds"))
        | interval_data("cost_a_month", arm.interval("cost_a_month"))
        | {"cost_basis": basis(arm.scenario)}
        | {"meets_slo_in_every_window": all(arm.windows_met) if arm.windows_met else None}
    )


def _comparison(comparison: Comparison) -> dict[str, Any]:
    measured = (comparison.misses, comparison.cost_a_month, comparison.replica_seconds, comparison.time_to_capacity)
    changes = zip(COMPARED, measured, strict=True)
    return {
        "mode": comparison.arm.name,
        **{key: value for name, change in changes for key, value in interval_data(f"{name}_change", change).items()},
        "winner": comparison.winner,
        "why_no_winner": comparison.doubt,
    }
