"""A verdict as JSON holds it. docs/reports.md lists the keys."""

from pathlib import Path
from typing import Any

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.sentences import sentences
from capsim.analysis.statistics import interval_data, miss_factor
from capsim.analysis.verdict import Comparison, Verdict
from capsim.records.record import Record
from capsim.records.summary import Summary

COMPARED = ("slo_miss_ratio", "replica_seconds", "time_to_capacity_s")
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


def measures(record: Record, price: float | None) -> dict[str, float | None]:
    """The summary, and the numbers that take a price or the best rival. A record of 0.1 has only the CPU-only HPA."""
    summary, rival = record.summary, record.best_rival or record.equal_cost_hpa
    assert summary is not None
    own, theirs = summary.slo_miss_ratio, rival.slo_miss_ratio if rival else None
    return summary.model_dump(exclude={"miss_causes"}) | {
        "cost": None if price is None else summary.cost.money(price),
        "saving": record.best_rival.saving if record.best_rival else None,
        "miss_factor": None if own is None or theirs is None else miss_factor(theirs, own),
    }


def run_data(csv: Path, record: Record, price: float | None) -> dict[str, Any]:
    return (
        record.model_dump(include=_OF_A_RUN)
        | {"csv": str(csv), "json": str(csv.with_suffix(".json"))}
        | measures(record, price)
        | {"miss_causes": record.summary and record.summary.miss_causes}
        | {"services": {name: one.model_dump(exclude={"pods"}) for name, one in record.services.items()}}
        | record.model_dump(mode="json", include={"best_rival", "rivals", "equal_cost_hpa", "frontier"})
    )


def verdict_data(verdict: Verdict) -> dict[str, Any]:
    return {
        "backend": verdict.backend,
        "slo": verdict.slo.model_dump(),
        "price": verdict.price,
        "baseline": verdict.arms[0].name,
        "modes": [_arm(arm, verdict.price) for arm in verdict.arms],
        "comparisons": [_comparison(comparison) for comparison in verdict.comparisons],
        "pairs": [{"mode": pair.arm.name, "against": pair.other.name} | _comparison(pair) for pair in verdict.pairs],
        "best_rival": [{"mode": arm.name} | contest.as_data() for arm, contest in verdict.contests],
        "equal_cost": [{"mode": arm.name} | hpa.as_data() for arm, hpa in verdict.cpu_hpas],
        "outside_frontier": verdict.outside_frontier,
        "caveats": verdict.caveats,
        **verdict.remarks.as_data(),
        "sentences": list(sentences(verdict)),
    }


def _arm(arm: ArmRuns, price: float | None) -> dict[str, Any]:
    return (
        {"mode": arm.name, "is_bound": arm.is_bound, "valid": arm.valid, "seeds": arm.seeds}
        | {f"{name}_ms": value for name, value in arm.percentiles_ms().items()}
        | {name: arm.mean(name) for name in Summary.model_fields if not name.endswith(("_ms", "_causes"))}
        | {"miss_causes": arm.miss_causes, "services": arm.called_means}
        | interval_data("slo_miss_ratio", arm.interval("slo_miss_ratio"))
        | interval_data("replica_seconds", arm.interval("replica_seconds"))
        | {"cost": None if price is None else arm.mean_cost(price)}
        | {"meets_slo_in_every_window": all(arm.windows_met) if arm.windows_met else None}
    )


def _comparison(comparison: Comparison) -> dict[str, Any]:
    changes = zip(COMPARED, (comparison.misses, comparison.replica_seconds, comparison.time_to_capacity), strict=True)
    return {
        "mode": comparison.arm.name,
        **{key: value for name, change in changes for key, value in interval_data(f"{name}_change", change).items()},
        "winner": comparison.winner,
        "why_no_winner": comparison.doubt,
    }
