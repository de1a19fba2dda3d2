"""The results of `tune` as tables."""

from collections.abc import Iterator, Sequence

from capsim.experiment.axes import HEADROOM
from capsim.experiment.rivals import value_text
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.answer import advised
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import BUSIER, CHECKED, FASTER, SLOWER
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.ranking import closest
from capsim.experiment.tuning.results import HeldOut, Standing, Tuning, standing
from capsim.experiment.tuning.wording import autoscaler_noun, duration_text, misses_text, month_text, slo_text
from capsim.report.table import Table
from capsim.text import one_line
from capsim.units import format_cpu


def tuning_title(tuning: Tuning) -> str:
    seeds = tuning.request.seeds
    return (
        f"{tuning.request.scenario.name}, {_source([tuning.as_it_is.held_out.searched])}, for {slo_text(tuning.slo)}. "
        f"Searched on {_seeds_text(seeds.search)}, and chosen on {_seeds_text(seeds.choice)}."
    )


def answer_table(tuning: Tuning) -> Table:
    """The settings that change, and what comes of that."""
    arm, stretches = tuning.choice or closest(tuning.reports), tuning.request.stretches
    reports = tuning.as_it_is, tuning.reports[arm]
    checks = tuning.as_it_is.held_out, advised(tuning, arm)
    costs = [one.searched.cost for one in checks]
    section = f"{arm.scenario.autoscaler_section}."
    rows = list(_changed(tuning, arm))
    if _began_elsewhere(tuning, arm):
        own = tuning.request.scenario.autoscaler
        bounds = {arm.space.floor_key: own.min_replicas, arm.space.ceiling_key: own.max_replicas}
        rows = [[key, str(bounds.get(key, "")), new] for key, _, new in rows]
    if _is_named(tuning, arm):
        rows.insert(0, ["settings of the arm", "", one_line(arm.mode.name)])
    rows = [[key.removeprefix(section), *values] for key, *values in rows]
    rows.append(["Cost a month", *(month_text(cost, stretches.searched.curve.duration, costs) for cost in costs)])
    rows.append([_misses_label(tuning), *(_on_held_out(tuning, one.searched) for one in checks)])
    if later := [_on_held_out(tuning, one.later) for one in checks if one.later]:
        rows.append(["  on held-out traffic", *later])
    fails_if_faster = standing(reports[1].days[FASTER], tuning.allowed) is Standing.FAILS
    for day in (BUSIER, SLOWER, *[FASTER] * fails_if_faster) if checks[1] is reports[1].held_out else ():
        label = f"  at {day.label}" if day is BUSIER else f"  with pods {day.label}"
        label += " (screening model)" * (reports[1].days[day].is_screened and not checks[1].searched.is_screened)
        rows.append([label, *(_on_day(tuning, one.days[day]) for one in reports)])
    title = f"{tuning.request.scenario.name}: {_source([reports[1].held_out.searched])}, for {slo_text(tuning.slo)}"
    return Table(title, ["", "today", "chosen" if tuning.choice else "closest"], rows, [])


def tuning_tables(tuning: Tuning) -> Iterator[Table]:
    """The results on each stretch and on other days, and then, with no title, the settings that were changed."""
    (searched, later, _), checks = tuning.request.stretches, list(_labelled_checks(tuning))
    seeds, length = _seeds_text(tuning.request.seeds.report), duration_text(searched.curve.duration)
    title = f"On fresh {seeds}, over the {length} searched"
    yield _results_table(title, tuning, searched, [(label, check.searched) for label, check in checks])
    if later:
        title = f"On the same seeds, over the {duration_text(later.curve.duration)} that follow and were held out"
        yield _results_table(title, tuning, later, [(label, check.later) for label, check in checks if check.later])
    yield _days_table(tuning)
    arm = tuning.choice or closest(tuning.reports)
    if rows := list(_changed(tuning, arm)):
        before = "at first" if _began_elsewhere(tuning, arm) else "today"
        yield Table(
            "", [f"Setting of {arm.candidate.name}", before, "chosen" if tuning.choice else "closest"], rows, []
        )


def _is_named(tuning: Tuning, arm: TunedArm) -> bool:
    """Whether it is one of the scenario's arms, and changes its settings."""
    spec = tuning.request.scenario.arms.get(arm.mode.name)
    return bool(spec and spec.set)


def _began_elsewhere(tuning: Tuning, arm: TunedArm) -> bool:
    """Whether its search began from settings that are not today's."""
    return arm.candidate.step in (Step.OTHER_METRIC, Step.TIMETABLE) or _is_named(tuning, arm)


