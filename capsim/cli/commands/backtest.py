"""`capsim backtest`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import Json
from capsim.cli.options.traffic import (
    Column,
    DateOrder,
    DecimalMark,
    Step,
    TimeColumn,
    Timezone,
    TraceArgument,
    Unit,
    trace_options,
)
from capsim.cli.options.values import duration
from capsim.errors import InputError
from capsim.units import format_duration

if TYPE_CHECKING:
    from capsim.experiment.backtest.origins import Result


_HEADERS = ("Forecaster", "MAE", "RMSE", "Skill", "Too low", "By", "At worst")
_LEGEND = (
    "Errors are in req/s. Skill is the share of the last value's mean absolute error (MAE) that is gone. "
    "The last three columns are under-prediction: how often, by how much on average, and at most."
)


def backtest(
    source: TraceArgument,
    horizon: Annotated[
        str | None,
        typer.Option(metavar="DURATION,...", help="How far ahead. By default 1m, or one step if that is longer."),
    ] = None,
    forecaster: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...", help="last-value, line-fit, damped-trend, seasonal or module:Class. By default all."
        ),
    ] = None,
    column: Column = None,
    unit: Unit = None,
    step: Step = None,
    time_column: TimeColumn = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    as_json: Json = False,
) -> None:
    """Score forecasters on recorded traffic, showing each only the past.

    Example: capsim backtest traffic.csv --horizon 5m,1h
    """
    from capsim.control.forecasting import FORECASTERS, create_forecaster
    from capsim.experiment.backtest.origins import run_backtest, whole_steps
    from capsim.experiment.backtest.samples import read_samples

    options = trace_options(column, unit, step, time_column, timezone, date_order, decimal)
    horizons = [] if horizon is None else [duration("--horizon", part) for part in horizon.split(",")]
    if 0 in horizons:
        raise InputError("--horizon must be above zero. Write one such as 5m.")
    names = FORECASTERS.names() if forecaster is None else [name.strip() for name in forecaster.split(",")]
    if "" in names:
        raise InputError("--forecaster has an empty name. Write a list such as last-value,seasonal.")
    notes: list[str] = []
    with redirect_stdout(sys.stderr):  # what a user's forecaster prints is no part of the result
        forecasters = {name: create_forecaster(name) for name in names}
        samples = read_samples(source, options, notes.append)
        results = run_backtest(samples, forecasters, whole_steps(horizons, samples.trace.step, notes.append))

    if as_json:
        trace = samples.trace.as_data()
        output.print_json(
            {"file": source, "trace": trace, "results": [result.as_data() for result in results], "notes": notes}
        )
        return
    output.print_line(
        f"{source}: recorded traffic, {len(samples.times):,} bins of {format_duration(samples.trace.step)} "
        f"with a mean of {_rate(samples.trace.mean_rps)} req/s"
    )
    for ahead in dict.fromkeys(result.horizon for result in results):
        _print_horizon([result for result in results if result.horizon == ahead])
    output.print_line(f"\n{_LEGEND}")
    for sentence in notes:
        output.print_line(f"Note: {sentence}")


def _print_horizon(results: Sequence["Result"]) -> None:
    from capsim.inputs.traces.reading import counted

    output.print_line(f"\n{format_duration(results[0].horizon)} ahead, from {counted(results[0].origins, 'origin')}")
    output.print_table(_HEADERS, map(_cells, results))
    if all(result.skill is None for result in results):
        output.print_line("The last value is never wrong here, so skill is not defined.")
    for result in results:
        for reason, count in result.main_fallbacks:
            share = _percent(count / result.origins)
            output.print_line(f"{result.forecaster} fell back at {counted(count, 'origin')} ({share}): {reason}.")
        if rest := result.fallbacks.total() - sum(count for _, count in result.main_fallbacks):
            output.print_line(f"{result.forecaster} fell back at {rest:,} more for other reasons.")


def _cells(result: "Result") -> tuple[str, ...]:
    errors = result.errors
    return (
        result.forecaster,
        _rate(errors.mae),
        _rate(errors.rmse),
        "-" if result.skill is None else _percent(round(result.skill, 3)),
        _percent(errors.under_share),
        _rate(errors.under_mean),
        _rate(errors.under_worst),
    )


def _rate(rps: float) -> str:
    return f"{rps:,.0f}" if 100 <= rps < 1e12 else f"{rps:.3g}"


def _percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1 %"
    return f"{100 * share:z.1f} %" if abs(share) < 1e4 else f"{100 * share:.3g} %"
