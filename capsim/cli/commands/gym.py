"""`capsim gym bench`."""

from collections.abc import Sequence
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import OutputFlags, Seed, grouped
from capsim.cli.options.values import whole_number
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.gym.bench import BaselineScore


app = typer.Typer(help="Gymnasium environments for learning to schedule and to scale.", no_args_is_help=True)


@app.command()
@grouped
def bench(
    loads: Annotated[
        str, typer.Option(metavar="PERCENT,...", help="Work offered, in percent of capacity: 1 to 184.5.")
    ] = "10,40,70,110,130,180",
    job_sets: Annotated[
        int, typer.Option(metavar="N", parser=whole_number("--job-sets", 1, 1_000_000), help="Job sets at each load.")
    ] = 1000,
    seed: Seed = 1,
    *,
    files: OutputFlags,
) -> None:
    """Compare Random, SJF, Packer and Tetris on DeepRM's workload: mean slowdown against load.

    Example: capsim gym bench --loads 70,110,130 --job-sets 200
    """
    _need_gymnasium()
    from capsim.cli.progress import count_steps
    from capsim.gym.bench import run_bench

    shares = _loads(loads)
    with count_steps("Scheduling", len(shares) * job_sets) as advance:
        scores, csv, figure = run_bench(shares, job_sets, seed, files.out, files.figure_format, advance)
    if files.as_json:
        points = [score.as_data() for score in scores]
        output.print_json({"backend": "sim", "seed": seed, "points": points, "csv": csv, "figure": figure})
    else:
        _print_table(scores, job_sets, seed)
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


def _print_table(scores: Sequence["BaselineScore"], job_sets: int, seed: int) -> None:
    def cell(score: "BaselineScore") -> str:
        mean, _, high = score.slowdown
        return f"{mean:.2f}" if high is None else f"{mean:.2f} ± {high - mean:.2f}"

    by_load = [list(group) for _, group in groupby(scores, lambda score: score.load)]
    output.print_line(f"Mean slowdown on {job_sets:,} job set{'s' * (job_sets != 1)} a load, seed {seed}, simulated")
    output.print_table(
        ["Load", *(score.baseline for score in by_load[0])],
        ([f"{100 * line[0].load:g} %", *map(cell, line)] for line in by_load),
    )
    interval = "± gives the 95 % interval over job sets." if job_sets > 1 else "One job set gives no interval."
    output.print_line(f"\nSlowdown is a job's time from arrival to finish, over its duration. {interval}")
