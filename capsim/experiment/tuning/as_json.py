"""A tuning as `--json` has it. docs/tune.md lists the keys."""

from typing import Any

from capsim.analysis.frontier import frontier
from capsim.analysis.statistics import interval_data
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import DAY_NAMES
from capsim.experiment.tuning.findings import findings, needs, outcome, saving
from capsim.experiment.tuning.handover import TunedFiles, cautions
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.tuner import HeldOut, Report, Tuning, standing
from capsim.records.cost import Cost


def tuning_data(tuning: Tuning, files: TunedFiles) -> dict[str, Any]:
    request, choice, (searched, later, _) = tuning.request, tuning.choice, tuning.request.stretches
    is_plain_hpa = bool(choice and choice.scenario.is_on_hpa and choice.candidate.step is Step.NUMBERS)
    manifest, settings = files.answers[choice] if choice else (None, None)
    return {
        "scenario": request.scenario.name,
        "backend": "sim",
        "allowed_miss_ratio": tuning.allowed,
        "price": request.price,
        "margin": request.margin,
        "outcome": outcome(tuning),
        "choice": choice and choice.mode.name,
        "plain_hpa_is_enough": is_plain_hpa and outcome(tuning) == "holds",
        "sentences": findings(tuning),
        "failures": list(tuning.failures),
        "warnings": list(tuning.remarks.warnings),
        "notes": [*cautions(choice), *tuning.remarks.notes],
        **{f"{stage}_seeds": list(seeds) for stage, seeds in request.seeds._asdict().items()},
        "stretches": {"searched": _stretch(searched), "later": later and _stretch(later)},
        "as_it_is": _report(tuning, tuning.as_it_is),
        "steps": [_step(tuning, arm, files) for arm in tuning.answers],
        "limits": {
            kind: {end: day and getattr(day, kind) for end, day in limit._asdict().items()}
            for kind, limit in zip(("traffic", "slowness"), tuning.limits, strict=False)
        },
        "modes": [_mode(tuning, arm) for arm in tuning.reports if arm.candidate.step in (Step.NUMBERS, Step.POLICY)],
        **{"hpa_yaml": manifest, "settings_yaml": settings, "csv": files.csv, "figure": files.figure},
    }


def _step(tuning: Tuning, arm: TunedArm, files: TunedFiles) -> dict[str, Any]:
    report = tuning.reports[arm]
    return {
        "step": arm.candidate.step,
        "name": arm.candidate.name,
        "chosen": arm is tuning.choice,
        "policy": arm.mode.policy if arm.mode.acts else None,
        **interval_data("saving", saving(tuning, report.held_out.searched)),
        "needs": needs(arm),
        "changes": arm.changes,
        **_report(tuning, report),
        "manifest_yaml": files.answers[arm].manifest,
        "settings_yaml": files.answers[arm].settings,
    }


def _mode(tuning: Tuning, arm: TunedArm) -> dict[str, Any]:
    return {
        "mode": arm.mode.name,
        "policy": arm.mode.policy if arm.mode.acts else None,
        "is_bound": arm.mode.is_bound,
        "tried": len(arm.searched),
        "confirmed": arm.passed,
        "changes": arm.changes,
        "when_chosen": _result(tuning, arm.result),
        **_report(tuning, tuning.reports[arm]),
        "frontier_points": [
            result.mean._asdict() | {"screened": result.is_screened, "changes": arm.space.changes(point)}
            for point in frontier(arm.found)
            if (result := arm.searched[point])
        ],
    }


def _stretch(stretch: Stretch) -> dict[str, Any]:
    return {"duration_s": stretch.curve.duration, "peak_rps": stretch.peak_rps, "settings": stretch.settings}


def _report(tuning: Tuning, report: Report) -> dict[str, Any]:
    return _held_out(tuning, report.held_out) | {
        "other_days": {DAY_NAMES[day]: _result(tuning, result) for day, result in report.days.items()},
        "hpa_alone": report.alone and _held_out(tuning, report.alone),
    }


def _held_out(tuning: Tuning, check: HeldOut) -> dict[str, Any]:
    return {
        "fresh_seeds": _result(tuning, check.searched),
        "later_stretch": check.later and _result(tuning, check.later),
    }


def _result(tuning: Tuning, result: Measurement) -> dict[str, Any]:
    mean, low, high = result.misses
    price, has_window = tuning.request.price, tuning.request.scenario.slo.window
    return {
        "replica_seconds": result.cost,
        "cost": None if price is None else Cost(result.cost).money(price),
        "pod_starts": result.pod_starts,
        **interval_data("slo_miss_ratio", (mean, low and max(0, low), high and min(1, high))),
        "worst_window_miss_ratio": result.worst_misses.mean if has_window else None,
        "slo": standing(result, tuning.allowed),
        "screened": result.is_screened,
    }
