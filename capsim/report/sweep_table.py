"""A sweep for people: a line for each cell and mode, then what must be said about them."""

from collections.abc import Iterator, Sequence

from capsim.experiment.sweep.results import CellResult, Sweep
from capsim.report.tables import LEAST_MISSES, Table, factor_range, spread
from capsim.text import one_line

_NONE = "-"
_UNSURE = "~"
_RIVAL = ("Nearest HPA", "HPA misses (%)", "Miss factor", "Its interval")


def sweep_table(sweep: Sweep) -> Table:
    headers = ["Scenario", *short_keys(sweep.keys), "Mode", "SLO misses (%)", "Replica-seconds"]
    if has_evictions := any(result.evictions.mean for result in sweep.results):
        headers.append("Evictions")
    if sweep.price is not None:
        headers.append("Cost")
    if sweep.equal_cost:
        headers += _RIVAL
    rows = [[one_line(text) for text in _row(sweep, result, has_evictions)] for result in sweep.results]
    sentences = [one_line(sentence) for sentence in _sentences(sweep)]
    legend = [f"The factor is the plain HPA's misses at equal cost over the mode's. {LEAST_MISSES}"] * sweep.equal_cost
    legend += [f"{_UNSURE} marks a cell with no winner."] * any(result.is_unsure for result in sweep.results)
    table = Table(sweep.title, headers, rows, sentences, len(sweep.keys) + 2, is_for_a_paper=True, legend=legend)
    return table._replace(remarks=sweep.remarks)


def parts_that_fit(sweep: Sweep, widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns of each table to print. Each repeats the labels, and the plain HPA's columns start a new one."""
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


def _row(sweep: Sweep, result: CellResult, has_evictions: bool) -> Iterator[str]:
    yield from (result.cell.scenario, *result.cell.values.values(), result.label)
    yield spread(result.misses, ".2f", 100)
    yield spread(result.replica_seconds, ",.0f")
    if has_evictions:
        yield spread(result.evictions, ",.1f")
    if sweep.price is not None:
        cost = result.cost(sweep.price)
        yield spread(cost, ",.2f" if cost.mean >= 10 else ".4f")
    if rival := result.rival:
        yield str(rival.nearest)
        yield spread(rival.misses, ".2f", 100)
        yield f"{_UNSURE * result.is_unsure}{rival.miss_factor:.2f}×"
        yield factor_range(rival.factor)
    elif sweep.equal_cost:
        yield from ("outside frontier", _NONE, _NONE, _NONE)


def _sentences(sweep: Sweep) -> Iterator[str]:
    if sweep.equal_cost:
        yield from (_overall(sweep, mode) for mode in sweep.by_mode)
        yield (
            "The HPA's misses are the best at the mode's cost, interpolated between the nearest HPA and another. The "
            "miss factor is those over the mode's, so above 1 the mode is ahead. " + LEAST_MISSES
        )
    elif len(sweep.by_mode) > 1:
        yield "More pods always miss less. --equal-cost compares each mode with the best plain HPA at the same cost."
    if len(sweep.seeds) == 1:
        yield "One seed gives no interval, so any difference may be chance. Add --repeats."
    elif any(result.is_unsure for result in sweep.results):
        yield (
            f"{_UNSURE} marks a cell with no winner: the interval of the paired difference spans zero, "
            "or there are too few misses or seeds to tell."
        )
    yield from sweep.caveats


def _wins(results: Sequence[CellResult]) -> str:
    if len(results[0].runs) == 1 or results[0].mode.is_bound:
        return ""
    decided = [rival for result in results if (rival := result.rival) and rival.winner]
    lost = [rival for rival in decided if rival.difference.mean > 0]
    hindsight = sum(rival.is_hindsight_floor for rival in lost)
    floors = f", {hindsight} of them with a floor fixed in hindsight" if hindsight else ""
    return f" It wins {len(decided) - len(lost)} and the plain HPA {len(lost)}{floors}."


def _overall(sweep: Sweep, mode: str) -> str:
    label, (mean, cells, outside) = sweep.by_mode[mode][0].label, sweep.overall(mode)
    if mean is None:
        return f"{label}: no factor, since no plain HPA has its cost in any cell."
    extent = f"only {cells} of {cells + len(outside)} cells" if outside else f"{cells} cell{'s' * (cells > 1)}"
    left_out = f" Outside the frontier: {'; '.join(cell.label for cell in outside)}." if outside else ""
    return f"{label}: {mean:.2f}×, the geometric mean of {extent}.{_wins(sweep.by_mode[mode])}{left_out}"
