"""`capsim validate`."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli.options.common import DEFAULT_OUT, Json, output_file
from capsim.cli.options.scenario import Overrides, SettingsFile
from capsim.cli.options.values import whole_number
from capsim.errors import InputError
from capsim.experiment.fidelity import VALIDATION_SEEDS
from capsim.experiment.limits import MOST_REPEATS

if TYPE_CHECKING:
    from capsim.experiment.fidelity.validation import Panel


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
            help=f"Simulate each on this many seeds: {VALIDATION_SEEDS}, or fewer for a long history.",
        ),
    ] = None,
    figure: Annotated[Path | None, output_file("The figure to write. By default, a PNG in reports.")] = None,
    as_json: Json = False,
) -> None:
    """Draw what really happened over the band of its simulations, and print the errors.

    Example: capsim validate reports/spike-*.csv --settings machine.yaml
    """
    from capsim.cli.commands import validation_output
    from capsim.cli.progress import count_steps
    from capsim.experiment.fidelity.validation import validate_period, validate_runs
    from capsim.inputs.layers import load_scenario, parse_override
    from capsim.inputs.settings_file import read_settings
    from capsim.report.figures import check_figure_path
    from capsim.scenario.changes import set_value
    from capsim.scenario.remarks import Remarks, announce
    from capsim.scenario.retired import without_retired

    if figure:
        check_figure_path(figure)
    overlay, dropped = without_retired(read_settings(settings) if settings else {}, str(settings))
    announce(Remarks(dropped))
    progress = partial(count_steps, "Simulating")
    if not any(file.suffix.lower() in (".yaml", ".yml") for file in files):
        for override in overrides or ():
            set_value(overlay, *parse_override(override))
        runs = validate_runs(files, overlay, seeds, progress)
        figure = _draw([agreement.panel for agreement in runs.agreements], "live", "live", figure)
        validation_output.show_runs(runs, figure, as_json)
    elif len(files) == 1:
        period = validate_period(load_scenario(files[0], overrides or (), settings=overlay), seeds, progress)
        figure = _draw([period.panel], "real", period.arm.scenario.name, figure)
        validation_output.show_period(period, figure, as_json)
    else:
        raise InputError("Name either the CSVs of live runs, or one calibrated scenario. Settings go in --settings.")


def _draw(panels: list["Panel"], real_label: str, name: str, path: Path | None) -> Path:
    from capsim.records.files import claim_path, file_stem
    from capsim.report.bands import plot_bands

    path = path or claim_path(DEFAULT_OUT, file_stem(name, "validation", datetime.now(UTC)), ".png")
    plot_bands(panels, real_label, path)
    return path
