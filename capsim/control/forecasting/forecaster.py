"""What a forecaster is told and answers, and the guard that keeps bad samples and bad forecasts apart from it."""

from abc import ABC, abstractmethod
from math import inf
from numbers import Real

from capsim.errors import CapsimError

ONE_SAMPLE = "only one sample, so the last value stands"


class Forecaster(ABC):
    """Forecasts the arrival rate from its past. It is made with no arguments, and does no I/O."""

    @abstractmethod
    def add(self, time: float, rate: float) -> None:
        """Requests a second at a calendar time. Times rise, by steps that may change: history is coarser than live."""

    @abstractmethod
    def forecast(self, horizon: float) -> float:
        """The rate `horizon` seconds after the latest sample, of which there is at least one."""

    @property
    def fallback(self) -> str | None:
        """While it cannot forecast in its own way, why not and what it does instead."""
        return None


class LastValue(Forecaster):
    """The rate stays as it is. A forecaster that cannot beat this has no use."""

    def __init__(self) -> None:
        self._rate = 0.0

    def add(self, time: float, rate: float) -> None:
        self._rate = rate

    def forecast(self, horizon: float) -> float:
        return self._rate


class Guarded(Forecaster):
    """Any forecaster, with forecasts that are finite and never negative. `fallback` covers the latest one."""

    def __init__(self, kind: type[Forecaster]) -> None:
        self._name = f"{kind.__module__}:{kind.__qualname__}"
        self._time, self._rate = -inf, 0.0
        self._bad_sample: str | None = None
        self._bad_forecast: str | None = None
        try:
            self._inner = kind()
        except Exception as error:  # a user's code may raise anything
            raise self._failure("its constructor, which is given no arguments", error) from error

    def add(self, time: float, rate: float) -> None:
        if not (self._time < time < inf and 0 <= rate < inf):
            self._bad_sample = "the latest sample was out of order or not a rate, so it is left out"
            return
        self._time, self._rate = time, rate
        self._bad_sample = self._bad_forecast = None
        try:
            self._inner.add(time, rate)
        except Exception as error:
            raise self._failure(f"add({time!r}, {rate!r})", error) from error

    def forecast(self, horizon: float) -> float:
        if self._time == -inf:
            return 0.0
        if not 0 <= horizon < inf:
            self._bad_forecast = "the horizon is not a time ahead, so the last value stands"
            return self._rate
        try:
            answer: object = self._inner.forecast(horizon)
            rate = answer if type(answer) is float else _as_float(answer)
        except Exception as error:
            raise self._failure(f"forecast({horizon!r})", error) from error
        if 0 <= rate < inf:
            self._bad_forecast = None
            return rate
        if -inf < rate < 0:
            self._bad_forecast = "the forecast was negative, so it is zero"
            return 0.0
        self._bad_forecast = "the forecast was not a finite number, so the last value stands"
        return self._rate

    @property
    def fallback(self) -> str | None:
        if self._time == -inf:
            return "no samples yet, so the forecast is zero"
        try:
            own = self._inner.fallback
            return self._bad_forecast or self._bad_sample or (str(own) if own else None)
        except Exception as error:
            raise self._failure("fallback", error) from error

    def _failure(self, where: str, error: Exception) -> CapsimError:
        return CapsimError(
            f"The forecaster {self._name} failed in {where}: {type(error).__name__}: {error}. "
            "Fix it, or choose another forecaster."
        )


def _as_float(answer: object) -> float:
    """Infinite for what is no number, or too large a one."""
    try:
        return float(answer) if isinstance(answer, Real) and not isinstance(answer, bool) else inf
    except OverflowError:
        return inf
