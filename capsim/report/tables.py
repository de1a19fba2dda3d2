"""A verdict as a table, with a column for each mode."""

from collections.abc import Iterator, Mapping, Sequence

from capsim.analysis.answer import meets_slo, more_or_less, rival_noun
from capsim.analysis.cause_sentences import NAMES, explained, main_cause
from capsim.analysis.comparable import ArmRuns, in_worst_window, slo_title
from capsim.analysis.money import money_digits
from capsim.analysis.rivals import AtEqualCost
from capsim.analysis.sentences import cautions, sentences
from capsim.analysis.statistics import Interval, signed, span
from capsim.analysis.verdict import Verdict
from capsim.records.record import ORIGIN
from capsim.report.detail_tables import called_tables, neighbour_tables, pair_tables, rival_tables
from capsim.report.rival_frontiers import rival_frontiers
from capsim.report.table import LEAST_MISSES, NONE, Line, Table, factor_range, seeds_met, spread
from capsim.text import one_line
from capsim.units import format_duration

_OF_THE_BEST = (
    "The saving is against the best rival, simulated, at each mode's misses{}. The rival's misses are at the mode's "
    "cost. The miss factor is the rival's misses divided by the mode's, so above 1 the mode is ahead"
)
_HINDSIGHT = "Where a rival's minReplicas is above the scenario's, it was chosen knowing the traffic."
_OF_THE_CPU_HPA = "CPU-only HPA: the misses of the best with its own behavior at each mode's cost, simulated"
_LEAST_SHARE = 0.005
"""Of the misses. A cause with less would show as 0%."""
_BRIEFLY = {
    NAMES["metric"]: "metric lag",
    NAMES["autoscaler"]: "slow scale-up",
    NAMES["no_node"]: "Pending pods",
    NAMES["startup"]: "pod start-up",
}
_TIME_TO_CAPACITY = {
    "time_to_capacity_s": "Time to capacity (s)",
    "noticing_s": "  noticing",
    "deciding_s": "  deciding",
    "waiting_for_node_s": "  waiting for a node",
    "starting_s": "  starting",
}


def answer_table(verdict: Verdict) -> Table:
    """The few rows under the answer."""
    slo, rival = verdict.slo, f"tuned {rival_noun(verdict.arms)}"
    latencies = (_percentile(arm, arm.percentiles_ms()[slo.label]) for arm in verdict.arms)
    causes = {arm.name: _BRIEFLY.get(cause[0], cause[0]) for arm in verdict.arms if (cause := main_cause(arm))}
    lines = [
        [
            "SLO misses",
            *(_cell(arm.mean("slo_miss_ratio"), ".2%") + " fails" * (not meets_slo(arm)) for arm in verdict.arms),
        ],
        *[_means(verdict, "  in the worst window", "worst_window_miss_ratio", ".2%")] * bool(slo.window),
        _line(verdict, "  mostly due to", {name: one_line(cause) for name, cause in causes.items()}),
        [f"{slo.label} (ms)", *latencies],
        _means(verdict, "Cost a month", "cost_a_month", f",.{_digits(verdict)}f"),
    ]
    legend = []
    if verdict.contests:
        costs = {name: more_or_less(-one.mean) for name, one in _savings(verdict).items() if one}
        misses = {name: f"{one.misses.mean:.2%}" for name, one in _best_at_cost(verdict).items()}
        lines += [_line(verdict, f"  against a {rival}*", costs), _line(verdict, f"Misses of a {rival}*", misses)]
        legend.append("* The best rival, simulated: its cost at the mode's misses, and its misses at the mode's cost.")
        legend += map(one_line, _cheapest_within_slo(verdict))
    else:
        lines.insert(-1, _means(verdict, "Errors", "error_ratio", ".2%"))
        lines.append(_means(verdict, "Replica-seconds", "replica_seconds", ",.0f"))
    table = _table(verdict, _title(verdict, ""), lines)
    return table._replace(sentences=[*legend, *map(one_line, cautions(verdict))])


def _cheapest_within_slo(verdict: Verdict) -> Iterator[str]:
    for found in rival_frontiers(verdict):
        if best := next((one for one in found.settings if one.meets_slo), None):
            whose = f" for {found.arms[0].name}" * (len(found.arms) < len(verdict.arms))
            cost = f"{best.cost_a_month:,.{_digits(verdict)}f}"
            yield f"The cheapest rival tried{whose} that meets the SLO costs {cost}: {best.description}."


