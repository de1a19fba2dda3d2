"""`capsim run`."""

import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.cluster import ClusterFlags
from capsim.cli.options.common import (
    Details,
    FlagGroup,
    Format,
    Jobs,
    Modes,
    OutputFlags,
    SeedFlags,
    VerdictFlags,
    grouped,
)
from capsim.cli.options.scenario import LayerFlags, ScenarioArgument
from capsim.errors import InputError
from capsim.live.environment import Site

if TYPE_CHECKING:
    from capsim.cli.command_line import Flags
    from capsim.experiment.recording import SavedRun
    from capsim.inputs.layers import Loaded
    from capsim.scenario.arms import Arm


_MOST_FILES_LISTED = 4
_RIVALS: "Flags" = {"--equal-cost": True}


class BackendChoice(StrEnum):
    auto = "auto"
    sim = "sim"
    cluster = "cluster"


@dataclass(frozen=True)
class BackendFlags(FlagGroup):
    backend: Annotated[
        BackendChoice, typer.Option(help="auto runs live if capsim's cluster was set up, and simulates otherwise.")
    ] = BackendChoice.auto
    dry_run: Annotated[bool, typer.Option("--dry-run", help="The same as --backend sim.")] = False

    def __post_init__(self) -> None:
        if self.dry_run and self.backend is BackendChoice.cluster:
            raise InputError("--dry-run means --backend sim, which contradicts --backend cluster. Drop one.")

    def live_site(self, site: Site, loaded: "Loaded") -> Site | None:
        """None to simulate."""
        choice, scenario = BackendChoice.sim if self.dry_run else self.backend, loaded.scenario
        site = site._replace(may_create=choice is BackendChoice.cluster)
        if site.context is not None or site.namespace is not None:
            if choice is BackendChoice.sim:
                raise InputError("--context and --namespace are for a live run, and this one is simulated. Drop them.")
            return site
        if choice is not BackendChoice.auto:
            return site if choice is BackendChoice.cluster else None
        own_input = scenario.load.trace or loaded.layers.manifests or scenario.live
        if any(arm.scenario.has_nodes for arm in loaded.arms):
            output.say("A scenario with nodes cannot run live, so this simulates.")
        elif any(arm.scenario.neighbours for arm in loaded.arms):
            output.say("A scenario with neighbours cannot run live, so this simulates.")
        elif any(arm.scenario.queue for arm in loaded.arms):
            output.say("A scenario with a queue cannot run live, so this simulates.")
        elif not all(arm.scenario.is_on_hpa for arm in loaded.arms):
            output.say("Only an HPA can run live, so this simulates.")
        elif own_input or not site.environment.cluster_was_set_up:
            inputs = "Your own inputs" if scenario.origin.is_users else "Traces"
            why = f"{inputs} are simulated by default" if own_input else "No cluster is set up, so this simulates"
            arguments = [word for word in sys.argv[1:] if word not in ("--backend", "auto", "--backend=auto")]
            flag = ["--context", "NAME"] if scenario.live else ["--backend", "cluster"]
            output.say(f"{why}. For a live run: {shlex.join(['capsim', *arguments, *flag])}")
        else:
            return site
        return None


@grouped
def run(
    scenario: ScenarioArgument,
    mode: Modes = "both",
    *,
    backend: BackendFlags,
    seeds: SeedFlags,
    verdict: VerdictFlags,
    jobs: Jobs = None,
    changes: LayerFlags,
    details: Details = False,
    files: OutputFlags,
    cluster: ClusterFlags,
) -> None:
    """Compare scaling ahead of load with your autoscaler, on one scenario or traffic file.

    Example: capsim run spike --mode both

    Example: capsim run traffic.csv --manifest app.yaml --mode reactive,adaptive --equal-cost
    """
    from capsim.analysis.gates import check_windows, parse_gates
    from capsim.cli import verdict_output
    from capsim.cli.command_line import experiment_flags, run_command
    from capsim.cli.progress import watch_run
    from capsim.experiment.running import load_arms, plan_experiment, run_experiment
    from capsim.report.tables import answer_table, verdict_table

    site, equal_cost = cluster.site(), verdict.equal_cost
    loaded = load_arms(changes.layers(), scenario, mode, verdict.price)
    gates = parse_gates(verdict.fail_if or (), [arm.mode.name for arm in loaded.arms], equal_cost)
    check_windows(gates, (arm.scenario.slo for arm in loaded.arms))
    experiment = plan_experiment(loaded, backend.live_site(site, loaded), seeds.seed, seeds.repeats, equal_cost)
    flags, workers = experiment_flags(experiment), verdict_output.searching_workers(jobs)
    finished = run_experiment(experiment, files.out, run_command(scenario, flags), workers, watch_run)

    _offer_fitted(finished.fitted)
    figures = {"figure": draw(finished.runs[: len(loaded.arms)], files)}
    if equal_cost:
        figures["trade_off_figure"] = _draw_trade_off(finished.runs, files)
    style = Format.json if files.as_json else Format.table
    tabulate = verdict_table if details else answer_table
    passed = verdict_output.show(finished.runs, style, gates, figures, tabulate=tabulate, were_said=True)
    if not files.as_json:
        _list_files(finished.runs, figures.values(), details)
        _offer_next(loaded, flags, finished.runs)
    finished.check_restored()
    if not passed:
        raise typer.Exit(verdict_output.NOT_PASSED)


