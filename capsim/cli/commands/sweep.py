"""`capsim sweep`."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capsim.cli import output
from capsim.cli.options import values
from capsim.cli.options.common import (
    Dask,
    EqualCost,
    Format,
    Jobs,
    Modes,
    OutputFlags,
    Price,
    SeedFlags,
    TableFormat,
    chosen_format,
    grouped,
)
from capsim.cli.options.scenario import LayerFlags
from capsim.cli.workers import journal_path, watched_workers

if TYPE_CHECKING:
    from capsim.cli.command_line import Flags
    from capsim.experiment.sweep.results import Sweep


_GAP = "  "


@grouped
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
    *,
    seeds: SeedFlags,
    equal_cost: EqualCost = False,
    price: Price = None,
    changes: LayerFlags,
    files: OutputFlags,
    style: TableFormat = None,
    jobs: Jobs = None,
    dask: Dask = None,
) -> None:
    """Simulate each mode on a grid of scenarios and settings, into one CSV and a figure. It resumes if interrupted.

    Example: capsim sweep spike ramp --vary workload.startup=10s,60s --equal-cost
    """
    from capsim.cli.command_line import command_line, layer_flags
    from capsim.cli.verdict_output import print_typeset
    from capsim.experiment.sweep.grid import parse_varied, plan_sweep
    from capsim.experiment.sweep.results import run_grid
    from capsim.report.search_tables import sweep_table

    style, layers, seed = chosen_format(style, files.as_json), changes.layers(), seeds.seed
    varied = parse_varied(vary or (), layers.overrides)
    cells, repeats = plan_sweep(scenarios, varied, mode, layers, seeds.repeats, equal_cost, price)
    flags: Flags = {"--vary": vary, "--mode": mode, "--seed": seed, "--repeats": repeats}
    flags |= layer_flags(layers) | {"--equal-cost": equal_cost, "--price": price}
    journal = journal_path(files.out, "sweep", (scenarios, varied, mode, seed, repeats, layers, price))
    with watched_workers(jobs, dask, journal) as workers:
        done = run_grid(workers, cells, range(seed, seed + repeats), equal_cost=equal_cost)
        data = _save(done, command_line("sweep", scenarios, flags), files)
    written = [data[kind] for kind in ("csv", "json", "figure") if data[kind]]
    if style is Format.json:
        output.print_json(data)
    elif style is Format.table:
        _print_table(done)
        output.print_written(*written)
    else:
        print_typeset(sweep_table(done), style)
        output.say("\n".join(f"Wrote {file}" for file in written))


def _save(done: "Sweep", command: str, files: OutputFlags) -> dict[str, Any]:
    """Returns what the JSON file holds."""
    from capsim.experiment.provenance import code_of, tool_versions
    from capsim.experiment.sweep.files import sweep_data, write_csv
    from capsim.records.files import file_stem

    stem = file_stem("-".join(dict.fromkeys(one.cell.scenario for one in done.results)), "sweep", datetime.now(UTC))
    csv, figure = _write(files.out, stem, ".csv", partial(write_csv, done)), None
    if files.figure_format:
        from capsim.report.search_figures import plot_sweep

        figure = str(_write(files.out, csv.stem, f".{files.figure_format}", partial(plot_sweep, done)))
    code = code_of(*(result.arm for result in done.results))
    data: dict[str, Any] = {"command": command, "versions": tool_versions(), "code": code}
    data |= {"csv": str(csv), "json": str(csv.with_suffix(".json")), "figure": figure} | sweep_data(done)
    csv.with_suffix(".json").write_text(json.dumps(data, indent=2), encoding="utf-8")
    return data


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


def _print_table(done: "Sweep") -> None:
    from rich.cells import cell_len

    from capsim.cli.output import print_remarks
    from capsim.cli.verdict_output import print_details
    from capsim.report.search_tables import parts_that_fit, sweep_table

    table = sweep_table(done)
    lines, labels = [table.headers, *table.rows], table.labels
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    output.print_line(table.title)
    for columns in parts_that_fit(done, [width + len(_GAP) for width in widths], output.out.width + len(_GAP)):
        output.print_line("")
        for line in lines:  # not as a Rich table, which would fold the numbers of so many columns
            gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
            output.print_line(_GAP.join(line[at] + gaps[at] if at < labels else gaps[at] + line[at] for at in columns))
    print_details(table)
    for text in ("", *table.sentences):
        output.print_line(text)
    print_remarks(table.remarks, were_said=True)