def verdict_table(verdict: Verdict) -> Table:
    lines = [*_outcomes(verdict), *_scaling(verdict), *_differences(verdict), *_best_rival(verdict), *_cpu_hpa(verdict)]
    table = _table(verdict, _title(verdict, "with their latencies pooled"), lines)
    details = (called_tables, neighbour_tables, pair_tables, rival_tables)
    return table._replace(details=[detail for tabulate in details for detail in tabulate(verdict)])


def brief_table(verdict: Verdict) -> Table:
    """Misses, cost, the saving and the miss factor, each with its interval: what fits one column of a paper."""
    best, weak = _best_at_cost(verdict), _cpu_hpa_at_cost(verdict)
    worst = [spread(arm.interval("worst_window_miss_ratio"), ".2f", 100) for arm in verdict.arms]
    lines = [
        ["SLO misses (%)", *(spread(arm.interval("slo_miss_ratio"), ".2f", 100) for arm in verdict.arms)],
        ["Worst window (%)", *worst],
        ["Replica-seconds", *(spread(arm.interval("replica_seconds"), ",.0f") for arm in verdict.arms)],
        ["Node-hours", *(spread(arm.interval("node_seconds"), ",.2f", 1 / 3600) for arm in verdict.arms)],
        ["Cost a month", *(spread(arm.interval("cost_a_month"), f",.{_digits(verdict)}f") for arm in verdict.arms)],
        _line(verdict, "Saving (%)", {name: spread(one, "+z.1f", 100) for name, one in _savings(verdict).items()}),
        _line(verdict, "Rival's misses (%)", _spread_misses(best) | _outside(verdict, of_cpu_hpas=False)),
        *_factors(verdict, "Miss factor", best),
        _line(verdict, "CPU-only HPA (%)", _spread_misses(weak) | _outside(verdict, of_cpu_hpas=True)),
        *_factors(verdict, "Factor against it", weak),
    ]
    title = [_title(verdict, "± half the 95 % interval")]
    title += [_OF_THE_BEST.format(in_worst_window(verdict.slo))] * bool(verdict.contests)
    title += [_OF_THE_CPU_HPA] * bool(weak)
    legend = [verdict.cost_basis] + [LEAST_MISSES] * any(one.is_factor_clamped for one in (best | weak).values())
    table = _table(verdict, ". ".join(title), lines)
    has_hindsight = any(contest.has_hindsight for _, contest in verdict.contests)
    has_hindsight |= any(hpa.is_hindsight_floor for _, hpa in verdict.with_cpu_hpa_alone)
    caveats = [_HINDSIGHT] * has_hindsight + [one_line(caveat) for caveat in verdict.caveats]
    return table._replace(is_for_a_paper=True, legend=legend, details=list(pair_tables(verdict)), caveats=caveats)


def _table(verdict: Verdict, title: str, lines: Sequence[Line]) -> Table:
    return Table(
        one_line(title),
        ["", *(one_line(arm.label) for arm in verdict.arms)],
        [line for line in lines if set(line[1:]) != {NONE}],
        [one_line(sentence) for sentence in sentences(verdict)],
        remarks=verdict.remarks,
    )


def _title(verdict: Verdict, of_the_mean: str) -> str:
    seeds = verdict.arms[0].seeds
    if not verdict.is_paired:
        runs = "seeds not paired"
    else:
        runs = f"seed {seeds[0]}" if len(seeds) == 1 else f"mean of {len(seeds)} seeds {of_the_mean}".strip()
    slo = slo_title(verdict.slo) + " from arrival to done" * verdict.is_of_messages
    return f"{verdict.scenario}: {ORIGIN[verdict.backend]}, {runs}, SLO {slo}"


