"""The results of `sweep` and `tune` as tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from capsim.analysis.comparable import slo_title
from capsim.analysis.money import money_digits
from capsim.analysis.rivals import BEST_RIVAL
from capsim.experiment.sweep.results import Sweep, SweptArm
from capsim.report.table import LEAST_MISSES, NONE, UNSURE, Table, factor_range, seeds_met, spread
from capsim.text import one_line

_Column = tuple[str, Callable[[SweptArm], str]]
_RIVAL: tuple[_Column, ...] = (
    ("Saving (%)", lambda result: UNSURE * result.is_unsure + spread(result.saving, "+z.1f", 100)),
    ("Rival's misses (%)", lambda one: spread(one.at_cost.misses, ".2f", 100) if one.at_cost else "outside frontier"),
    ("Miss factor", lambda result: f"{result.at_cost.factor.mean:.2f}×" if result.at_cost else NONE),
    ("Factor's interval", lambda result: factor_range(result.at_cost.factor) if result.at_cost else NONE),
)


def sweep_table(sweep: Sweep) -> Table:
    columns = _columns(sweep)
    rows = [[one_line(cell(result)) for _, cell in columns] for result in sweep.results]
    sentences = [one_line(sentence) for sentence in _sentences(sweep)]
    legend = [sweep.cost_basis] + [_against_the_rival(sweep)] * sweep.equal_cost
    legend += [f"{UNSURE} marks a result with no winner."] * any(result.is_unsure for result in sweep.results)
    headers, labels = [header for header, _ in columns], len(sweep.keys) + 2
    table = Table(_title(sweep), headers, rows, sentences, labels, is_for_a_paper=True, legend=legend)
    details = [_rivals_table(sweep)] if sweep.equal_cost else []
    return table._replace(remarks=sweep.remarks, details=details, caveats=[one_line(one) for one in sweep.caveats])


def parts_that_fit(sweep: Sweep, widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns of each table to print. Each repeats the labels, and the rival's columns start a new one."""
    labels = list(range(len(sweep.keys) + 2))
    if sum(widths) <= room:
        return [list(range(len(widths)))]
    parts: list[list[int]] = []
    for column in range(len(labels), len(widths)):
        opens_group = column == len(labels) or (sweep.equal_cost and column == len(widths) - len(_RIVAL))
        if opens_group or sum(widths[at] for at in (*parts[-1], column)) > room:
            parts.append([*labels])
        parts[-1].append(column)
    # Beside labels that leave no room for even one column, splitting would only multiply the folded lines.
    return parts if all(sum(widths[at] for at in part) <= room for part in parts) else [list(range(len(widths)))]


def short_keys(keys: Sequence[str]) -> list[str]:
    """The last part of each, where that is enough to tell it from the others."""
    lasts = [key.rpartition(".")[2] for key in keys]
    return [one_line(last if lasts.count(last) == 1 else key) for key, last in zip(keys, lasts, strict=True)]


def _against_the_rival(sweep: Sweep) -> str:
    return (
        f"The saving is against the best rival at the mode's misses{sweep.in_worst_window}. The miss factor is the "
        "best rival's misses at the mode's cost, divided by the mode's misses, so above 1 the mode is ahead. "
        f"{LEAST_MISSES}"
    )


def _title(sweep: Sweep) -> str:
    slos = {result.arm.scenario.slo for result in sweep.results}
    return sweep.title + "".join(f", SLO {slo_title(slo)}" for slo in slos if len(slos) == 1 and slo.window)


