"""`capsim plot`."""

from pathlib import Path
from typing import Annotated

import typer

from capsim.cli import output


def plot(
    csvs: Annotated[list[Path], typer.Argument(metavar="CSV...", help="Runs that `capsim run` wrote.")],
    figure: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    title: Annotated[str | None, typer.Option(help="Replaces the scenario's name.")] = None,
) -> None:
    """Draw load, latency and replicas of saved runs on one time axis."""
    from capsim.report.comparison import plot_comparison
    from capsim.report.figures import check_figure_path
    from capsim.report.reading import read_report

    check_figure_path(figure)
    reports = [read_report(csv) for csv in csvs]
    for report in reports:
        if report.record is None:
            output.warn(f"{report.path} has no .json beside it, so its SLO and validity are unknown.")
    plot_comparison(reports, figure, title)
    output.print_line(f"Wrote {figure}")
