"""`capsim validate`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, Json, output_file
from capsim.cli.options.scenario import Overrides, SettingsFile
from capsim.cli.options.values import whole_number
from capsim.errors import InputError
from capsim.experiment.limits import MOST_REPEATS

_SEEDS = 30


def validate(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="CSVs of live runs, or one scenario from `calibrate --prometheus`."),
    ],
    settings: SettingsFile = None,
    overrides: Overrides = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            "--repeats",
            metavar="N",
            parser=whole_number("--repeats", 3, MOST_REPEATS),
            help=f"Simulate each on this many seeds: {_SEEDS}, or fewer for a long history.",
        ),
    ] = None,
    figure: Annotated[Path | None, output_file("The figure; by default a PNG in reports.")] = None,
    as_json: Json = False,
) -> None:
    """Draw what really happened over the band of its simulations, and print the errors.

    Example: capsim validate reports/spike-*.csv --settings machine.yaml
    """
    from capsim.inputs.layers import parse_override
    from capsim.inputs.settings_file import read_settings
    from capsim.report.figures import check_figure_path
    from capsim.scenario.changes import set_value
    from capsim.scenario.remarks import Remarks, announce
    from capsim.scenario.retired import without_retired

    if figure:
        check_figure_path(figure)
    overlay, dropped = without_retired(read_settings(settings) if settings else {}, str(settings))
    announce(Remarks(dropped))
    if not any(file.suffix.lower() in (".yaml", ".yml") for file in files):
        for override in overrides or ():
            set_value(overlay, *parse_override(override))
        figure = _validate_runs(files, overlay, seeds or _SEEDS, figure, as_json)
    elif len(files) == 1:
        figure = _validate_period(files[0], overlay, overrides or [], seeds, figure, as_json)
    else:
        raise InputError("Name either the CSVs of live runs, or one calibrated scenario. Settings go in --settings.")
    if not as_json:
        output.print_written(figure)


def _validate_runs(csvs: list[Path], overlay: dict[str, Any], seeds: int, figure: Path | None, as_json: bool) -> Path:
    from capsim.cli.commands import validation_output
    from capsim.cli.progress import count_steps
    from capsim.experiment.fidelity.live_runs import trusted_record
    from capsim.experiment.fidelity.validation import compare_with_simulation, policy_doubt, why_not_repeatable
    from capsim.inputs.settings_file import overlapping_choices
    from capsim.records.reading import read_run
    from capsim.report.bands import plot_bands

    reports = [read_run(csv) for csv in csvs]
    left_out = {str(report.path): cause for report in reports if (cause := why_not_repeatable(report))}
    if not (reports := [report for report in reports if str(report.path) not in left_out]):
        raise InputError("\n".join(left_out.values()))
    warnings = [f"Left out: {cause}" for cause in left_out.values()]
    for report in reports:
        record = trusted_record(report)
        for choice in overlapping_choices(record.scenario.workload, overlay):
            warnings.append(f"{report.path} ran with {choice}, which the settings replace. Calibrate on a run like it.")
        if (doubt := policy_doubt(record)) and doubt not in warnings:
            warnings.append(doubt)
    for warning in warnings:
        output.warn(warning)
    with count_steps("Simulating", seeds * len(reports)) as done_one:
        agreements = [compare_with_simulation(report, overlay, seeds, done_one) for report in reports]
    figure = figure or _default_figure("live")
    plot_bands([agreement.panel for agreement in agreements], "live", figure)
    if as_json:
        remarks = {"left_out": list(left_out), "warnings": warnings}
        output.print_json(validation_output.runs_as_data(agreements) | remarks | _about(seeds, figure))
    else:
        validation_output.print_runs(agreements, seeds)
        if left_out:
            output.print_line(f"Not compared: {', '.join(left_out)}")
    return figure


def _validate_period(
    path: Path, overlay: dict[str, Any], overrides: list[str], seeds: int | None, figure: Path | None, as_json: bool
) -> Path:
    from capsim.cli.commands import validation_output
    from capsim.cli.progress import count_steps
    from capsim.experiment.production.validation import compare_period, load_period
    from capsim.inputs.layers import load_scenario
    from capsim.report.bands import plot_bands

    scenario = load_scenario(path, overrides, settings=overlay)
    for note in scenario.origin.notes:
        output.say(note)
    period = load_period(scenario)
    for note in (*period.arm.curve.notes, *period.arm.remarks.notes):
        output.say(note)
    seeds = seeds or min(_SEEDS, period.affordable_seeds)
    with count_steps("Simulating", seeds) as done_one:
        agreement = compare_period(period, seeds, done_one)
    figure = figure or _default_figure(scenario.name)
    plot_bands([agreement.panel], "real", figure)
    if as_json:
        output.print_json(validation_output.period_as_data(agreement) | _about(seeds, figure))
    else:
        validation_output.print_period(agreement, seeds)
    return figure


def _about(seeds: int, figure: Path) -> dict[str, object]:
    return {"seeds": list(range(1, seeds + 1)), "figure": figure}


def _default_figure(name: str) -> Path:
    from capsim.records.files import claim_path, file_stem

    return claim_path(DEFAULT_OUT, file_stem(name, "validation", datetime.now(UTC)), ".png")