def _outcomes(verdict: Verdict) -> Iterator[Line]:
    if not verdict.is_paired:
        yield ["Runs", *(str(len(arm.seeds)) for arm in verdict.arms)]
    percentiles = [arm.percentiles_ms() for arm in verdict.arms]
    for name in percentiles[0]:
        yield [
            f"{name} (ms)",
            *(_percentile(arm, each[name]) for arm, each in zip(verdict.arms, percentiles, strict=True)),
        ]
    yield _means(verdict, "Messages" if verdict.is_of_messages else "Requests", "requests", ",.0f")
    if any((run.attempts or 0) > run.requests for arm in verdict.arms for run in arm.summaries):
        yield _means(verdict, "  attempts, with retries", "attempts", ",.0f")
    if verdict.is_of_messages:
        yield _means(verdict, "Peak backlog", "peak_backlog", ",.0f")
    yield _means(verdict, "Errors", "error_ratio", ".2%")
    yield _means(verdict, "SLO misses", "slo_miss_ratio", ".2%")
    if window := verdict.slo.window:
        yield _means(verdict, f"  in the worst {format_duration(window)}", "worst_window_miss_ratio", ".2%")
        yield ["SLO met in every window", *(seeds_met(arm.windows_met) for arm in verdict.arms)]
    yield from _causes(verdict)
    yield _means(verdict, "Time out of SLO (s)", "time_out_of_slo_s", ",.0f")
    yield _means(verdict, "Cost a month", "cost_a_month", f",.{_digits(verdict)}f")
    hours = ((seconds := arm.mean("node_seconds")) and seconds / 3600 for arm in verdict.arms)
    yield ["Node-hours", *(_cell(one, ",.2f") for one in hours)]
    yield [cell.removesuffix(".0") for cell in _means(verdict, "Peak nodes", "peak_nodes", ",.1f")]
    yield _means(verdict, "Replica-seconds", "replica_seconds", ",.0f")
    if any(arm.mean("unscheduled_seconds") for arm in verdict.arms):
        yield _means(verdict, "  Pending with no node", "unscheduled_seconds", ",.0f")
    yield _means(verdict, "Called replica-seconds", "called_replica_seconds", ",.0f")
    yield [cell.removesuffix(".0") for cell in _means(verdict, "Peak replicas", "peak_replicas", ",.1f")]
    yield [cell.removesuffix(".0") for cell in _means(verdict, "Pods started", "pod_starts", ",.1f")]
    if any(arm.mean("evictions") for arm in verdict.arms):
        yield [cell.removesuffix(".0") for cell in _means(verdict, "Evictions", "evictions", ",.1f")]
    if any(arm.mean("restarts") for arm in verdict.arms):
        yield [cell.removesuffix(".0") for cell in _means(verdict, "Restarts", "restarts", ",.1f")]


def _causes(verdict: Verdict) -> Iterator[Line]:
    shares = {arm.name: arm.cause_shares for arm in explained(verdict.arms)}
    yield _line(verdict, "Misses by cause", dict.fromkeys(shares, ""))
    for cause, name in NAMES.items():
        if any(own.get(cause, 0) > _LEAST_SHARE for own in shares.values()):
            yield _line(verdict, f"  {name}", {arm: f"{own.get(cause, 0):.0%}" for arm, own in shares.items()})


def _percentile(arm: ArmRuns, milliseconds: float | None) -> str:
    is_timeout = milliseconds is not None and milliseconds >= round(
        arm.records[0].scenario.service.longest_wait * 1000, 3
    )
    return "timeout" if is_timeout else _cell(milliseconds, ",.1f")


def _digits(verdict: Verdict) -> int:
    return money_digits(arm.mean("cost_a_month") for arm in verdict.arms)


def _scaling(verdict: Verdict) -> Iterator[Line]:
    counts = [(sum(arm.values("jumps_reached")), sum(arm.values("jumps"))) for arm in verdict.arms]
    yield ["Jumps met with capacity", *(f"{reached} of {jumps}" if jumps else NONE for reached, jumps in counts)]
    for measure, label in _TIME_TO_CAPACITY.items():
        yield _means(verdict, label, measure, ",.1f")
    yield _means(verdict, "Mean pods missing", "accuracy_under", ",.2f")
    yield _means(verdict, "Mean pods spare", "accuracy_over", ",.2f")
    yield _means(verdict, "Time with too few", "timeshare_under", ".1%")
    yield _means(verdict, "Time with too many", "timeshare_over", ".1%")
    yield _means(verdict, "Jitter (pods a minute)", "jitter_per_min", "+z,.2f")


def _differences(verdict: Verdict) -> Iterator[Line]:
    """From the first column. With more modes, misses and cost are in the table of pairs."""
    by_arm = {comparison.arm.name: comparison for comparison in verdict.comparisons}
    of_one_pair = [
        ("Change in misses (points)", "misses", 100, 2),
        ("Change in cost a month", "cost_a_month", 1, _digits(verdict)),
    ] * (len(verdict.pairs) == 1)
    for label, measure, scale, digits in (*of_one_pair, ("Change in time to capacity (s)", "time_to_capacity", 1, 1)):
        intervals = {name: getattr(comparison, measure) for name, comparison in by_arm.items()}
        yield from _intervals(verdict, label, intervals, scale, digits)


