"""`capsim tune`."""

from dataclasses import asdict, dataclass
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import Dask, Details, FailIf, FlagGroup, Jobs, Modes, OutputFlags, Price, Seed, grouped
from capsim.cli.options.scenario import LayerFlags, ScenarioArgument
from capsim.cli.options.values import share, whole_number
from capsim.cli.workers import journal_path, watched_workers
from capsim.experiment.limits import MOST_REPEATS


@dataclass(frozen=True)
class SearchFlags(FlagGroup):
    budget: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=whole_number("--budget", 4, 5000),
            show_default="200, or 50 for a long load",
            help="Combinations of settings to try for each mode and metric.",
        ),
    ] = None
    seed: Seed = 1
    repeats: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            parser=whole_number("--repeats", 2, MOST_REPEATS),
            show_default="10, or fewer for a large load",
            help="Choose the settings on this many seeds, and report on as many others.",
        ),
    ] = None
    hold_out: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            parser=share("--hold-out", 0, 0.9),
            show_default="a third",
            help="The share of a trace, at its end, to hold out from the search and check the result on.",
        ),
    ] = 1 / 3
    margin: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            parser=share("--margin", 0, 10),
            help="The most that a safety margin, for more traffic or slower pods, may add to the cost. With 0 the "
            "settings fit this traffic alone.",
        ),
    ] = 0.5
    pod_size: Annotated[
        bool, typer.Option("--pod-size", help="Also search pods with a quarter to four times the CPU request.")
    ] = False


@grouped
def tune(
    scenario: ScenarioArgument,
    mode: Modes = "reactive,adaptive",
    *,
    search: SearchFlags,
    price: Price = None,
    fail_if: FailIf = None,
    changes: LayerFlags,
    jobs: Jobs = None,
    dask: Dask = None,
    details: Details = False,
    files: OutputFlags,
) -> None:
    """Find the cheapest autoscaler settings that meet your SLO, and write them as YAML.

    Example: capsim tune traffic.csv --manifest app.yaml --set workload.service_time=20ms
    """
    from capsim.cli.commands.tune_output import commands, print_tuning
    from capsim.cli.verdict_output import NOT_PASSED
    from capsim.experiment.running import at_price, check_price
    from capsim.experiment.tuning import tuner
    from capsim.experiment.tuning.as_json import tuning_data
    from capsim.experiment.tuning.handover import write_files
    from capsim.experiment.tuning.planning import Effort, plan_tuning
    from capsim.records.files import check_room, claim_path

    loaded = at_price(changes.layers(), price).load(scenario, mode)
    check_price(loaded.arms, price)
    request = plan_tuning(loaded, Effort(**asdict(search)), fail_if or ())
    check_room(files.out, runs=1, rows=0)
    journal = journal_path(files.out, "tune", (scenario, loaded.layers, mode, search.seed))
    with watched_workers(jobs, dask, journal, "Tuning") as workers:
        tuning = tuner.tune(workers, request)
        written = write_files(tuning, files.out)
        if files.figure_format:
            from capsim.report.tuning_figure import plot_frontier

            plot_frontier(tuning, figure := claim_path(files.out, written.csv.stem, f".{files.figure_format}"))
            written = written._replace(figure=figure)
    if files.as_json:
        counts = {"simulated_runs": workers.runs, "resumed_runs": workers.resumed}
        output.print_json(tuning_data(tuning, written) | {"commands": commands(tuning, written)} | counts)
    else:
        print_tuning(tuning, written, claim_path(files.out, written.csv.stem, ".txt"), details)
    for failure in tuning.failures:
        output.fail(failure)
    if tuning.failures:
        raise typer.Exit(NOT_PASSED)
