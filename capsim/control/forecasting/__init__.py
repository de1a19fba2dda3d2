"""Forecasts of the arrival rate from its past. docs/method/forecasting.md is the manual."""

from typing import Annotated

from pydantic import AfterValidator

from capsim.control.forecasting.forecaster import Forecaster, Guarded, LastValue
from capsim.control.forecasting.models import DampedTrend, LineFit, Seasonal, StretchingLineFit
from capsim.errors import InputError
from capsim.plugins import Catalogue

__all__ = ["FORECASTERS", "Forecaster", "ForecasterName", "LineFit", "create_forecaster"]

FORECASTERS: Catalogue[Forecaster] = Catalogue(
    "forecaster",
    "capsim.forecasters",
    Forecaster,
    {"last-value": LastValue, "line-fit": StretchingLineFit, "damped-trend": DampedTrend, "seasonal": Seasonal},
)


def _findable(name: str) -> str:
    try:
        FORECASTERS.find(name)
    except InputError as error:
        raise ValueError(str(error)) from None
    return name


ForecasterName = Annotated[str, AfterValidator(_findable)]


def create_forecaster(name: str) -> Forecaster:
    """A new forecaster by name or `module:Class`, whose forecasts are finite and never negative.

    >>> forecaster = create_forecaster("seasonal")
    >>> forecaster.add(time=0, rate=12.0)
    >>> forecaster.forecast(horizon=60), forecaster.fallback
    (12.0, 'under 1 day of history, so the last value stands')
    """
    return Guarded(FORECASTERS.find(name))
