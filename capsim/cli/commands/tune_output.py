"""What `capsim tune` prints."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from capsim.analysis.statistics import interval_data
from capsim.cli import output
from capsim.cli.command_line import Flags, command_line, run_command
from capsim.control.registry import REACTIVE, Mode
from capsim.experiment.tuning.findings import findings, outcome
from capsim.experiment.tuning.handover import TuneRequest, as_overrides
from capsim.experiment.tuning.identity import Identity
from capsim.experiment.tuning.measuring import Measurement
from capsim.experiment.tuning.search import frontier
from capsim.experiment.tuning.stretches import Stretch
from capsim.experiment.tuning.tuner import Check, TunedArm, Tuning, closest
from capsim.experiment.tuning.wording import length_text, misses_text, seeds_text, slo_text, value_text
from capsim.experiment.workers import Workers
from capsim.inputs.layers import parse_override
from capsim.report.tuning_files import Files, cautions
from capsim.scenario.arms import Arm
from capsim.units import format_duration

_ABOUT_THE_TRAFFIC = ("name", "description", "load")


_PURPOSES = {
    "run": "To simulate the reported runs:",
    "run_later": "And those of the later stretch:",
    "run_alone": "And its HPA alone, as if capsim had stopped:",
    "diff": "To see what the HPA would change in your cluster, and to apply it:",
    "deploy": "To try it on capsim's own cluster:",
}


def print_tuning(tuning: Tuning, request: TuneRequest, files: Files, identities: dict[str, Identity]) -> None:
    seeds, (searched, later, _) = tuning.seeds, tuning.stretches
    output.print_line(
        f"{tuning.scenario.name}, simulated, for {slo_text(tuning)}. "
        f"Searched on {seeds_text(seeds.search)}, and chosen on {seeds_text(seeds.choice)}."
    )
    checks = list(_labelled_checks(tuning))
    _print_results(
        f"On fresh {seeds_text(seeds.report)}, over the {length_text(searched.curve)} searched",
        tuning,
        searched,
        [(label, check.searched) for label, check in checks],
    )
    if later:
        _print_results(
            f"On the same seeds, over the {length_text(later.curve)} that follow and were held out",
            tuning,
            later,
            [(label, check.later) for label, check in checks if check.later],
        )
    _print_settings(tuning.choice or closest(tuning.arms), "chosen" if tuning.choice else "closest")
    output.print_line("")
    for sentence in findings(tuning):
        output.print_line(sentence)
    output.print_written(*files)
    for caution in _cautions(tuning, identities):
        output.print_line(caution)
    for name, command in _commands(tuning, request, files, identities).items():
        if name in _PURPOSES:
            output.print_line(f"\n{_PURPOSES[name]}")
        output.print_line(f"  {command}")
        if name in ("run", "deploy") and any(one == "-" or Path(str(one)).is_fifo() for one in request.manifests):
            output.print_line("  (with the same manifests piped in)")


def _cautions(tuning: Tuning, identities: dict[str, Identity]) -> list[str]:
    return list(cautions(identities[tuning.choice.mode.name])) if tuning.choice else []


def _labelled_checks(tuning: Tuning) -> Iterator[tuple[str, Check]]:
    yield "as it is", tuning.as_it_is
    for arm, check in tuning.checks.items():
        yield _label(tuning, arm), check
        if alone := tuning.alone.get(arm):
            yield f"{arm.mode.name}'s HPA alone", alone


def _label(tuning: Tuning, arm: TunedArm) -> str:
    if arm.mode.is_bound:
        return f"{arm.mode.name}, a bound"
    return f"{arm.mode.name}, {'chosen' if arm is tuning.choice else 'tuned' if arm.passed else 'closest'}"


def _print_results(title: str, tuning: Tuning, stretch: Stretch, results: list[tuple[str, Measurement]]) -> None:
    output.print_line(f"\n{title} (simulated; 95 % intervals):")
    duration = stretch.curve.duration
    output.print_table(
        ["Settings", "Replica-seconds", "Mean pods", "SLO misses", "SLO"],
        (
            [label, f"{one.cost:,.0f}", f"{one.cost / duration:.2f}", misses_text(one), one.standing(tuning.allowed)]
            for label, one in results
        ),
    )


def _print_settings(arm: TunedArm, role: str) -> None:
    before = arm.space.given
    if changes := arm.space.changes(arm.best):
        output.print_line("")
        output.print_table(
            [f"Setting of {arm.mode.name}", "as it is", role],
            ([key, value_text(key, before[key]), value_text(key, value)] for key, value in changes.items()),
        )


def _commands(tuning: Tuning, request: TuneRequest, files: Files, identities: dict[str, Identity]) -> dict[str, str]:
    """None that applies a choice which failed its check, another controller's HPA, or one that needs a policy."""
    if tuning.choice is None or files.settings_yaml is None:
        return {}
    mode, (searched, later, _) = tuning.choice.mode, tuning.stretches
    arm, replay = (
        Arm(mode, tuning.choice.scenario, searched.curve),
        partial(replay_command, request, files.settings_yaml),
    )
    commands = {"run": replay(arm, searched, tuning.seeds.report)}
    if later:
        commands["run_later"] = replay(arm, later, tuning.seeds.report)
    if mode.acts:
        commands["run_alone"] = replay(replace(arm, mode=REACTIVE), searched, tuning.seeds.report)
    if outcome(tuning) == "fails_held_out" or identities[mode.name].owner:
        return commands
    if mode.acts:
        return commands | {"deploy": deploy_command(request, files.settings_yaml, mode)}
    return commands | {verb: shlex.join(["kubectl", verb, "-f", str(files.hpa_yaml)]) for verb in ("diff", "apply")}


