"""What `capsim tune` prints, with the commands that repeat and apply its choice."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from capsim.cli import output
from capsim.cli.command_line import Flags, command_line, has_piped_input, run_command
from capsim.cli.commands.tune_render import IMAGE, render_overrides, to_render
from capsim.control.registry import REACTIVE, Mode
from capsim.experiment.tuning.answer import answer, beside_answer, is_unchanged
from capsim.experiment.tuning.candidates import Step
from capsim.experiment.tuning.checks import harmed, needs_no_policy
from capsim.experiment.tuning.findings import findings, outcome
from capsim.experiment.tuning.handover import TunedFiles, as_overrides, cautions, on_patch
from capsim.experiment.tuning.planning import Stretch
from capsim.experiment.tuning.results import Standing, Tuning, standing
from capsim.experiment.tuning.wording import autoscaler_noun
from capsim.inputs.layers import Loaded, parse_override
from capsim.report.tuning_tables import answer_table, tuning_tables, tuning_title
from capsim.scenario.arms import Arm
from capsim.units import format_duration

_ABOUT_THE_TRAFFIC = ("name", "description", "load")
_PURPOSES = {
    "run": "To simulate the reported runs, request by request:",
    "run_later": "And those on the held-out traffic:",
    "run_alone": "And its {autoscaler} alone, as if capsim had stopped:",
    "headroom": "To run the pause pods, which the {autoscaler} relies on:",
    "resize": "To give the pods their new size, which replaces them; apply the {autoscaler} straight after:",
    "diff": "To see what the {autoscaler} would change in your cluster, and to apply it:",
    "deploy": "To try it on capsim's own cluster:",
    "render": "To render the policy as a metric, for KEDA, with your own values for the words in capitals:",
}
_ON_THEIR_OWN = {
    "run_later": "To see how it fails on the held-out traffic:",
    "run_alone": "To simulate the {autoscaler} alone:",
}


def print_tuning(tuning: Tuning, files: TunedFiles, report: Path, details: bool) -> None:
    """`report` takes what --details prints, since tuning again takes minutes."""
    with output.printing_to(report):
        _print_all(tuning, files)
    if details:
        _print_all(tuning, files)
        return
    output.print_answer(answer(tuning))
    table = answer_table(tuning)
    output.print_line(f"\n{table.title}\n")
    output.print_table(table.headers, table.rows, has_arms_across=True)
    output.print_sentences([*cautions(tuning.choice), *beside_answer(tuning)])
    following = _next_commands(tuning, files)
    needed = list(files.answers[tuning.choice]) if tuning.choice else []
    if tuning.choice and "apply" in following:  # the manifest is enough
        needed.remove(files.answers[tuning.choice].settings)
    others = ", which names the other answers' files" * bool(set(files.answers) - {tuning.choice})
    output.print_written(*needed, files.figure, f"{report}, the full report that --details prints{others}")
    _print_commands(tuning, following, _PURPOSES | _ON_THEIR_OWN)


def _next_commands(tuning: Tuning, files: TunedFiles) -> dict[str, str]:
    """Those that apply the advice, or else the one run that shows most."""
    if (choice := tuning.choice) is None:
        return {}
    every, later = commands(tuning, files), tuning.reports[choice].held_out.later
    if later and standing(later, tuning.allowed) is Standing.FAILS:
        return {"run_later": every["run_later"]}
    if needs_no_policy(tuning, choice):
        return {"run_alone": every["run_alone"]}
    acting = {name: command for name, command in every.items() if not name.startswith("run")}
    return acting if acting and not is_unchanged(choice) else {"run": every["run"]}


def _print_all(tuning: Tuning, files: TunedFiles) -> None:
    output.print_answer(answer(tuning))
    output.print_line(f"\n{tuning_title(tuning)}")
    for table in tuning_tables(tuning):
        output.print_line(table.title and f"\n{table.title}")
        output.print_table(table.headers, table.rows)
    output.print_sentences(findings(tuning))
    output.print_written(*(file for written in files.answers.values() for file in written), files.csv, files.figure)
    for caution in cautions(tuning.choice):
        output.print_line(caution)
    _print_commands(tuning, commands(tuning, files), _PURPOSES)


def _print_commands(tuning: Tuning, named: Mapping[str, str], purposes: Mapping[str, str]) -> None:
    is_piped = has_piped_input(tuning.request.loaded)
    for name, command in named.items():
        if tuning.choice and name in purposes:
            output.print_line("\n" + purposes[name].format(autoscaler=autoscaler_noun(tuning.choice)))
        output.print_line(f"  {command}")
        if is_piped and (name in ("run", "deploy", "render") or len(named) == 1):
            output.print_line("  (with the same input piped in)")


def commands(tuning: Tuning, files: TunedFiles) -> dict[str, str]:
    found, loaded = _of_the_choice(tuning, files), tuning.request.loaded
    if arm := to_render(tuning):
        overrides = [*_traffic_overrides(loaded), *render_overrides(loaded.layers, arm)]
        flags: Flags = {"--render": True, "--scenario": loaded.source, "--policy": _policy_name(arm.mode)}
        flags |= _flags(loaded, files.answers[arm].settings, overrides) | {"--image": IMAGE}
        found["render"] = command_line("deploy", [], flags)
    return found


def _of_the_choice(tuning: Tuning, files: TunedFiles) -> dict[str, str]:
    """None that applies a choice which failed a check, has no manifest, is another's, or needs something installed."""
    if (choice := tuning.choice) is None:
        return {}
    manifest, settings, headroom, resources, _ = files.answers[choice]
    request, mode, (searched, later, _) = tuning.request, choice.mode, tuning.request.stretches
    arm = Arm(mode, choice.scenario, searched.curve)
    replay = partial(_replay_command, request.loaded, settings, seeds=request.seeds.report)
    replays = {"run": replay(arm, searched)}
    if later:
        replays["run_later"] = replay(arm, later)
    if mode.acts:
        replays["run_alone"] = replay(replace(arm, mode=REACTIVE), searched)
    has_failed = outcome(tuning) == "fails_held_out" or tuning.failures or harmed(tuning, choice)
    if has_failed or not manifest or choice.candidate.identity.owner or choice.candidate.step is Step.OTHER_METRIC:
        return replays
    is_only_simulated = choice.scenario.has_nodes or choice.scenario.neighbours or not choice.scenario.is_on_hpa
    if mode.acts and is_only_simulated:
        return replays
    if mode.acts:
        return replays | {"deploy": _deploy_command(request.loaded, settings, mode)}
    if choice.candidate.step is Step.TIMETABLE or choice.candidate.identity.is_from_helm:  # both need editing first
        return replays
    if resources and any(on_patch(choice)):
        return replays
    if headroom and not request.scenario.headroom:  # or they would run beside the user's own
        replays["headroom"] = shlex.join(["kubectl", "apply", "-f", str(headroom)])
    if resources:
        replays["resize"] = shlex.join(["kubectl", "patch", "-f", str(resources), "--patch-file", str(resources)])
    return replays | {verb: shlex.join(["kubectl", verb, "-f", str(manifest)]) for verb in ("diff", "apply")}


