"""`capsim backtest`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import FlagGroup, Json, grouped
from capsim.cli.options.traffic import TraceArgument, TraceFlags
from capsim.cli.options.values import duration
from capsim.errors import InputError
from capsim.units import format_duration

if TYPE_CHECKING:
    from capsim.experiment.backtest import Backtest, ForecastScore


_HEADERS = ("Forecaster", "MAE", "RMSE", "Skill", "Too low", "By", "At worst")
_LEGEND = (
    "Errors are in req/s. Skill is the share of the last value's mean absolute error (MAE) that is gone. "
    "The last three columns are under-prediction: how often, by how much on average, and at most."
)


@dataclass(frozen=True)
class ForecastFlags(FlagGroup):
    horizon: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION,...", help="How far ahead to forecast. By default 1m, or one step if that is longer."
        ),
    ] = None
    forecaster: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="The forecasters to score: last-value, line-fit, damped-trend, seasonal or module:Class. "
            "By default, all.",
        ),
    ] = None

    def horizons(self) -> list[float]:
        horizons = [] if self.horizon is None else [duration("--horizon", part) for part in self.horizon.split(",")]
        if 0 in horizons:
            raise InputError("--horizon must be above zero. Write one such as 5m.")
        return horizons

    def forecasters(self) -> list[str]:
        names = [] if self.forecaster is None else [name.strip() for name in self.forecaster.split(",")]
        if "" in names:
            raise InputError("--forecaster has an empty name. Write a list such as last-value,seasonal.")
        return names


@grouped
def backtest(source: TraceArgument, forecasts: ForecastFlags, trace: TraceFlags, as_json: Json = False) -> None:
    """Score forecasters on recorded traffic, showing each only the past.

    Example: capsim backtest traffic.csv --horizon 5m,1h
    """
    from capsim.experiment.backtest import run_backtest

    options, horizons = trace.options(), forecasts.horizons()
    with redirect_stdout(sys.stderr):  # what a user's forecaster prints is no part of the result
        result = run_backtest(source, options, forecasts.forecasters(), horizons)
    if as_json:
        output.print_json(result.as_data())
    else:
        _print(result)


def _print(result: "Backtest") -> None:
    trace = result.samples.trace
    output.print_line(
        f"{result.source}: recorded traffic, {len(result.samples.times):,} bins of {format_duration(trace.step)} "
        f"with a mean of {_rate(trace.mean_rps)} req/s"
    )
    for _, scores in groupby(result.scores, lambda score: score.horizon):
        _print_horizon(list(scores))
    output.print_line(f"\n{_LEGEND}")
    for note in result.notes:
        output.print_line(f"Note: {note}")


def _print_horizon(scores: Sequence["ForecastScore"]) -> None:
    from capsim.inputs.traces.wording import counted

    output.print_line(f"\n{format_duration(scores[0].horizon)} ahead, from {counted(scores[0].origins, 'origin')}")
    output.print_table(_HEADERS, map(_cells, scores))
    if all(score.skill is None for score in scores):
        output.print_line("The last value is never wrong here, so skill is not defined.")
    for score in scores:
        for reason, count in score.main_fallbacks:
            share = _percent(count / score.origins)
            output.print_line(f"{score.forecaster} fell back at {counted(count, 'origin')} ({share}): {reason}.")
        if rest := score.fallbacks.total() - sum(count for _, count in score.main_fallbacks):
            output.print_line(f"{score.forecaster} fell back at {rest:,} more for other reasons.")


def _cells(score: "ForecastScore") -> tuple[str, ...]:
    errors = score.errors
    return (
        score.forecaster,
        _rate(errors.mae),
        _rate(errors.rmse),
        "-" if score.skill is None else _percent(round(score.skill, 3)),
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