def tuning_json(
    tuning: Tuning, request: TuneRequest, files: Files, identities: dict[str, Identity], workers: Workers
) -> dict[str, Any]:
    choice, (searched, later, _) = tuning.choice, tuning.stretches
    return {
        "scenario": tuning.scenario.name,
        "backend": "sim",
        "allowed_miss_ratio": tuning.allowed,
        "outcome": outcome(tuning),
        "choice": choice and choice.mode.name,
        "plain_hpa_is_enough": bool(choice and not choice.mode.acts and outcome(tuning) == "holds"),
        "sentences": findings(tuning),
        "warnings": list(tuning.remarks.warnings),
        "notes": [*_cautions(tuning, identities), *tuning.remarks.notes],
        **{f"{stage}_seeds": list(seeds) for stage, seeds in tuning.seeds._asdict().items()},
        "stretches": {"searched": _stretch_json(searched), "later": later and _stretch_json(later)},
        "as_it_is": _check_json(tuning, tuning.as_it_is),
        "modes": list(_arms_json(tuning)),
        **files._asdict(),
        "commands": _commands(tuning, request, files, identities),
        "simulated_runs": workers.runs,
        "resumed_runs": workers.resumed,
    }


def _arms_json(tuning: Tuning) -> Iterator[dict[str, Any]]:
    for arm, check in tuning.checks.items():
        yield {
            "mode": arm.mode.name,
            "policy": arm.mode.policy if arm.mode.acts else None,
            "is_bound": arm.mode.is_bound,
            "tried": len(arm.found),
            "confirmed": arm.passed,
            "changes": arm.space.changes(arm.best),
            "when_chosen": _result_json(tuning, arm.result),
            **_check_json(tuning, check),
            "hpa_alone": _check_json(tuning, tuning.alone[arm]) if arm in tuning.alone else None,
            "frontier_points": [
                arm.found[point]._asdict() | {"changes": arm.space.changes(point)} for point in frontier(arm.found)
            ],
        }


def _stretch_json(stretch: Stretch) -> dict[str, Any]:
    return {"duration_s": stretch.curve.duration, "peak_rps": stretch.peak_rps, "settings": stretch.settings}


def _check_json(tuning: Tuning, check: Check) -> dict[str, Any]:
    later = check.later and _result_json(tuning, check.later)
    return {"fresh_seeds": _result_json(tuning, check.searched), "later_stretch": later}


def _result_json(tuning: Tuning, result: Measurement) -> dict[str, Any]:
    mean, low, high = result.misses
    misses = interval_data("slo_miss_ratio", (mean, max(0, low or 0), min(1, high or 0)))
    return {"replica_seconds": result.cost, **misses, "slo": result.standing(tuning.allowed)}


def replay_command(request: TuneRequest, settings: Path, arm: Arm, stretch: Stretch, seeds: range) -> str:
    """Simulates what was reported for `stretch`."""
    own = dict(stretch.settings)
    if "warmup" in arm.scenario.load.model_fields_set:  # as it is where another arm has a slower scrape
        own["load.warmup"] = format_duration(arm.scenario.load.warmup)
    given = [one for one in _traffic_overrides(request) if parse_override(one)[0] not in own]
    flags = _flags(request, settings, [*given, *(f"{key}={value}" for key, value in own.items())])
    flags |= {"--mode": _policy_name(arm.mode), "--backend": "sim", "--seed": seeds.start, "--repeats": len(seeds)}
    return run_command(request.source, flags)


def deploy_command(request: TuneRequest, settings: Path, mode: Mode) -> str:
    flags = _flags(request, settings, _traffic_overrides(request))
    return command_line("deploy", [], {"--scenario": request.source, **flags, "--policy": _policy_name(mode)})


def _flags(request: TuneRequest, settings: Path, overrides: Sequence[str]) -> Flags:
    return {
        "--manifest": list(map(str, request.manifests)),
        "--target": request.target,
        "--set": overrides,
        "--settings": settings,
    }


def _policy_name(mode: Mode) -> str:
    """Not an arm's name: the arm would lay its own settings over the tuned ones."""
    return mode.policy if mode.acts else REACTIVE.name


def _traffic_overrides(request: TuneRequest) -> list[str]:
    """They stay out of the settings file, which would lay them over another scenario's traffic."""
    traffic = {section: value for section, value in request.settings_data.items() if section in _ABOUT_THE_TRAFFIC}
    given = [one for one in request.overrides if parse_override(one)[0].split(".")[0] in _ABOUT_THE_TRAFFIC]
    return [*as_overrides(traffic), *given]
