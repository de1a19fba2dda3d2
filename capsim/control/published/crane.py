"""Crane's EffectiveHPA: size for the highest rate that a daily or weekly cycle predicts within the next hour."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from capsim.control.policy import Decision, Service
from capsim.control.published.averages import DAY, Averages
from capsim.control.published.method import TARGETS, Method, MethodSettings, rounded_up
from capsim.control.published.spectrum import MINUTES_A_DAY, Cycle, next_cycle
from capsim.settings import Duration
from capsim.units import format_duration

_STEP = 60
_REFIT = DAY / 2


class CraneSettings(MethodSettings):
    window: Annotated[Duration, Field(ge=_STEP, le=DAY)] = 3600
    """How far ahead it looks: Crane's `predictionWindowSeconds`."""
    history: Annotated[Duration, Field(ge=2 * DAY, le=28 * DAY)] = 3 * DAY
    """How much of the past it fits. A weekly cycle needs `14d`."""


class Crane(Method):
    source = "Crane's EffectiveHPA"
    differs = "turns the forecast rate into pods by a CPU target"
    settings_model = CraneSettings
    search_space: ClassVar = {"target": TARGETS, "window": ("5m", "15m", "30m", "1h", "2h")}

    def __init__(self, service: Service, settings: CraneSettings) -> None:
        self._past = Averages(_STEP, settings.history)
        super().__init__(service, settings, self._past)
        self._cycle: Cycle | None = None
        self._fitted_at = -math.inf

    @property
    def _has_two_days(self) -> bool:
        return len(self._past.means) >= 2 * MINUTES_A_DAY

    def warnings(self) -> Iterator[str]:
        if not self._has_two_days:
            yield (
                f"Crane's forecast needs two days of history and has {len(self._past.means) / 60:.3g} hours, so "
                "it adds no pods until it has seen more. Use a trace that reaches further back, with load.history=3d."
            )
        elif not next_cycle(list(self._past.means)):
            yield (
                "Crane's forecast finds no daily or weekly period in load.history, so it adds no pods. "
                "It looks again every 12h. For a weekly one, set load.history and policies.crane.history to 14d."
            )

    def _size(self, rate: float, ready: int, pods_per_rps: float) -> Decision:
        now, window = self._past.end, self.settings.window
        if not self._has_two_days:
            return Decision(None, "no forecast: under two days of history")
        if not 0 <= now - self._fitted_at < _REFIT:
            self._cycle, self._fitted_at = next_cycle(list(self._past.means)), now
        if self._cycle is None:
            return Decision(None, "no forecast: no daily or weekly period")
        (rates, margin), first = self._cycle, int(now - self._fitted_at) // _STEP
        last = first + int(window // _STEP) + 1
        peak = int(max(rates[first:last] + rates[: max(0, last - len(rates))]))
        reason = (
            f"{peak} req/s within {format_duration(window)} by the {'day' if len(rates) == MINUTES_A_DAY else 'week'}'s"
            f" cycle, with a margin of {margin * 100:.0f} %, at {self._target} % CPU"
        )
        return Decision(rounded_up(peak * pods_per_rps), reason)
