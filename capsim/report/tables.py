"""The table that every format draws and escapes in its own way, and a verdict as one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.statements import sentences
from capsim.analysis.statistics import LEAST_MISS_RATIO, Interval, signed, span
from capsim.analysis.verdict import Verdict
from capsim.records.record import ORIGIN
from capsim.scenario.remarks import Remarks
from capsim.text import one_line
from capsim.units import format_duration

LEAST_MISSES = f"Under {LEAST_MISS_RATIO * 100:g} % counts as {LEAST_MISS_RATIO * 100:g} %."
_NONE = "-"
_TIME_TO_CAPACITY = {
    "time_to_capacity_s": "Time to capacity (s)",
    "noticing_s": "  noticing",
    "deciding_s": "  deciding",
    "starting_s": "  starting",
}
Line = list[str]


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[Line]
    """A label, then a cell for each mode. A label that begins with spaces belongs to the one above it."""
    sentences: list[str]
    labels: int = 1
    """How many columns name a row. A sweep has several, and a mode in each row."""
    is_for_a_paper: bool = False
    """Then the sentences are the author's to weave in."""
    legend: Sequence[str] = ()
    """What a paper's caption must add to the title, since the sentences are not typeset."""
    remarks: Remarks = Remarks()


def verdict_table(verdict: Verdict) -> Table:
    lines = [*_outcomes(verdict), *_scaling(verdict), *_differences(verdict), *_equal_cost(verdict)]
    return _table(verdict, _title(verdict, "with their latencies pooled"), lines)


def brief_table(verdict: Verdict) -> Table:
    """Misses, cost and the miss factor, each with its interval: what fits one column of a paper."""
    rivals = {arm.name: spread(rival.misses, ".2f", 100) for arm, rival in verdict.equal_cost}
    lines = [
        ["SLO misses (%)", *(spread(arm.interval("slo_miss_ratio"), ".2f", 100) for arm in verdict.arms)],
        ["Replica-seconds", *(spread(arm.interval("replica_seconds"), ",.0f") for arm in verdict.arms)],
        *_cost(verdict),
        _line(verdict, "Plain HPA (%)", rivals | dict.fromkeys(verdict.outside_frontier, "outside frontier")),
        *_factors(verdict),
    ]
    title = _title(verdict, "± half the 95 % interval")
    if rivals:
        title += (
            ". Plain HPA: the misses of the best at each mode's cost, simulated. The factor is those over the mode's"
        )
    legend = [LEAST_MISSES] * any(rival.is_factor_clamped for _, rival in verdict.equal_cost)
    return _table(verdict, title, lines)._replace(is_for_a_paper=True, legend=legend)


def spread(interval: Interval | None, style: str, scale: float = 1) -> str:
    if interval is None:
        return _NONE
    reach = "" if interval.high is None else f" ± {(interval.high - interval.mean) * scale:{style}}"
    return f"{interval.mean * scale:{style}}{reach}"


def factor_range(factor: Interval) -> str:
    return _NONE if factor.low is None else f"{factor.low:.2f} to {factor.high:.2f}"


def _table(verdict: Verdict, title: str, lines: Sequence[Line]) -> Table:
    return Table(
        one_line(title),
        ["", *(one_line(arm.label) for arm in verdict.arms)],
        [line for line in lines if set(line[1:]) != {_NONE}],
        [one_line(sentence) for sentence in sentences(verdict)],
        remarks=verdict.remarks,
    )


def _title(verdict: Verdict, of_the_mean: str) -> str:
    seeds = verdict.arms[0].seeds
    if not verdict.is_paired:
        runs = "seeds not paired"
    else:
        runs = f"seed {seeds[0]}" if len(seeds) == 1 else f"mean of {len(seeds)} seeds {of_the_mean}"
    slo = f"SLO {verdict.slo.label} ≤ {format_duration(verdict.slo.latency)}"
    return f"{verdict.scenario}: {ORIGIN[verdict.backend]}, {runs}, {slo}"


def _outcomes(verdict: Verdict) -> Iterator[Line]:
    if not verdict.is_paired:
        yield ["Runs", *(str(len(arm.seeds)) for arm in verdict.arms)]
    percentiles = [arm.percentiles_ms() for arm in verdict.arms]
    for name in percentiles[0]:
        yield [
            f"{name} (ms)",
            *(_percentile(arm, each[name]) for arm, each in zip(verdict.arms, percentiles, strict=True)),
        ]
    yield _means(verdict, "Requests", "requests", ",.0f")
    yield _means(verdict, "Errors", "error_ratio", ".2%")
    yield _means(verdict, "SLO misses", "slo_miss_ratio", ".2%")
    yield _means(verdict, "Time out of SLO (s)", "time_out_of_slo_s", ",.0f")
    yield _means(verdict, "Replica-seconds", "replica_seconds", ",.0f")
    if any(arm.mean("unscheduled_seconds") for arm in verdict.arms):
        yield _means(verdict, "  Pending with no node", "unscheduled_seconds", ",.0f")
    yield from _cost(verdict)
    yield [cell.removesuffix(".0") for cell in _means(verdict, "Peak replicas", "peak_replicas", ",.1f")]
    if any(arm.mean("evictions") for arm in verdict.arms):
        yield [cell.removesuffix(".0") for cell in _means(verdict, "Evictions", "evictions", ",.1f")]


