"""The Predictive Horizontal Pod Autoscaler (v0.13.2): it forecasts the HPA formula's replicas, not the load."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import fmean, linear_regression
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from capsim.control.policy import Decision, Service
from capsim.control.published.method import TARGETS, Method, MethodSettings, rounded_up
from capsim.settings import Count, Duration, Number

_Share = Annotated[Number, Field(ge=0, le=1)]
_UpToAnHour = Annotated[Duration, Field(le=3600)]
_UP_PERIOD, _UP_PODS = 60, 4


class PhpaSettings(MethodSettings):
    model: Literal["linear", "holt-winters"] = "linear"
    """A least-squares line, or additive Holt-Winters one step ahead."""
    look_ahead: _UpToAnHour = 10
    """How far ahead the line is read."""
    history_size: Annotated[Count, Field(ge=1, le=1000)] = 6
    """Past replica counts that the line is fitted to, beside the new one."""
    alpha: _Share = 0.9
    """Holt-Winters' weight for level."""
    beta: _Share = 0.9
    """Its weight for trend."""
    gamma: _Share = 0.9
    """Its weight for season."""
    season: Annotated[Count, Field(ge=2, le=240)] = 6
    """A season's length, in steps of 15 s."""
    stored_seasons: Annotated[Count, Field(ge=2, le=10)] = 4
    """Seasons kept."""
    tolerance: _Share = 0.1
    """As the HPA's."""
    down_window: _UpToAnHour = 300
    """How long the highest size is held, in place of `scaler.down_delay`."""


def holt_winters(series: Sequence[float], season: int, alpha: float, beta: float, gamma: float) -> float:
    """The next value, with an additive trend and season. The first two seasons give the initial state.

    >>> round(holt_winters([1, 5, 3, 7, 5, 9], season=2, alpha=0.9, beta=0.9, gamma=0.9), 9)
    7.0
    """
    first = fmean(series[:season])
    trend = (fmean(series[season : 2 * season]) - first) / season
    level = first - trend * (season + 1) / 2
    offsets = deque(value - level - trend * (place + 1) for place, value in enumerate(series[:season]))
    for value in series:
        offset, expected = offsets.popleft(), level + trend
        offsets.append(gamma * (value - expected) + (1 - gamma) * offset)
        last, level = level, alpha * (value - offset) + (1 - alpha) * expected
        trend = beta * (level - last) + (1 - beta) * trend
    return level + trend + offsets[0]


class Phpa(Method):
    source = "the Predictive HPA (jthomperoo, v0.13.2)"
    differs = "works out CPU use from the request rate"
    settings_model = PhpaSettings
    search_space: ClassVar = {
        "target": TARGETS,
        "look_ahead": ("10s", "30s", "1m", "2m"),
        "history_size": (3, 6, 12, 24),
        "down_window": ("30s", "1m", "2m", "5m"),
    }
    holds_floor = True

    def __init__(self, service: Service, settings: PhpaSettings) -> None:
        super().__init__(service, settings)
        self._needed, stored = 2, settings.history_size
        if settings.model == "holt-winters":
            self._needed = max(2 * settings.season, 10 + settings.season // 2 * 2)
            stored = max(settings.season * settings.stored_seasons, self._needed)
        self._proposals: deque[int] = deque(maxlen=stored + 1)
        self._wanted: deque[int] = deque(maxlen=max(1, math.ceil(settings.down_window / self.interval)))
        self._sizes: deque[int] = deque(maxlen=round(_UP_PERIOD / self.interval))
        self._floor = 0

    def _size(self, rate: float, ready: int, pods_per_rps: float) -> Decision:
        pods = rate * pods_per_rps
        proposal = ready if abs(pods - ready) <= self.settings.tolerance * ready else rounded_up(pods)
        self._proposals.append(proposal)
        reason = f"{proposal} pods for {self._target} % CPU now, "
        if len(self._proposals) < self._needed:
            wanted, reason = proposal, reason + f"no forecast from under {self._needed} readings"
        else:
            forecast = rounded_up(self._forecast())
            wanted, reason = max(proposal, forecast), reason + f"{forecast} forecast"
        wanted = min(wanted, self.service.max_replicas)
        self._floor = floor = self._within_behavior(wanted, max(ready, self._floor, self.service.min_replicas))
        return Decision(floor, reason + (", holding" if floor > wanted else ", rising by steps" * (floor < wanted)))

    def _forecast(self) -> float:
        settings, series = self.settings, list(self._proposals)
        if settings.model == "holt-winters":
            return holt_winters(series, settings.season, settings.alpha, settings.beta, settings.gamma)
        slope, now = linear_regression(range(1 - len(series), 1), series)
        return float(now + slope * settings.look_ahead / self.interval)

    def _within_behavior(self, wanted: int, current: int) -> int:
        self._wanted.append(wanted)
        self._sizes.append(current)
        if wanted <= current:
            return min(current, max(self._wanted))
        before = min(self._sizes)
        return min(wanted, max(current, before + _UP_PODS, 2 * before))
