"""What `capsim validate` prints, as tables or as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from capsim.analysis.statistics import interval_data
from capsim.cli import output
from capsim.experiment.fidelity.validation import TARGETS, Band, Contest, PeriodAgreement, RunAgreement, RunsValidation

_MEASURES = {"slo_miss_ratio": "SLO misses", "replica_seconds": "replica-seconds"}


def show_runs(runs: RunsValidation, figure: Path, as_json: bool) -> None:
    if as_json:
        output.print_json(_runs_as_data(runs) | _about(runs.seeds, figure))
        return
    _print_errors(runs.agreements, runs.seeds)
    _print_targets(runs)
    output.print_written(figure)


def _print_errors(agreements: Sequence[RunAgreement], seeds: int) -> None:
    output.print_line(f"Live runs against the mean of {seeds} simulations, with their 5–95 % band\n")
    output.print_table(
        ("Run", "Replica-s,\nlive", "simulated", "error", "Ready pods,\nmean error"),
        (
            (
                one.title,
                f"{one.live.replica_seconds:,.0f}",
                _band(one.simulated.replica_seconds, ",.0f"),
                f"{one.replica_seconds_error:+.1%}",
                f"{one.ready_replicas_error:.2f}",
            )
            for one in agreements
        ),
    )
    output.print_line("")
    output.print_table(
        ("Run", "SLO misses,\nlive", "simulated", "error,\npoints"),
        (
            (
                one.title,
                f"{one.live.slo_miss_ratio or 0:.1%}",
                _band(one.simulated.slo_miss_ratio, ".1%"),
                f"{one.slo_miss_ratio_error * 100:+.1f}",
            )
            for one in agreements
        ),
    )
    output.print_line("")


def _print_targets(runs: RunsValidation) -> None:
    for line in _winners(runs.contests):
        output.print_line(line)
    misses = [
        f"{one.title} misses the target: {TARGETS[name]}." for one in runs.agreements for name in one.missed_targets
    ]
    misses += [
        f"{_title(contest)} has another winner on {_MEASURES[contest.measure]} when simulated."
        for contest in runs.contests
        if not contest.agrees
    ]
    output.print_line("\n".join(dict.fromkeys(misses)) or "Every target is met.")
    if runs.left_out:
        output.print_line(f"Not compared: {', '.join(runs.left_out)}")


def _winners(contests: Sequence[Contest]) -> Iterator[str]:
    """Repeats of two modes make many pairs of runs, which may have different winners."""
    groups = defaultdict[tuple[str, str], list[Contest]](list)
    for contest in contests:
        groups[_title(contest), contest.measure].append(contest)
    for (title, measure), pairs in groups.items():
        live = _tally(pair.live or "neither" for pair in pairs)
        simulated = _tally(pair.simulated or "the bands overlap" for pair in pairs)
        yield f"Fewer {_MEASURES[measure]} on {title}: live, {live}; simulated, {simulated}."


def _tally(winners: Iterable[str]) -> str:
    counts = Counter(winners)
    if len(counts) == 1:
        return next(iter(counts))
    return " and ".join(f"{name} in {count}" for name, count in counts.most_common()) + " of the pairs of runs"


def _title(contest: Contest) -> str:
    return f"{contest.scenario} ({' against '.join(contest.modes)})"


def _runs_as_data(runs: RunsValidation) -> dict[str, Any]:
    compared = [
        {
            "file": str(one.saved.path),
            "scenario": one.record.scenario.name,
            "mode": one.record.mode,
            **_against("slo_miss_ratio", one.live.slo_miss_ratio, one.simulated.slo_miss_ratio),
            "slo_miss_ratio_error": one.slo_miss_ratio_error,
            **_against("replica_seconds", one.live.replica_seconds, one.simulated.replica_seconds),
            **_errors(one),
            "missed_targets": one.missed_targets,
        }
        for one in runs.agreements
    ]
    return {
        "runs": compared,
        "winners": [contest._asdict() | {"agrees": contest.agrees} for contest in runs.contests],
        "targets_met": runs.meets_targets,
        "left_out": runs.left_out,
        "warnings": runs.warnings,
    }


def show_period(agreement: PeriodAgreement, figure: Path, as_json: bool) -> None:
    name, seeds = agreement.arm.scenario.name, len(agreement.simulated.summaries)
    if as_json:
        output.print_json(_period_as_data(agreement) | _about(seeds, figure))
        return
    output.print_line(f"{name}: the real replicas against the mean of {seeds} simulations, with their 5–95 % band\n")
    output.print_table(
        ("Ready replicas", "real", "simulated"),
        [
            ("Mean", f"{agreement.real_mean:.2f}", _band(agreement.simulated_mean, ".2f")),
            ("Peak", f"{agreement.real_peak:g}", _band(agreement.simulated_peak, ".1f")),
        ],
    )
    output.print_line(
        f"\nThe real service used {agreement.replica_seconds_error:+.1%} replica-seconds, "
        f"and was {agreement.ready_replicas_error:.2f} pods from the simulated mean on average."
    )
    output.print_written(figure)


def _period_as_data(agreement: PeriodAgreement) -> dict[str, Any]:
    return {
        "scenario": agreement.arm.scenario.name,
        **_against("mean_replicas", agreement.real_mean, agreement.simulated_mean),
        **_against("peak_replicas", agreement.real_peak, agreement.simulated_peak),
        **_errors(agreement),
    }


def _about(seeds: int, figure: Path) -> dict[str, object]:
    return {"seeds": list(range(1, seeds + 1)), "figure": figure}


def _against(measure: str, real: float | None, simulated: Band) -> dict[str, float | None]:
    return {measure: real} | interval_data(f"simulated_{measure}", simulated)


def _errors(agreement: RunAgreement | PeriodAgreement) -> dict[str, float]:
    return {name: getattr(agreement, name) for name in ("replica_seconds_error", "ready_replicas_error")}


def _band(band: Band, style: str) -> str:
    return f"{band.mean:{style}} ({band.low:{style}}–{band.high:{style}})"
