"""Scores forecasters on recorded traffic: each is given one sample at a time, and then asked about a later one."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsim.control.forecasting import FORECASTERS, Forecaster, create_forecaster
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.pipes import keeping_pipes
from capsim.inputs.traces import Trace, read_trace
from capsim.inputs.traces.wording import counted
from capsim.scenario.curve import Floats
from capsim.scenario.load import TraceOptions, builtin_scenarios
from capsim.units import format_duration

_DEFAULT_HORIZON = 60
_LISTED_REASONS = 3
_NO_TARGET = -1
_WHOLE_BIN = 0.8
"""Of a step. A first or last bin that is shorter was cut off by the export."""
_ROUNDING = 1e-9
"""Of the rate. An error this small is arithmetic, not an under-prediction."""


class ForecastErrors(NamedTuple):
    """In requests a second. None divides by a rate, so all hold at zero traffic."""

    mae: float
    rmse: float
    bias: float
    """The mean of forecast less actual."""
    under_share: float
    """Of all forecasts, those that were too low."""
    under_mean: float
    """The mean shortfall of those alone."""
    under_worst: float
    worst_position: int | None

    def skill(self, last_value: "ForecastErrors") -> float | None:
        """The share of the last value's error that is gone. None where the last value has none to speak of."""
        ratio = self.mae / last_value.mae if last_value.mae else math.inf
        return 1 - ratio if math.isfinite(ratio) else None


class ForecastScore(NamedTuple):
    """One forecaster at one horizon."""

    forecaster: str
    horizon: float
    origins: int
    errors: ForecastErrors
    skill: float | None
    worst_at: str | None
    fallbacks: Counter[str]
    """How many origins fell back, by reason."""

    @property
    def fallback_share(self) -> float:
        return self.fallbacks.total() / self.origins

    @property
    def main_fallbacks(self) -> list[tuple[str, int]]:
        return self.fallbacks.most_common(_LISTED_REASONS)

    def as_data(self) -> dict[str, Any]:
        errors = self.errors
        return {
            "forecaster": self.forecaster,
            "horizon_s": self.horizon,
            "origins": self.origins,
            "mae_rps": errors.mae,
            "rmse_rps": errors.rmse,
            "bias_rps": errors.bias,
            "skill": self.skill,
            "under_share": errors.under_share,
            "under_mean_rps": errors.under_mean,
            "under_worst_rps": errors.under_worst,
            "under_worst_at": self.worst_at,
            "fallback_share": self.fallback_share,
            "fallbacks": [{"reason": reason, "origins": count} for reason, count in self.main_fallbacks],
        }


class ObservedBins(NamedTuple):
    """The centre and the rate of each observed bin. Anything interpolated would hand a forecaster the future."""

    times: Floats
    rates: Floats
    trace: Trace

    def when(self, position: int) -> str:
        """The start of a sample's bin, as `load.start` takes it."""
        edges = self.trace.bins.edges
        return self.trace.when(float(edges[np.searchsorted(edges, self.times[position]) - 1]))


class Backtest(NamedTuple):
    source: str
    samples: ObservedBins
    scores: list[ForecastScore]
    """By horizon, then forecaster. At one horizon all are scored on the same origins, fallen back or not."""
    notes: list[str]

    def as_data(self) -> dict[str, Any]:
        results = [score.as_data() for score in self.scores]
        return {"file": self.source, "trace": self.samples.trace.as_data(), "results": results, "notes": self.notes}


def run_backtest(
    source: str, options: TraceOptions, forecasters: Sequence[str] = (), horizons: Sequence[float] = ()
) -> Backtest:
    """`source` is a trace, or a scenario that names one. By default every forecaster looks a minute ahead."""
    by_name = {name: create_forecaster(name) for name in forecasters or FORECASTERS.names()}
    samples, notes = _read_samples(source, options)
    step = samples.trace.step
    notes += [
        f"The trace has a value every {format_duration(step)}, so the horizon of {format_duration(horizon)} "
        f"became {format_duration(whole)}."
        for horizon in horizons
        if not math.isclose(whole := _in_whole_steps(horizon, step), horizon)
    ]
    rounded = sorted({_in_whole_steps(horizon, step) for horizon in horizons or [_DEFAULT_HORIZON]})
    targets = {horizon: _targets(samples, horizon) for horizon in rounded}
    scores = [score for name, each in by_name.items() for score in _roll(name, each, samples, targets)]
    return Backtest(source, samples, sorted(scores, key=lambda score: score.horizon), notes)


