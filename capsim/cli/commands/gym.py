"""`capsim gym bench`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, FigureFormat, Json, NoPlot, Out, PlotFormat, Seed
from capsim.cli.options.values import whole_number
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.gym.bench import Point


app = typer.Typer(help="Gymnasium environments for learning to schedule and to scale.", no_args_is_help=True)


@app.command()
def bench(
    loads: Annotated[
        str, typer.Option(metavar="PERCENT,...", help="Work offered, in percent of capacity: 1 to 184.5.")
    ] = "10,40,70,110,130,180",
    job_sets: Annotated[
        int, typer.Option(metavar="N", parser=whole_number("--job-sets", 1, 1_000_000), help="Job sets at each load.")
    ] = 1000,
    seed: Seed = 1,
    out: Out = DEFAULT_OUT,
    no_plot: NoPlot = False,
    plot_format: FigureFormat = PlotFormat.png,
    as_json: Json = False,
) -> None:
    """Compare Random, SJF, Packer and Tetris on DeepRM's workload: mean slowdown against load.

    Example: capsim gym bench --loads 70,110,130 --job-sets 200
    """
    _need_gymnasium()
    from capsim.cli.progress import count_steps
    from capsim.gym.bench import measure
    from capsim.gym.bench_files import plot_slowdown, write_csv
    from capsim.records.files import check_room, claim_path, file_stem

    shares = _loads(loads)
    check_room(out, 1, len(shares))
    with count_steps("Scheduling", len(shares) * job_sets) as advance:
        by_load = [measure(load, job_sets, seed, advance) for load in shares]

    points = [point for at_load in by_load for point in at_load]
    write_csv(points, csv := claim_path(out, file_stem("gym", "bench", datetime.now(UTC)), ".csv"), seed)
    figure = None if no_plot else claim_path(out, csv.stem, f".{plot_format}")
    if figure:
        plot_slowdown(points, figure)
    files = {"csv": csv, "figure": figure}
    if as_json:
        output.print_json({"backend": "sim", "seed": seed, "points": [point.summary() for point in points]} | files)
    else:
        _print_table(by_load, job_sets, seed)
        output.print_written(csv, figure)


def _need_gymnasium() -> None:
    try:
        import_module("capsim.gym")
    except ModuleNotFoundError as error:
        if error.name != "gymnasium":
            raise
        raise InputError(str(error)) from None


def _loads(text: str) -> list[float]:
    from capsim.gym.bench import arrival_rate

    try:
        loads = sorted({float(part.strip().removesuffix("%")) / 100 for part in text.split(",")})
    except ValueError:
        raise InputError(f"--loads is '{text:.60}'. Write percentages with commas between: 70,110,130.") from None
    for load in loads:
        try:
            arrival_rate(load)
        except InputError as error:
            raise InputError(f"--loads: {error}") from None
    return loads


def _print_table(by_load: Sequence[Sequence["Point"]], job_sets: int, seed: int) -> None:
    def cell(point: "Point") -> str:
        mean, _, high = point.slowdown
        return f"{mean:.2f}" if high is None else f"{mean:.2f} ± {high - mean:.2f}"

    output.print_line(f"Mean slowdown on {job_sets:,} job set{'s' * (job_sets != 1)} a load, seed {seed}, simulated")
    output.print_table(
        ["Load", *(point.baseline for point in by_load[0])],
        ([f"{100 * points[0].load:g} %", *map(cell, points)] for points in by_load),
    )
    interval = "± gives the 95 % interval over job sets." if job_sets > 1 else "One job set gives no interval."
    output.print_line(f"\nSlowdown is a job's time from arrival to finish, over its duration. {interval}")
