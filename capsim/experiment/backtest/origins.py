"""Rolling origin: a forecaster is given one sample at a time, and after each is asked about a later one."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsim.control.forecasting import Forecaster
from capsim.errors import InputError
from capsim.experiment.backtest.errors import Errors, measure_errors
from capsim.experiment.backtest.samples import Samples
from capsim.inputs.traces.reading import counted
from capsim.units import format_duration

_DEFAULT_HORIZON = 60
_LISTED_REASONS = 3
_NO_TARGET = -1


class Result(NamedTuple):
    """One forecaster at one horizon."""

    forecaster: str
    horizon: float
    origins: int
    errors: Errors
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


def whole_steps(horizons: Sequence[float], step: float, note: Callable[[str], None]) -> list[float]:
    """Each horizon rounded up to whole steps, since between bins there is nothing to score against."""
    rounded = set()
    for horizon in horizons or [_DEFAULT_HORIZON]:
        whole = round(max(math.ceil(horizon / step - 1e-9), 1) * step, 6)
        if horizons and not math.isclose(whole, horizon):
            note(
                f"The trace has a value every {format_duration(step)}, so the horizon of {format_duration(horizon)} "
                f"became {format_duration(whole)}."
            )
        rounded.add(whole)
    return sorted(rounded)


def run_backtest(samples: Samples, forecasters: Mapping[str, Forecaster], horizons: Sequence[float]) -> list[Result]:
    """By horizon, then forecaster. At one horizon all are scored on the same origins, fallen back or not."""
    targets = {horizon: _targets(samples, horizon) for horizon in horizons}
    results = [result for name, each in forecasters.items() for result in _roll(name, each, samples, targets)]
    return sorted(results, key=lambda result: result.horizon)


def _targets(samples: Samples, horizon: float) -> NDArray[np.intp]:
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
    name: str, forecaster: Forecaster, samples: Samples, targets: Mapping[float, NDArray[np.intp]]
) -> list[Result]:
    forecasts = {horizon: np.zeros(len(samples.times)) for horizon in targets}
    fallbacks: dict[float, Counter[str]] = {horizon: Counter() for horizon in targets}
    for origin, (time, rate) in enumerate(zip(map(float, samples.times), map(float, samples.rates), strict=True)):
        forecaster.add(time, rate)
        for horizon, target in targets.items():
            if target[origin] != _NO_TARGET:
                forecasts[horizon][origin] = forecaster.forecast(horizon)
                if reason := forecaster.fallback:
                    fallbacks[horizon][reason] += 1

    results = []
    for horizon, target in targets.items():
        origins = np.flatnonzero(target != _NO_TARGET)
        actual = samples.rates[target[origins]]
        errors = measure_errors(forecasts[horizon][origins], actual)
        skill = errors.skill(measure_errors(samples.rates[origins], actual))
        worst_at = None if errors.worst_position is None else samples.when(target[origins[errors.worst_position]])
        results.append(Result(name, horizon, len(origins), errors, skill, worst_at, fallbacks[horizon]))
    return results