def _offer_fitted(fitted: Mapping[Path, Sequence["Arm"]]) -> None:
    from capsim.cli.command_line import run_command

    for path, arms in fitted.items():
        modes = dict.fromkeys(arm.mode.policy if arm.mode.acts else "reactive" for arm in arms)
        command = run_command(str(path), {"--mode": ",".join(modes), "--backend": "sim"})
        subject = "the scenario" if len(fitted) == 1 else ", ".join(arm.mode.name for arm in arms)
        output.say(f"To simulate {subject} as fitted: {command}")


def draw(runs: Sequence["SavedRun"], files: OutputFlags) -> Path | None:
    if files.figure_format is None:
        return None
    from capsim.records.reading import read_run
    from capsim.report.comparison import plot_comparison

    path = _figure_path(runs, "comparison", files)
    plot_comparison([read_run(run.csv, policy_reasons=False) for run in runs], path)
    return path


def _draw_trade_off(runs: Sequence["SavedRun"], files: OutputFlags) -> Path | None:
    if files.figure_format is None:
        return None
    from capsim.report.figures import save_figure
    from capsim.report.trade_off import trade_off_figure

    save_figure(trade_off_figure([run.record for run in runs]), path := _figure_path(runs, "trade-off", files))
    return path


def _figure_path(runs: Sequence["SavedRun"], kind: str, files: OutputFlags) -> Path:
    from capsim.records.files import claim_path, file_stem

    stem = file_stem(runs[0].record.scenario.name, kind, datetime.now(UTC))
    return claim_path(files.out, stem, f".{files.figure_format}")


def _list_files(runs: Sequence["SavedRun"], figures: Iterable[Path | None], details: bool) -> None:
    written = [str(run.csv) for run in runs]
    if len(runs) > _MOST_FILES_LISTED:
        written = [f"{written[0]} and {len(runs) - 1} more runs beside it"]
    output.print_written(*written, *figures)
    if not details:
        output.print_line("--details prints every measure, and so does `capsim compare` on those runs.")


def _offer_next(loaded: "Loaded", flags: "Flags", runs: Sequence["SavedRun"]) -> None:
    """`both` means neither `adaptive` nor a scenario's own arms, though they are often what the user came for."""
    from capsim.cli.command_line import command_line, has_piped_input, run_command
    from capsim.scenario.load import builtin_scenarios

    if has_piped_input(loaded):
        output.print_line("Pipe the same input into the next command.")
    again = {flag: value for flag, value in flags.items() if flag not in ("--seed", "--repeats")}
    if loaded.modes == "both" and (arms := list(loaded.scenario.arms)):
        command = run_command(loaded.source, again | {"--mode": ",".join(arms if arms[1:] else ["reactive", *arms])})
        output.print_next("To compare this scenario's own arms", command)
    elif flags["--backend"] != "sim":
        if csvs := [str(run.csv) for run in runs if run.record.valid]:
            output.print_next("To check the simulator against these runs", command_line("validate", csvs, {}))
    elif loaded.modes == "both" and not flags["--equal-cost"]:
        command = run_command(loaded.source, again | {"--mode": "reactive,adaptive"} | _RIVALS)
        output.print_next("To set adaptive, the policy that we recommend, against the best tuned HPA", command)
    elif any(arm.mode.acts for arm in loaded.arms) and not flags["--equal-cost"]:
        output.print_next("To set them against the best tuned HPA", run_command(loaded.source, again | _RIVALS))
    else:
        output.print_next("For the cheapest settings that meet the SLO, as YAML", _tune_command(loaded))
        if flags["--equal-cost"] and loaded.source in builtin_scenarios() and not loaded.scenario.load.history:
            command = run_command("timer-bursts", {"--mode": "reactive,adaptive"} | _RIVALS)
            output.print_next("To see traffic on which prediction pays, with bursts that repeat", command)


def _tune_command(loaded: "Loaded") -> str:
    from capsim.cli.command_line import command_line, layer_flags
    from capsim.experiment.tuning.planning import lacks_service_time

    flags = layer_flags(loaded.layers)
    if lacks_service_time(loaded.scenario):
        flags["--set"] = [*loaded.layers.overrides, "workload.service_time=CPU_TIME_OF_A_REQUEST"]
    if own := [arm.mode.name for arm in loaded.arms if ":" in arm.mode.name]:
        flags["--mode"] = ",".join(["reactive", *own])
    return command_line("tune", [loaded.source], flags)