def _changed(tuning: Tuning, arm: TunedArm) -> Iterator[list[str]]:
    """Headroom and a size are set before their search, so what they were is the scenario's to say."""
    old, new, own = arm.space.given, arm.space.changes(arm.best), tuning.request.scenario
    if arm.candidate.step is Step.POD_SIZE:
        for key in ("cpu_request", "cpu_limit"):
            if cores := getattr(arm.scenario.workload, key):
                yield [f"workload.{key}", format_cpu(getattr(own.workload, key)), format_cpu(cores)]
        old[arm.space.ceiling_key] = own.autoscaler.max_replicas
        new[arm.space.ceiling_key] = arm.scenario.autoscaler.max_replicas
    if arm.candidate.step is Step.AS_METRIC:
        yield ["scaler.delivery", "floor", "metric"]
    if HEADROOM in arm.candidate.given:
        old[HEADROOM], new[HEADROOM] = own.headroom, arm.scenario.headroom
    for key, value in new.items():
        if value != old[key]:
            yield [key, value_text(key, old[key]), value_text(key, value)]


def _results_table(title: str, tuning: Tuning, stretch: Stretch, results: Sequence[tuple[str, Measurement]]) -> Table:
    own, columns = results[0][1], {"Settings": [label for label, _ in results]}
    costs = [one.cost for _, one in results]
    columns["A month"] = [month_text(cost, stretch.curve.duration, costs) for cost in costs]
    columns["Saving"] = [
        "",
        *(f"{(1 - one.cost / own.cost) * 100:.1f} %" if own.cost else "-" for _, one in results[1:]),
    ]
    columns["Pod starts"] = [f"{one.pod_starts:,.0f}" for _, one in results]
    columns[_misses_label(tuning)] = [misses_text(one) for _, one in results]
    columns["SLO"] = [standing(one, tuning.allowed) for _, one in results]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(f"{title} ({_source([one for _, one in results])}; 95 % intervals):", list(columns), rows, [])


def _misses_label(tuning: Tuning) -> str:
    return "Worst window" if tuning.slo.window else "SLO misses"


def _on_held_out(tuning: Tuning, result: Measurement) -> str:
    return misses_text(result) + _if_failing(tuning, result)


def _on_day(tuning: Tuning, result: Measurement) -> str:
    return f"{result.worst_misses.mean * 100:.2f} %{_if_failing(tuning, result)}"


def _if_failing(tuning: Tuning, result: Measurement) -> str:
    return " fails" * (standing(result, tuning.allowed) is Standing.FAILS)


def _days_table(tuning: Tuning) -> Table:
    reports = [
        ("today", tuning.as_it_is),
        *((_label(tuning, arm), tuning.reports[arm]) for arm in _in_steps(tuning)),
    ]
    source = _source([result for _, report in reports for result in report.days.values()])
    title = f"SLO misses with more traffic, or with start-up and service time both slower or faster ({source}):"
    rows = [[label, *(_on_day(tuning, report.days[day]) for day in CHECKED)] for label, report in reports]
    return Table(title, ["Settings", *(day.label for day in CHECKED)], rows, [])


def _source(results: Sequence[Measurement]) -> str:
    return "screening model" if any(one.is_screened for one in results) else "simulated"


def _in_steps(tuning: Tuning) -> list[TunedArm]:
    return sorted(tuning.reports, key=lambda arm: list(Step).index(arm.candidate.step))


def _labelled_checks(tuning: Tuning) -> Iterator[tuple[str, HeldOut]]:
    yield "today", tuning.as_it_is.held_out
    for arm in _in_steps(tuning):
        yield _label(tuning, arm), tuning.reports[arm].held_out
        if alone := tuning.reports[arm].alone:
            whose = "its" if arm.candidate.step is Step.AS_METRIC else f"{arm.candidate.name}'s"
            yield f"{whose} {autoscaler_noun(arm)} alone", alone


def _label(tuning: Tuning, arm: TunedArm) -> str:
    if arm.mode.is_bound:
        return f"{arm.mode.name}, clairvoyant"
    return f"{arm.candidate.name}, {'chosen' if arm is tuning.choice else 'tuned' if arm.passed else 'closest'}"


def _seeds_text(seeds: range) -> str:
    return f"seed {seeds.start}" if len(seeds) == 1 else f"seeds {seeds.start} to {seeds[-1]}"
