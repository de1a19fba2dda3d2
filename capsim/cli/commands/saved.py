"""`capsim compare`, `plot` and `report`: what saved runs show."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import (
    OUTPUT,
    EqualCost,
    FailIf,
    Jobs,
    Json,
    Price,
    SavedRuns,
    TableFormat,
    Title,
    chosen_format,
    output_file,
)
from capsim.errors import InputError


def compare(
    csvs: SavedRuns,
    style: TableFormat = None,
    brief: Annotated[
        bool,
        typer.Option("--brief", help="Only misses, cost and the miss factor, with intervals.", rich_help_panel=OUTPUT),
    ] = False,
    equal_cost: EqualCost = False,
    jobs: Jobs = None,
    price: Price = None,
    fail_if: FailIf = None,
    as_json: Json = False,
) -> None:
    """Give the verdict on saved runs, as a table, Markdown, LaTeX or JSON.

    Example: capsim compare reports/spike-*.csv --format markdown
    """
    from capsim.analysis.gates import parse_gates
    from capsim.cli import verdict_output
    from capsim.experiment.saved_runs import add_equal_cost, read_runs

    style = chosen_format(style, as_json)
    results = read_runs(csvs)
    is_searched = equal_cost or any(record.frontier for _, record in results)
    gates = parse_gates(fail_if or (), [record.mode for _, record in results], price, is_searched)
    if equal_cost:
        with verdict_output.searching_workers(jobs) as workers:
            add_equal_cost(workers, [record for _, record in results])
    if not verdict_output.show(results, style, price, gates, {}, brief=brief):
        raise typer.Exit(verdict_output.NOT_PASSED)


class View(StrEnum):
    time = "time"
    trade_off = "trade-off"


def plot(
    csvs: SavedRuns,
    figure: Annotated[Path, output_file("A .png, .svg or .pdf file.")],
    view: Annotated[
        View, typer.Option(help="Load, latency and replicas over time; or SLO misses against cost.")
    ] = View.time,
    title: Title = None,
    equal_cost: EqualCost = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Draw saved runs, at the size of a paper's column.

    Example: capsim plot reports/spike-*.csv -o spike.pdf

    Example: capsim plot reports/spike-*.csv --view trade-off --equal-cost -o trade-off.pdf
    """
    from capsim.report.figures import check_figure_path

    check_figure_path(figure)
    if view is View.trade_off:
        _plot_trade_off(csvs, figure, title, equal_cost, jobs)
    elif equal_cost:
        raise InputError("The plain HPA at equal cost has no course over time. Add --view trade-off.")
    else:
        _plot_over_time(csvs, figure, title)
    if as_json:
        output.print_json({"figure": figure})
    else:
        output.print_line(f"Wrote {figure}")


def _plot_over_time(csvs: list[Path], figure: Path, title: str | None) -> None:
    from capsim.records.reading import read_run
    from capsim.report.comparison import plot_comparison

    reports = [read_run(csv) for csv in csvs]
    for report in reports:
        if report.record is None:
            output.warn(f"{report.path} has no .json beside it, so its SLO and validity are unknown.")
    plot_comparison(reports, figure, title)


def _plot_trade_off(csvs: list[Path], figure: Path, title: str | None, equal_cost: bool, jobs: int | None) -> None:
    from capsim.cli.verdict_output import searching_workers
    from capsim.experiment.saved_runs import add_equal_cost, read_runs
    from capsim.report.trade_off import plot_trade_off

    records = [record for _, record in read_runs(csvs)]
    if equal_cost:
        with searching_workers(jobs) as workers:
            add_equal_cost(workers, records)
    plot_trade_off(records, figure, title)


def report(
    csvs: SavedRuns,
    page: Annotated[Path, output_file("An .html file.")],
    title: Title = None,
    equal_cost: EqualCost = False,
    jobs: Jobs = None,
    price: Price = None,
    as_json: Json = False,
) -> None:
    """Write one web page about saved runs: the verdict, charts, decisions and validity.

    Example: capsim report reports/spike-*.csv -o spike.html
    """
    from capsim.analysis.verdict import judge
    from capsim.cli.verdict_output import searching_workers
    from capsim.experiment.recording import SavedRun
    from capsim.experiment.saved_runs import add_equal_cost, checked_record
    from capsim.records.reading import read_run
    from capsim.report.html.page import check_page_path, render_page, write_page
    from capsim.report.html.runs import check_one_experiment
    from capsim.scenario.remarks import Remarks

    check_page_path(page, csvs)
    reports = [read_run(csv) for csv in dict.fromkeys(csvs)]
    check_one_experiment(reports)
    reports = [replace(each, record=checked_record(each)) if each.record else each for each in reports]
    judged = []
    for each in reports:
        if each.record is None:
            output.warn(f"{each.path} has no .json beside it, so the verdict leaves it out.")
        elif each.record.summary is None:
            output.warn(f"{each.path} is of a run that was killed, or is still going, so the verdict leaves it out.")
        else:
            judged.append(SavedRun(each.path, each.record))
            for problem in each.record.problems:
                output.warn(f"{each.path} is invalid: {problem}.")
    if equal_cost and judged:
        with searching_workers(jobs) as workers:
            add_equal_cost(workers, [result.record for result in judged])
    verdict = judge([result.record for result in judged], price) if judged else None
    write_page(render_page(reports, verdict, title), page)
    remarks = verdict.remarks if verdict else Remarks()
    for note in remarks.notes:
        output.say(note)
    for warning in remarks.warnings:
        output.warn(warning)
    if as_json:
        output.print_json({"html": page, **remarks.as_data()})
    else:
        output.print_line(f"Wrote {page}")