def _replay_command(loaded: Loaded, settings: Path, arm: Arm, stretch: Stretch, seeds: range) -> str:
    """Simulates what was reported for `stretch`."""
    own = dict(stretch.settings)
    if "warmup" in arm.scenario.load.model_fields_set:  # as it is where another arm has a slower scrape
        own["load.warmup"] = format_duration(arm.scenario.load.warmup)
    given = [one for one in _traffic_overrides(loaded) if parse_override(one)[0] not in own]
    flags = _flags(loaded, settings, [*given, *(f"{key}={value}" for key, value in own.items())])
    flags |= {"--mode": _policy_name(arm.mode), "--backend": "sim", "--seed": seeds.start, "--repeats": len(seeds)}
    return run_command(loaded.source, flags)


def _deploy_command(loaded: Loaded, settings: Path, mode: Mode) -> str:
    flags = _flags(loaded, settings, _traffic_overrides(loaded))
    return command_line("deploy", [], {"--scenario": loaded.source, **flags, "--policy": _policy_name(mode)})


def _flags(loaded: Loaded, settings: Path, overrides: Sequence[str]) -> Flags:
    return {
        "--manifest": list(map(str, loaded.layers.manifests)),
        "--target": loaded.layers.target,
        "--set": overrides,
        "--settings": settings,
    }


def _policy_name(mode: Mode) -> str:
    """Not an arm's name: the arm would lay its own settings over the tuned ones."""
    return mode.policy if mode.acts else REACTIVE.name


def _traffic_overrides(loaded: Loaded) -> list[str]:
    """They stay out of the settings file, which would lay them over another scenario's traffic."""
    layers = loaded.layers
    traffic = {section: value for section, value in layers.settings_data.items() if section in _ABOUT_THE_TRAFFIC}
    given = [one for one in layers.overrides if parse_override(one)[0].split(".")[0] in _ABOUT_THE_TRAFFIC]
    return [*as_overrides(traffic), *given]
