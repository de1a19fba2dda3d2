"""A tuning as `--json` has it. docs/reference/output.md lists the keys."""

from statistics import fmean
from typing import Any

from capsim.analysis.frontier import frontier
from capsim.analysis.money import basis
from capsim.analysis.statistics import interval_data
from capsim.experiment.search import Measurement
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import harmed
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.days import DAY_NAMES
from capsim.experiment.tuning.findings import findings, needs, outcome, saving
from capsim.experiment.tuning.handover import TunedFiles, cautions
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.results import HeldOut, Report, Tuning, standing
from capsim.records.cost import a_month


def tuning_data(tuning: Tuning, files: TunedFiles) -> dict[str, Any]:
    request, choice, (searched, later, _) = tuning.request, tuning.choice, tuning.request.stretches
    is_plain_hpa = bool(choice and choice.scenario.is_on_hpa and choice.candidate.step is Step.NUMBERS)
    manifest, settings, headroom, resources, values = files.answers[choice] if choice else (None,) * 5
    return {
        "scenario": request.scenario.name,
        "backend": "sim",
        "allowed_miss_ratio": tuning.allowed,
        "price": request.scenario.prices.replica,
        "cost_basis": basis(request.scenario),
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
        **{"headroom_yaml": headroom, "resources_yaml": resources, "values_yaml": values},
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
        "headroom_yaml": files.answers[arm].headroom,
        "resources_yaml": files.answers[arm].resources,
        "values_yaml": files.answers[arm].values,
        "headroom": arm.scenario.headroom,
        "harmed_neighbours": harmed(tuning, arm),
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
            {"replica_seconds": result.replica_seconds, **result.mean._asdict(), "screened": result.is_screened}
            | {"changes": {**arm.candidate.given, **arm.space.changes(point)}}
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
        "neighbours": {
            one.name: {"slo_miss_ratio": one.misses, "allowed_miss_ratio": one.allowed} for one in report.neighbours
        },
    }


def _held_out(tuning: Tuning, check: HeldOut) -> dict[str, Any]:
    return {
        "fresh_seeds": _result(tuning, check.searched),
        "later_stretch": check.later and _result(tuning, check.later, tuning.request.stretches.later),
    }


def _result(tuning: Tuning, result: Measurement, stretch: Stretch | None = None) -> dict[str, Any]:
    mean, low, high = result.misses
    scenario, curve = tuning.request.scenario, (stretch or tuning.request.stretches.searched).curve
    nodes = [score.node_seconds for score in result.scores.values() if score.node_seconds is not None]
    return {
        "replica_seconds": result.replica_seconds,
        "node_seconds": fmean(nodes) if nodes else None,
        "cost": result.cost,
        "cost_a_month": a_month(result.cost, curve.duration),
        "pod_starts": result.pod_starts,
        **interval_data("slo_miss_ratio", (mean, low and max(0, low), high and min(1, high))),
        "worst_window_miss_ratio": result.worst_misses.mean if scenario.slo.window else None,
        "slo": standing(result, tuning.allowed),
        "screened": result.is_screened,
    }
