"""`capsim trace show` and `capsim trace fetch`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import Json, grouped, output_file
from capsim.cli.options.login import LoginFlags
from capsim.cli.options.traffic import (
    Column,
    PrometheusUrl,
    Since,
    TraceFlags,
    Unit,
    Until,
    time_range,
)
from capsim.cli.options.values import duration
from capsim.errors import InputError, shell_join
from capsim.inputs.pipes import STDIN, is_pipe

if TYPE_CHECKING:
    from capsim.inputs.traces import Trace
    from capsim.scenario.load import TraceOptions


app = typer.Typer(help="Inspect recorded traffic, or fetch it from Prometheus.", no_args_is_help=True)

_VALUES = {
    "rate": "rates",
    "count": "counts of requests in each step",
    "counter": "a running total of requests",
    "request": "one row a request",
}


@app.command()
@grouped
def show(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A series, a log or an export; - is stdin.")],
    *,
    reading: TraceFlags,
    figure: Annotated[Path | None, output_file("Draw it in a .png, .svg or .pdf file.")] = None,
    as_json: Json = False,
) -> None:
    """Say how a traffic file is understood.

    Example: capsim trace show traffic.csv --unit rate -o traffic.png
    """
    from capsim.inputs.traces import read_trace

    options = reading.options()
    if figure:
        from capsim.report.figures import check_figure_path

        check_figure_path(figure)
    trace = read_trace(file, options)
    if figure:
        from capsim.report.trace_figure import plot_trace

        plot_trace(trace, figure, Path(file).name)
    if as_json:
        output.print_json({"file": file, **trace.as_data(), "figure": figure})
        return
    _describe(trace, output.print_line)
    if figure:
        output.print_line(f"Wrote {figure}")
    _suggest_a_run(file, options)


@app.command()
@grouped
def fetch(
    url: PrometheusUrl,
    query: Annotated[
        str, typer.Option(metavar="PROMQL", help="PromQL for the traffic, such as sum(rate(http_requests_total[2m])).")
    ],
    since: Since,
    until: Until = "now",
    step: Annotated[str, typer.Option(metavar="DURATION", help="The time between points.")] = "1m",
    column: Column = None,
    unit: Unit = None,
    *,
    login: LoginFlags,
    file: Annotated[Path | None, output_file("Write the CSV here, not to stdout.")] = None,
    as_json: Json = False,
) -> None:
    """Save the traffic that a Prometheus recorded, as a CSV trace.

    Example: capsim trace fetch --prometheus http://localhost:9090 --query http_requests_total --since 7d -o week.csv
    """
    from capsim.inputs.traces.fetching import csv_lines, fetch_trace, save_csv
    from capsim.scenario.load import TraceOptions

    options, seconds = TraceFlags(column, unit, step).options(), duration("--step", step)
    if file is None and as_json:
        raise InputError("--json and the CSV cannot share stdout. Name a file for the CSV, as in -o traffic.csv.")
    if file and (file.is_dir() or file.suffix.lower() in (".yaml", ".yml", ".json", ".parquet", ".gz")):
        raise InputError(f"The trace is written as CSV, and {file} is no name for that. Use one like traffic.csv.")
    start, end = time_range(since, until, seconds)
    trace = fetch_trace(login.open(url), query, start, end, seconds, options)
    if file is None:
        sys.stdout.writelines(csv_lines(trace))
        _describe(trace, output.say)
        return
    save_csv(trace, file)
    if as_json:
        output.print_json({"csv": file, **trace.as_data()})
        return
    _describe(trace, output.print_line)
    output.print_line(f"Wrote {file}")
    _suggest_a_run(str(file), TraceOptions())


def _describe(trace: "Trace", write: Callable[[str], None]) -> None:
    from capsim.inputs.traces.wording import counted, quote, spoken_duration, spoken_rate
    from capsim.units import format_duration

    is_log = trace.unit == "request"
    facts = {
        "Format": trace.format,
        "Time" if is_log else "Traffic": quote(trace.columns[0])
        if len(trace.columns) == 1
        else f"the sum of {len(trace.columns):,} series",
        "Read as": f"{_VALUES[trace.unit]} ({counted(trace.rows, 'request' if is_log else 'value')})",
        "From": trace.when(trace.bins.start),
        "Length": spoken_duration(trace.duration),
        "Step": format_duration(trace.step),
        "Mean": spoken_rate(trace.mean_rps),
        "Peak": f"{spoken_rate(trace.peak_rps)} at {trace.when(trace.peak_time)}",
        "Gaps": f"{len(trace.gaps):,} ({spoken_duration(trace.missing)})" if len(trace.gaps) else "none",
    }
    for label, fact in facts.items():
        write(f"{label:<9}{fact}")
    for note in trace.notes:
        write(f"{'Note':<9}{note}")


def _suggest_a_run(file: str, options: "TraceOptions") -> None:
    given = {key: value for key, value in options.as_data().items() if value is not None}
    settings = [word for key, value in given.items() for word in ("--set", f"load.{key}={value}")]
    source = STDIN if is_pipe(file) else file.removeprefix("builtin:")
    output.say(f"To replay it: {shell_join(['capsim', 'run', source, *settings])}")
    output.say("For your own service, add --manifest FILE and --set workload.service_time=CPU_TIME_OF_A_REQUEST.")