def _percentile(arm: ArmRuns, milliseconds: float | None) -> str:
    is_timeout = milliseconds is not None and milliseconds >= round(arm.records[0].scenario.workload.timeout * 1000, 3)
    return "timeout" if is_timeout else _cell(milliseconds, ",.1f")


def _cost(verdict: Verdict) -> Iterator[Line]:
    if (price := verdict.price) is not None:
        costs = [arm.mean_cost(price) for arm in verdict.arms]
        style = ",.2f" if min(costs) >= 10 else "#.3g"
        yield [f"Cost at {price:g} a replica-hour", *(format(cost, style) for cost in costs)]


def _scaling(verdict: Verdict) -> Iterator[Line]:
    counts = [(sum(arm.values("jumps_reached")), sum(arm.values("jumps"))) for arm in verdict.arms]
    yield ["Jumps met with capacity", *(f"{reached} of {jumps}" if jumps else _NONE for reached, jumps in counts)]
    for measure, label in _TIME_TO_CAPACITY.items():
        yield _means(verdict, label, measure, ",.1f")
    yield _means(verdict, "Mean pods missing", "accuracy_under", ",.2f")
    yield _means(verdict, "Mean pods spare", "accuracy_over", ",.2f")
    yield _means(verdict, "Time with too few", "timeshare_under", ".1%")
    yield _means(verdict, "Time with too many", "timeshare_over", ".1%")
    yield _means(verdict, "Jitter (pods a minute)", "jitter_per_min", "+z,.2f")


def _differences(verdict: Verdict) -> Iterator[Line]:
    """From the first column."""
    by_arm = {comparison.arm.name: comparison for comparison in verdict.comparisons}
    for label, measure, scale, digits in (
        ("Change in misses (points)", "misses", 100, 2),
        ("Change in replica-seconds", "replica_seconds", 1, 0),
        ("Change in time to capacity (s)", "time_to_capacity", 1, 1),
    ):
        intervals = {name: getattr(comparison, measure) for name, comparison in by_arm.items()}
        yield from _intervals(verdict, label, intervals, scale, digits)


def _equal_cost(verdict: Verdict) -> Iterator[Line]:
    rivals = {arm.name: rival for arm, rival in verdict.equal_cost}
    outside = dict.fromkeys(verdict.outside_frontier, "outside frontier")
    yield _line(verdict, "Plain HPA at equal cost", dict.fromkeys(rivals, "simulated") | outside)
    yield _line(verdict, "  CPU target and floor", {name: str(rival.between[0]) for name, rival in rivals.items()})
    dearer = {name: str(setting) for name, rival in rivals.items() for setting in rival.between[1:]}
    yield _line(verdict, "  interpolated with", dearer)
    yield _line(verdict, "  its SLO misses", {name: f"{rival.misses.mean:.2%}" for name, rival in rivals.items()})
    valid = {arm.name: rival.difference for arm, rival in verdict.equal_cost if arm.valid}
    yield from _intervals(verdict, "Change from that HPA (points)", valid, 100, 2)
    yield from _factors(verdict)


def _factors(verdict: Verdict) -> Iterator[Line]:
    factors = {arm.name: rival.factor for arm, rival in verdict.equal_cost if arm.valid}
    yield _line(verdict, "Miss factor", {name: f"{factor.mean:.2f}×" for name, factor in factors.items()})
    yield _line(verdict, "  95 % interval", {name: factor_range(factor) for name, factor in factors.items()})


def _line(verdict: Verdict, label: str, by_arm: Mapping[str, str]) -> Line:
    return [label, *(by_arm.get(arm.name, _NONE) for arm in verdict.arms)]


def _intervals(
    verdict: Verdict, label: str, by_arm: Mapping[str, Interval | None], scale: float, digits: int
) -> Iterator[Line]:
    intervals = [by_arm.get(arm.name) for arm in verdict.arms]
    yield [label, *(signed(each.mean * scale, digits) if each else _NONE for each in intervals)]
    yield ["  95 % interval", *(span(each, scale, digits) or _NONE for each in intervals)]


def _means(verdict: Verdict, label: str, measure: str, style: str) -> Line:
    return [label, *(_cell(arm.mean(measure), style) for arm in verdict.arms)]


def _cell(value: float | None, style: str) -> str:
    return _NONE if value is None else format(value, style)