def _read_samples(source: str, options: TraceOptions) -> tuple[ObservedBins, list[str]]:
    notes = []
    if source in builtin_scenarios() or Path(source).suffix.lower() in (".yaml", ".yml"):
        load = load_scenario(source).load
        if load.trace is None:
            raise InputError(
                f"The scenario {source} has stages, and a backtest needs recorded traffic. "
                "Name a trace, or a scenario with one, such as flash-crowd."
            )
        if load.start or load.duration or load.peak_rps or load.speedup != 1:
            notes.append(
                "The scenario's whole trace is scored as it was recorded, without start, duration, peak_rps or speedup."
            )
        given = {key: value for key, value in options if value is not None}
        source, options = load.trace, load.of_whole_file().changed(**given)
    with keeping_pipes():
        trace = _read_in_whole_bins(source, options.changed(gaps=options.gaps or "bridge"))  # gaps are left out below
    notes += trace.notes
    bins, is_observed = trace.bins, trace.is_observed
    if bridged := int((~is_observed).sum()):
        notes.append(
            f"The backtest leaves out {counted(bridged, 'bridged bin')}: no forecaster sees one, or is scored on one."
        )
    is_observed[[0, -1]] &= bins.widths[[0, -1]] >= _WHOLE_BIN * trace.step
    return ObservedBins(bins.centres[is_observed], bins.rates[is_observed], trace), notes


def _read_in_whole_bins(source: str, options: TraceOptions) -> Trace:
    """At another step a replay shares one value between two bins, and then the first gives away part of the second."""
    asked = read_trace(source, options)
    if options.step is None or asked.unit == "request":
        return asked
    try:
        own = read_trace(source, options.changed(step=None))
    except InputError:  # the file has no step of its own
        return asked
    if own.unit != asked.unit:
        return asked
    multiple = options.step / own.step
    if round(multiple) < 1 or abs(multiple - round(multiple)) > 1e-6:
        step = format_duration(own.step)
        raise InputError(
            f"{source} has a value every {step}. A step of {format_duration(options.step)} would split values between "
            f"bins, which leaks the future. Leave --step out, or make it a multiple of {step}."
        )
    own_edges = own.bins.edges
    wanted = np.arange(own.bins.start, own.bins.end, options.step)
    edges = np.union1d(own_edges[np.searchsorted(own_edges, wanted - own.step / 2)], own_edges[-1:])
    return replace(own, bins=own.bins.resampled(edges), step=options.step)


def _in_whole_steps(horizon: float, step: float) -> float:
    """Rounded up, since between bins there is nothing to score against."""
    return round(max(math.ceil(horizon / step - 1e-9), 1) * step, 6)


def _targets(samples: ObservedBins, horizon: float) -> NDArray[np.intp]:
    """For each sample, the position of the one that is `horizon` later, to within half a step."""
    times, step = samples.times, samples.trace.step
    wanted = times + horizon
    after = np.searchsorted(times, wanted).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(np.abs(times[before] - wanted) < np.abs(times[after] - wanted), before, after)
    is_found = np.abs(times[nearest] - wanted) < step / 2
    if not is_found.any():
        raise InputError(
            f"The trace has {counted(len(times), 'whole bin')} of {format_duration(step)}, and no two are "
            f"{format_duration(horizon)} apart. Use a longer trace, or a shorter --horizon or --step."
        )
    return np.where(is_found, nearest, _NO_TARGET)


def _roll(
    name: str, forecaster: Forecaster, samples: ObservedBins, targets: Mapping[float, NDArray[np.intp]]
) -> list[ForecastScore]:
    forecasts = {horizon: np.zeros(len(samples.times)) for horizon in targets}
    fallbacks: dict[float, Counter[str]] = {horizon: Counter() for horizon in targets}
    for origin, (time, rate) in enumerate(zip(map(float, samples.times), map(float, samples.rates), strict=True)):
        forecaster.add(time, rate)
        for horizon, target in targets.items():
            if target[origin] != _NO_TARGET:
                forecasts[horizon][origin] = forecaster.forecast(horizon)
                if reason := forecaster.fallback:
                    fallbacks[horizon][reason] += 1

    scores = []
    for horizon, target in targets.items():
        origins = np.flatnonzero(target != _NO_TARGET)
        actual = samples.rates[target[origins]]
        errors = _measure_errors(forecasts[horizon][origins], actual)
        skill = errors.skill(_measure_errors(samples.rates[origins], actual))
        worst_at = None if errors.worst_position is None else samples.when(target[origins[errors.worst_position]])
        scores.append(ForecastScore(name, horizon, len(origins), errors, skill, worst_at, fallbacks[horizon]))
    return scores


def _measure_errors(forecasts: Floats, actual: Floats) -> ForecastErrors:
    errors = forecasts - actual
    errors[np.abs(errors) <= _ROUNDING * actual] = 0
    scale = float(np.abs(errors).max()) or 1.0  # a wild forecast must not overflow a sum or a square
    scaled = errors / scale
    shortfalls = -errors[errors < 0]
    return ForecastErrors(
        mae=scale * float(np.abs(scaled).mean()),
        rmse=scale * math.sqrt(np.square(scaled).mean()),
        bias=scale * float(scaled.mean()),
        under_share=len(shortfalls) / len(errors),
        under_mean=float(shortfalls.mean()) if shortfalls.size else 0.0,
        under_worst=float(shortfalls.max(initial=0)),
        worst_position=int(errors.argmin()) if shortfalls.size else None,
    )
