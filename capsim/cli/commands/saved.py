"""`capsim compare`, `plot` and `report`: what saved runs show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import (
    OUTPUT,
    EqualCost,
    FlagGroup,
    Jobs,
    Json,
    Price,
    SavedRuns,
    TableFormat,
    Title,
    VerdictFlags,
    chosen_format,
    grouped,
    output_file,
)
from capsim.errors import InputError

if TYPE_CHECKING:
    from capsim.records.reading import RunFiles
    from capsim.records.record import Record


class FigureView(StrEnum):
    time = "time"
    trade_off = "trade-off"


@dataclass(frozen=True)
class RivalFlags(FlagGroup):
    equal_cost: EqualCost = False
    jobs: Jobs = None

    def search(self, records: Sequence["Record"]) -> None:
        """If asked to, give each record its best rival."""
        from capsim.cli.verdict_output import searching_workers
        from capsim.experiment.saved_runs import add_equal_cost

        if self.equal_cost and records:
            with searching_workers(self.jobs) as workers:
                add_equal_cost(workers, records)


@grouped
def compare(
    csvs: SavedRuns,
    style: TableFormat = None,
    brief: Annotated[
        bool,
        typer.Option("--brief", help="Print only misses, cost, saving and the miss factor.", rich_help_panel=OUTPUT),
    ] = False,
    *,
    verdict: VerdictFlags,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Give the verdict on saved runs, as a table, Markdown, LaTeX or JSON.

    Example: capsim compare reports/spike-*.csv --format markdown
    """
    from capsim.analysis.gates import check_windows, parse_gates
    from capsim.cli import verdict_output
    from capsim.experiment.saved_runs import read_runs
    from capsim.report.tables import brief_table, verdict_table

    style = chosen_format(style, as_json)
    runs = read_runs(csvs, verdict.price)
    records = [run.record for run in runs]
    is_searched = verdict.equal_cost or any(record.best_rival for record in records)
    gates = parse_gates(verdict.fail_if or (), [record.mode for record in records], is_searched)
    check_windows(gates, (record.scenario.slo for record in records))
    RivalFlags(verdict.equal_cost, jobs).search(records)
    if not verdict_output.show(runs, style, gates, {}, tabulate=brief_table if brief else verdict_table):
        raise typer.Exit(verdict_output.NOT_PASSED)


@grouped
def plot(
    csvs: SavedRuns,
    figure: Annotated[Path, output_file("The .png, .svg or .pdf file to write.")],
    view: Annotated[
        FigureView, typer.Option(help="What to draw: load, latency and replicas over time, or SLO misses against cost.")
    ] = FigureView.time,
    title: Title = None,
    *,
    rival: RivalFlags,
    price: Price = None,
    as_json: Json = False,
) -> None:
    """Draw saved runs, at the size of a paper's column.

    Example: capsim plot reports/spike-*.csv -o spike.pdf

    Example: capsim plot reports/spike-*.csv --view trade-off --equal-cost -o trade-off.pdf
    """
    from capsim.experiment.saved_runs import read_runs
    from capsim.records.reading import read_run
    from capsim.report.comparison import plot_comparison
    from capsim.report.figures import check_figure_path, save_figure
    from capsim.report.trade_off import trade_off_figure

    check_figure_path(figure)
    if view is FigureView.trade_off:
        records = [run.record for run in read_runs(csvs, price)]
        rival.search(records)
        save_figure(trade_off_figure(records, title), figure)
    elif rival.equal_cost:
        raise InputError("The best rival has no course over time. Add --view trade-off.")
    elif price is not None:
        raise InputError("The figure over time shows no cost. Add --view trade-off, or leave out --price.")
    else:
        runs = [read_run(csv) for csv in csvs]
        for run in runs:
            if run.record is None:
                output.warn(f"{run.path} has no .json beside it, so its SLO and validity are unknown.")
        plot_comparison(runs, figure, title)
    if as_json:
        output.print_json({"figure": figure})
    else:
        output.print_line(f"Wrote {figure}")


@grouped
def report(
    csvs: SavedRuns,
    page: Annotated[Path, output_file("The .html file to write.")],
    title: Title = None,
    *,
    rival: RivalFlags,
    price: Price = None,
    as_json: Json = False,
) -> None:
    """Write one web page about saved runs: the verdict, charts, decisions and validity.

    Example: capsim report reports/spike-*.csv -o spike.html
    """
    from capsim.analysis.verdict import judge
    from capsim.report.html.page import check_page_path, render_page, write_page
    from capsim.scenario.remarks import Remarks, announce

    check_page_path(page, csvs)
    runs = _read_even_unfinished(csvs, price)
    _warn_of_flaws(runs)
    records = [run.record for run in runs if run.record and run.record.summary]
    rival.search(records)
    verdict = judge(records) if records else None
    write_page(render_page(runs, verdict, title), page)
    remarks = verdict.remarks if verdict else Remarks()
    announce(remarks)
    if as_json:
        output.print_json({"html": page, **remarks.as_data()})
    else:
        output.print_line(f"Wrote {page}")


def _read_even_unfinished(csvs: Sequence[Path], price: float | None) -> list["RunFiles"]:
    """Refuses what `capsim compare` refuses, except a killed run and a CSV that has no record."""
    from capsim.analysis.comparable import check_comparable
    from capsim.experiment.saved_runs import checked_record
    from capsim.records.reading import read_run

    runs = [read_run(csv) for csv in dict.fromkeys(csvs)]
    records = {str(run.path): run.record for run in runs if run.record}
    check_comparable(list(records.values()), list(records), allow_killed=True)
    return [replace(run, record=checked_record(run).at_price(price)) if run.record else run for run in runs]


def _warn_of_flaws(runs: Sequence["RunFiles"]) -> None:
    for run in runs:
        if run.record is None:
            output.warn(f"{run.path} has no .json beside it, so the verdict leaves it out.")
        elif run.record.summary is None:
            output.warn(f"{run.path} is of a run that was killed, or is still going, so the verdict leaves it out.")
        else:
            for problem in run.record.problems:
                output.warn(f"{run.path} is invalid: {problem}.")
