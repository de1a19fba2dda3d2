"""`capsim sweep`."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options import values
from capsim.cli.options.common import (
    DEFAULT_OUT,
    Dask,
    EqualCost,
    FigureFormat,
    Format,
    Jobs,
    Json,
    Modes,
    NoPlot,
    Out,
    PlotFormat,
    Price,
    Repeats,
    Seed,
    TableFormat,
    chosen_format,
)
from capsim.cli.options.scenario import Manifests, Overrides, SettingsFile, Target
from capsim.cli.workers import journal_path, watched_workers

if TYPE_CHECKING:
    from capsim.cli.command_line import Flags
    from capsim.experiment.sweep.results import Sweep


_GAP = "  "


def sweep(
    scenarios: Annotated[
        list[str],
        typer.Argument(
            metavar="SCENARIO...",
            autocompletion=values.scenario_names,
            help="Built-in names, scenario files or traffic traces.",
        ),
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=a,b,c", help="Try each value of a setting. Repeat the flag for a grid."),
    ] = None,
    mode: Modes = "both",
    seed: Seed = 1,
    repeats: Repeats = None,
    equal_cost: EqualCost = False,
    price: Price = None,
    overrides: Overrides = None,
    settings: SettingsFile = None,
    manifests: Manifests = None,
    target: Target = None,
    out: Out = DEFAULT_OUT,
    no_plot: NoPlot = False,
    plot_format: FigureFormat = PlotFormat.png,
    style: TableFormat = None,
    as_json: Json = False,
    jobs: Jobs = None,
    dask: Dask = None,
) -> None:
    """Simulate each mode on a grid of scenarios and settings, into one CSV and a figure. It resumes if interrupted.

    Example: capsim sweep spike ramp --vary workload.startup=10s,60s --equal-cost
    """
    from capsim.cli.command_line import command_line, layer_flags
    from capsim.cli.verdict_output import print_typeset
    from capsim.experiment.provenance import tool_versions
    from capsim.experiment.sweep.axes import parse_axes
    from capsim.experiment.sweep.data import as_json as json_of
    from capsim.experiment.sweep.data import write_csv
    from capsim.experiment.sweep.planning import plan_sweep
    from capsim.experiment.sweep.results import run_grid
    from capsim.inputs.layers import Layers
    from capsim.records.files import file_stem
    from capsim.report.sweep_table import sweep_table

    style = chosen_format(style, as_json)
    request = Layers(manifests or (), target, settings, overrides or ())
    axes = parse_axes(vary or (), request.overrides)
    cells, repeats = plan_sweep(scenarios, axes, mode, request, repeats, equal_cost)
    journal = journal_path(out, "sweep", (scenarios, axes, mode, seed, repeats, request))
    with watched_workers(jobs, dask, journal) as workers:
        done = run_grid(workers, cells, range(seed, seed + repeats), equal_cost=equal_cost, price=price)
        stem = file_stem("-".join(dict.fromkeys(cell.scenario for cell in cells)), "sweep", datetime.now(UTC))
        csv = _write(out, stem, ".csv", lambda path: write_csv(done, path))
        figure = None if no_plot else _write(out, csv.stem, f".{plot_format}", lambda path: _draw(done, path))
        flags: Flags = {"--vary": vary, "--mode": mode, "--seed": seed, "--repeats": repeats}
        flags |= layer_flags(request) | {"--equal-cost": equal_cost, "--price": price}
        about = {"command": command_line("sweep", scenarios, flags), "versions": tool_versions()}
        files = {"csv": str(csv), "json": str(csv.with_suffix(".json")), "figure": figure and str(figure)}
        data = about | files | json_of(done)
        csv.with_suffix(".json").write_text(json.dumps(data, indent=2), encoding="utf-8")
    if style is Format.json:
        output.print_json(data)
    elif style is Format.table:
        _print_table(done)
        output.print_written(*files.values())
    else:
        print_typeset(sweep_table(done), style)
        output.say("\n".join(f"Wrote {file}" for file in files.values() if file))


def _write(out: Path, stem: str, suffix: str, write: Callable[[Path], None]) -> Path:
    """A new file, which is whole or absent."""
    from capsim.records.files import claim_path

    path = claim_path(out, stem, suffix)
    try:
        write(path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


def _draw(done: "Sweep", path: Path) -> None:
    from capsim.report.sweep_figure import plot_sweep

    plot_sweep(done, path)


def _print_table(done: "Sweep") -> None:
    from rich.cells import cell_len

    from capsim.cli.tables import print_remarks
    from capsim.report.sweep_table import parts_that_fit, sweep_table

    table = sweep_table(done)
    lines, labels = [table.headers, *table.rows], table.labels
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    output.print_line(table.title)
    for columns in parts_that_fit(done, [width + len(_GAP) for width in widths], output.out.width + len(_GAP)):
        output.print_line("")
        for line in lines:  # not as a Rich table, which would fold the numbers of so many columns
            gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
            output.print_line(_GAP.join(line[at] + gaps[at] if at < labels else gaps[at] + line[at] for at in columns))
    for text in ("", *table.sentences):
        output.print_line(text)
    print_remarks(table.remarks, were_said=True)
