"""A verdict written out, as JSON and in sentences. Misses and cost come together, since either alone misleads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.statistics import LEAST_MISS_RATIO, Interval, interval_data, miss_factor, signed, span
from capsim.analysis.verdict import PLAIN_HPA, Comparison, Doubt, Rival, Verdict
from capsim.records.record import FrontierPlace, Record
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
_OUTSIDE: dict[FrontierPlace, str] = {
    "below": "it costs less than any plain HPA",
    "above": "it costs more than any plain HPA",
}
_STRICTEST_WITH_ROOM = 99
"""This percentile allows ten times the misses that count as few."""


def measures(record: Record, price: float | None) -> dict[str, float | None]:
    """The summary, and the two numbers that take a price and the plain HPA at equal cost."""
    summary, hpa = record.summary, record.equal_cost_hpa
    assert summary is not None
    misses = summary.slo_miss_ratio
    return summary.model_dump() | {
        "cost": None if price is None else summary.cost.money(price),
        "miss_factor": miss_factor(hpa.slo_miss_ratio, misses) if hpa and misses is not None else None,
    }


def run_data(csv: Path, record: Record, price: float | None) -> dict[str, Any]:
    return (
        record.model_dump(include=_OF_A_RUN)
        | {"csv": str(csv), "json": str(csv.with_suffix(".json"))}
        | measures(record, price)
        | record.model_dump(mode="json", include={"equal_cost_hpa", "frontier"})
    )


def verdict_data(verdict: Verdict) -> dict[str, Any]:
    return {
        "backend": verdict.backend,
        "slo": verdict.slo.model_dump(),
        "price": verdict.price,
        "baseline": verdict.arms[0].name,
        "modes": [_arm(arm, verdict.price) for arm in verdict.arms],
        "comparisons": [_comparison(comparison) for comparison in verdict.comparisons],
        "equal_cost": [{"mode": arm.name} | rival.as_data() for arm, rival in verdict.equal_cost],
        "outside_frontier": verdict.outside_frontier,
        "caveats": verdict.caveats,
        **verdict.remarks.as_data(),
        "sentences": list(sentences(verdict)),
    }


def _arm(arm: ArmRuns, price: float | None) -> dict[str, Any]:
    return (
        {"mode": arm.name, "is_bound": arm.is_bound, "valid": arm.valid, "seeds": arm.seeds}
        | {f"{name}_ms": value for name, value in arm.percentiles_ms().items()}
        | {name: arm.mean(name) for name in Summary.model_fields if not name.endswith("_ms")}
        | interval_data("slo_miss_ratio", arm.interval("slo_miss_ratio"))
        | interval_data("replica_seconds", arm.interval("replica_seconds"))
        | {"cost": None if price is None else arm.mean_cost(price)}
    )


def _comparison(comparison: Comparison) -> dict[str, Any]:
    changes = zip(COMPARED, (comparison.misses, comparison.replica_seconds, comparison.time_to_capacity), strict=True)
    return {
        "mode": comparison.arm.name,
        **{key: value for name, change in changes for key, value in interval_data(f"{name}_change", change).items()},
        "winner": comparison.winner,
        "why_no_winner": comparison.doubt,
    }


def sentences(verdict: Verdict) -> Iterator[str]:
    baseline = verdict.arms[0]
    for comparison in verdict.comparisons:
        yield _against_baseline(comparison, baseline)
    for arm, rival in verdict.equal_cost:
        yield _at_equal_cost(arm, rival, verdict)
    for arm in verdict.arms:
        if place := verdict.outside_frontier.get(arm.name):
            yield f"{arm.label} is outside the frontier, and has no rival at equal cost: {_OUTSIDE[place]}."
    if any(comparison.doubt is Doubt.COSTS_MORE for comparison in verdict.comparisons) and not (
        verdict.equal_cost or verdict.outside_frontier
    ):
        yield "More pods always look better. --equal-cost compares each mode with the best plain HPA at the same cost."
    doubts = [comparison.doubt for comparison in verdict.comparisons] + [rival.doubt for _, rival in verdict.equal_cost]
    if set(doubts) == {Doubt.FEW_MISSES} and verdict.slo.percentile <= _STRICTEST_WITH_ROOM:
        yield (
            f"Every mode meets the SLO with room to spare: {100 - verdict.slo.percentile:g} % of requests may miss it. "
            "For the cheapest settings that still do, run capsim tune."
        )
    if Doubt.ONE_RUN in doubts:
        yield "For intervals and a winner, run it with --repeats 5."
    if lacking := [arm.name for arm in verdict.arms if arm.values("time_out_of_slo_s") and not arm.values("jumps")]:
        yield f"No number of pods meets the SLO at the peak, so demand is unknown for {', '.join(lacking)}."
    yield from verdict.caveats


def _against_baseline(comparison: Comparison, baseline: ArmRuns) -> str:
    arm, misses, cost = comparison.arm, comparison.misses, comparison.replica_seconds
    if misses is None or cost is None:
        return f"No winner between {arm.label} and {baseline.label}: {comparison.doubt}."
    is_same = all(arm.values(measure) == baseline.values(measure) for measure in ("slo_misses", "replica_seconds"))
    if is_same and comparison.doubt not in (Doubt.OTHER_WORK, Doubt.OTHER_PODS):
        return f"{arm.label} changes nothing on this load: it has exactly the misses and the cost of {baseline.label}."
    share = 100 / (baseline.mean("replica_seconds") or 1)
    facts = (
        f"Against {baseline.label}, {arm.label} has {_amount(misses, 100, 2, 'points of SLO misses')} "
        f"and {_amount(cost, share, 1, '% replica-seconds')}."
    )
    if comparison.winner:
        return f"{facts} {comparison.winner} wins: fewer misses at no more cost."
    if comparison.doubt in (Doubt.FEW_MISSES, Doubt.SPANS_ZERO) and (cost.is_below_zero or cost.is_above_zero):
        return f"{facts} No winner: {comparison.doubt}, though {(arm if cost.mean < 0 else baseline).name} costs less."
    if comparison.doubt in (Doubt.COSTS_MORE, Doubt.MAY_COST_MORE):
        price = "costs more" if comparison.doubt is Doubt.COSTS_MORE else "may cost more"
        return f"{facts} No winner: {(arm if misses.mean < 0 else baseline).name} misses less, but {price}."
    return f"{facts} No winner: {comparison.doubt}."


def _at_equal_cost(arm: ArmRuns, rival: Rival, verdict: Verdict) -> str:
    factor = rival.miss_factor
    if not arm.valid:
        return f"No winner between {arm.label} and the plain HPA at equal cost: {rival.doubt}."
    clamp = f" if under {LEAST_MISS_RATIO * 100:g} % counts as {LEAST_MISS_RATIO * 100:g} %" * rival.is_factor_clamped
    ratio = f"{max(factor, 1 / factor):.2f}× {'fewer' if factor > 1 else 'more'} misses"
    simulated = "" if verdict.backend == "sim" else ", simulated on the fitted scenario,"
    settings = " and ".join(f"CPU {one.target} %, minReplicas {one.min_replicas}" for one in rival.between)
    settings = f"interpolated between {settings}" if len(rival.between) > 1 else settings
    plain = f"the best plain HPA ({settings}){simulated}"
    opening = f"At the cost of {arm.label}, {plain} misses {rival.misses.mean * 100:.2f} %."
    if rival.doubt is Doubt.FEW_MISSES:
        return f"{opening} No winner: {rival.doubt}."
    words = [
        opening,
        f"{arm.name} has {'as many misses' if round(factor, 2) == 1 else ratio}{clamp}, "
        f"a difference of {_amount(rival.difference, 100, 2, 'points')}.",
    ]
    if rival.winner == PLAIN_HPA:
        words.append(f"{'The plain' if arm.records[0].policy else 'That'} HPA wins at equal cost.")
    elif rival.winner:
        words.append(f"{arm.name} wins at equal cost.")
    else:
        ahead = "The plain HPA did better here, but no winner is named" if round(factor, 2) < 1 else "No winner"
        words.append(f"{ahead}: {rival.doubt}.")
    if rival.is_hindsight_floor and rival.difference.mean > 0:
        words.append("The HPA has a floor fixed in hindsight: its minReplicas was raised knowing this traffic.")
    return " ".join(words)


def _amount(interval: Interval, scale: float, digits: int, unit: str) -> str:
    reach = span(interval, scale, digits)
    return f"{signed(interval.mean * scale, digits)} {unit}" + (f" (95 %: {reach})" if reach else "")