def _columns(sweep: Sweep) -> list[_Column]:
    columns: list[_Column] = [("Scenario", lambda result: result.cell.scenario)]
    columns += [(short, partial(_value, key)) for key, short in zip(sweep.keys, short_keys(sweep.keys), strict=True)]
    columns.append(("Mode", lambda result: result.label))
    columns.append(("SLO misses (%)", lambda result: spread(result.misses, ".2f", 100)))
    if any(result.worst_window for result in sweep.results):
        columns.append(("Worst window (%)", lambda result: spread(result.worst_window, ".2f", 100)))
        columns.append(("All windows met", lambda result: seeds_met(result.windows_met)))
    digits = money_digits(result.cost_a_month and result.cost_a_month.mean for result in sweep.results)
    columns.append(("Cost a month", lambda result: spread(result.cost_a_month, f",.{digits}f")))
    if any(result.node_seconds for result in sweep.results):
        columns.append(("Node-hours", lambda result: spread(result.node_seconds, ",.2f", 1 / 3600)))
    columns.append(("Replica-seconds", lambda result: spread(result.replica_seconds, ",.0f")))
    columns.append(("Pods started", lambda result: spread(result.pod_starts, ",.1f")))
    if any(result.evictions.mean for result in sweep.results):
        columns.append(("Evictions", lambda result: spread(result.evictions, ",.1f")))
    return [*columns, *(_RIVAL if sweep.equal_cost else ())]


def _value(key: str, result: SweptArm) -> str:
    return result.cell.values[key]


def _rivals_table(sweep: Sweep) -> Table:
    rows = [
        [
            one_line(", ".join([one.cell.scenario, *one.cell.values.values(), one.label])),
            one_line(best.at_misses.description) if best.at_misses else NONE,
            one_line(best.description),
        ]
        for one in sweep.results
        if (best := one.contest and one.contest.best)
    ]
    headers = ["Combination", "Setting behind the saving", "Setting nearest in cost"]
    return Table("The best rivals, simulated", headers, rows, [], prose=(0, 1, 2))


def _sentences(sweep: Sweep) -> Iterator[str]:
    if sweep.equal_cost:
        yield from (_overall(sweep, mode) for mode in sweep.by_mode)
        yield _against_the_rival(sweep)
    elif len(sweep.by_mode) > 1:
        yield "More pods always miss less. --equal-cost gives each mode's saving against the best plain autoscaler."
    if len(sweep.seeds) == 1:
        yield "One seed gives no interval, so any difference may be chance. Add --repeats."
    if any(result.is_unsure for result in sweep.results):
        yield (
            f"{UNSURE} marks a result with no winner: the interval of the saving or of the misses spans zero, "
            "there are too few misses or seeds to tell, or the mode saves only by missing more than any rival."
        )
    yield sweep.cost_basis
    yield from sweep.caveats


def _wins(results: Sequence[SweptArm]) -> str:
    if len(results[0].runs) == 1 or results[0].mode.is_bound:
        return ""
    decided = [contest for result in results if (contest := result.contest) and contest.winner]
    lost = [contest for contest in decided if contest.winner == BEST_RIVAL]
    hindsight = sum(contest.has_hindsight for contest in lost)
    floors = f", {hindsight} of them with minReplicas raised knowing the traffic" if hindsight else ""
    return f" It wins {len(decided) - len(lost)} and the best rival {len(lost)}{floors}."


def _overall(sweep: Sweep, mode: str) -> str:
    results, overall = sweep.by_mode[mode], sweep.overall(mode)

    def extent(cells: int) -> str:
        every = f"{len(results)} combination{'s' * (len(results) > 1)}"
        return f"only {cells} of {every}" if cells < len(results) else every

    saving, factor = "no saving, since no rival misses so little", "No miss factor, since no rival has its cost"
    if overall.saving is not None:
        saving = f"a saving of {overall.saving * 100:+z.1f} %, the mean of {extent(overall.cells_with_saving)}"
    if overall.miss_factor is not None:
        factor = f"Miss factor {overall.miss_factor:.2f}×, the geometric mean of {extent(overall.cells_with_factor)}"
        if overall.outside:
            factor += f". Outside the frontier: {'; '.join(cell.label for cell in overall.outside)}"
    return f"{results[0].label}: {saving}. {factor}.{_wins(results)}"
