"""The results of `sweep` and `tune` as tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from capsim.experiment.search import Measurement
from capsim.experiment.sweep.results import Sweep, SweptArm
from capsim.experiment.tuning.findings import autoscaler_noun, length_text, misses_text, slo_text
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.tuner import HeldOut, TunedArm, Tuning, closest, standing
from capsim.records.cost import Cost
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


def _row(sweep: Sweep, result: SweptArm, has_evictions: bool) -> Iterator[str]:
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


def _wins(results: Sequence[SweptArm]) -> str:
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


def tuning_title(tuning: Tuning) -> str:
    seeds = tuning.request.seeds
    return (
        f"{tuning.request.scenario.name}, simulated, for {slo_text(tuning)}. "
        f"Searched on {_seeds_text(seeds.search)}, and chosen on {_seeds_text(seeds.choice)}."
    )


def tuning_tables(tuning: Tuning) -> Iterator[Table]:
    """The held-out results on each stretch, and then, with no title, the settings that were changed."""
    (searched, later, _), checks = tuning.request.stretches, list(_labelled_checks(tuning))
    title = f"On fresh {_seeds_text(tuning.request.seeds.report)}, over the {length_text(searched.curve)} searched"
    yield _results_table(title, tuning, searched, [(label, check.searched) for label, check in checks])
    if later:
        title = f"On the same seeds, over the {length_text(later.curve)} that follow and were held out"
        yield _results_table(title, tuning, later, [(label, check.later) for label, check in checks if check.later])
    arm = tuning.choice or closest(tuning.arms)
    if changes := arm.space.changes(arm.best):
        rows = [[key, _value_text(key, arm.space.given[key]), _value_text(key, new)] for key, new in changes.items()]
        yield Table("", [f"Setting of {arm.mode.name}", "as it is", "chosen" if tuning.choice else "closest"], rows, [])


def _results_table(title: str, tuning: Tuning, stretch: Stretch, results: Sequence[tuple[str, Measurement]]) -> Table:
    columns = {
        "Settings": [label for label, _ in results],
        "Replica-seconds": [f"{one.cost:,.0f}" for _, one in results],
    }
    if (price := tuning.request.price) is None:  # 80 columns have room for only one of the two
        columns["Mean pods"] = [f"{one.cost / stretch.curve.duration:.2f}" for _, one in results]
    else:
        costs = [Cost(one.cost).money(price) for _, one in results]
        columns["Cost"] = [format(cost, ",.2f" if min(costs) >= 10 else "#.3g") for cost in costs]
        title += f", at {price:g} a replica-hour"
    columns["SLO misses"] = [misses_text(one) for _, one in results]
    columns["SLO"] = [standing(one, tuning.allowed) for _, one in results]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(f"{title} (simulated; 95 % intervals):", list(columns), rows, [])


def _labelled_checks(tuning: Tuning) -> Iterator[tuple[str, HeldOut]]:
    yield "as it is", tuning.as_it_is
    for arm, check in tuning.checks.items():
        yield _label(tuning, arm), check
        if alone := tuning.alone.get(arm):
            yield f"{arm.mode.name}'s {autoscaler_noun(arm)} alone", alone


def _label(tuning: Tuning, arm: TunedArm) -> str:
    if arm.mode.is_bound:
        return f"{arm.mode.name}, a bound"
    return f"{arm.mode.name}, {'chosen' if arm is tuning.choice else 'tuned' if arm.passed else 'closest'}"


def _seeds_text(seeds: range) -> str:
    return f"seed {seeds.start}" if len(seeds) == 1 else f"seeds {seeds.start} to {seeds[-1]}"


def _value_text(key: str, value: Any) -> str:
    if not (key.startswith("hpa.behavior.") and key.endswith(".policies")):
        return "default" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
    return " or ".join(map(_rate_text, value or ())) or "default"


def _rate_text(rate: dict[str, Any]) -> str:
    unit = "%" if rate["type"] == "Percent" else "pod" if rate["value"] == 1 else "pods"
    return f"{rate['value']} {unit} in {rate['periodSeconds']} s"