def _best_rival(verdict: Verdict) -> Iterator[Line]:
    same = "worst window" if verdict.slo.window else "misses"
    yield from _intervals(verdict, f"Saving at the same {same} (%)", _savings(verdict), 100, 1)
    at_cost = _best_at_cost(verdict)
    cells = dict.fromkeys(at_cost, "simulated") | _outside(verdict, of_cpu_hpas=False)
    yield _line(verdict, "Best rival at equal cost", cells)
    yield from _misses_at_cost(verdict, "Change from it (points)", at_cost)
    yield from _factors(verdict, "Miss factor", at_cost)


def _cpu_hpa(verdict: Verdict) -> Iterator[Line]:
    """Of runs that were saved with no best rival."""
    hpas, at_cost = {arm.name: hpa for arm, hpa in verdict.with_cpu_hpa_alone}, _cpu_hpa_at_cost(verdict)
    cells = dict.fromkeys(hpas, "simulated") | _outside(verdict, of_cpu_hpas=True)
    yield _line(verdict, "CPU-only HPA at equal cost", cells)
    yield _line(verdict, "  CPU target and floor", {name: str(hpa.between[0]) for name, hpa in hpas.items()})
    dearer = {name: str(setting) for name, hpa in hpas.items() for setting in hpa.between[1:]}
    yield _line(verdict, "  interpolated with", dearer)
    yield from _misses_at_cost(verdict, "Change from that HPA (points)", at_cost)
    yield from _factors(verdict, "Miss factor against that HPA", at_cost)


def _savings(verdict: Verdict) -> dict[str, Interval | None]:
    """Only those at the same misses."""
    return {arm.name: one.best.saving for arm, one in verdict.contests if arm.valid and not one.saves_by_failing}


def _best_at_cost(verdict: Verdict) -> dict[str, AtEqualCost]:
    return {arm.name: contest.best.at_cost for arm, contest in verdict.contests if contest.best.at_cost}


def _cpu_hpa_at_cost(verdict: Verdict) -> dict[str, AtEqualCost]:
    return {arm.name: hpa.at_cost for arm, hpa in verdict.with_cpu_hpa_alone}


def _outside(verdict: Verdict, *, of_cpu_hpas: bool) -> dict[str, str]:
    names = [arm.name for arm in verdict.arms if arm.has_saved_rival != of_cpu_hpas]
    return {name: "outside frontier" for name in names if name in verdict.outside_frontier}


def _spread_misses(at_cost: Mapping[str, AtEqualCost]) -> dict[str, str]:
    return {name: spread(one.misses, ".2f", 100) for name, one in at_cost.items()}


def _misses_at_cost(verdict: Verdict, change: str, at_cost: Mapping[str, AtEqualCost]) -> Iterator[Line]:
    yield _line(verdict, "  its SLO misses", {name: f"{one.misses.mean:.2%}" for name, one in at_cost.items()})
    valid = {arm.name: at_cost[arm.name].difference for arm in verdict.arms if arm.valid and arm.name in at_cost}
    yield from _intervals(verdict, change, valid, 100, 2)


def _factors(verdict: Verdict, label: str, at_cost: Mapping[str, AtEqualCost]) -> Iterator[Line]:
    factors = {arm.name: at_cost[arm.name].factor for arm in verdict.arms if arm.valid and arm.name in at_cost}
    yield _line(verdict, label, {name: f"{factor.mean:.2f}×" for name, factor in factors.items()})
    yield _line(verdict, "  95 % interval", {name: factor_range(factor) for name, factor in factors.items()})


def _line(verdict: Verdict, label: str, by_arm: Mapping[str, str]) -> Line:
    return [label, *(by_arm.get(arm.name, NONE) for arm in verdict.arms)]


def _intervals(
    verdict: Verdict, label: str, by_arm: Mapping[str, Interval | None], scale: float, digits: int
) -> Iterator[Line]:
    intervals = [by_arm.get(arm.name) for arm in verdict.arms]
    yield [label, *(signed(each.mean * scale, digits) if each else NONE for each in intervals)]
    yield ["  95 % interval", *(span(each, scale, digits) or NONE for each in intervals)]


def _means(verdict: Verdict, label: str, measure: str, style: str) -> Line:
    return [label, *(_cell(arm.mean(measure), style) for arm in verdict.arms)]


def _cell(value: float | None, style: str) -> str:
    return NONE if value is None else format(value, style)
