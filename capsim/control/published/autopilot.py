"""Autopilot's horizontal scaling (Rzadca et al., EuroSys 2020, section 3.3): size for the peak of the last days."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from capsim.control.floor import FloorRule
from capsim.control.policy import Decision, Service
from capsim.control.published.averages import DAY, Averages
from capsim.control.published.method import TARGETS, Method, MethodSettings, rounded_up
from capsim.settings import Duration, PositiveDuration
from capsim.units import format_duration

_STEP = 300


class AutopilotSettings(MethodSettings):
    statistic: Literal["max", "p95"] = "max"
    """The statistic of five-minute averages to size for."""
    horizon: Annotated[Duration, Field(ge=_STEP, le=28 * DAY)] = 3 * DAY
    """How far back it looks."""
    hold: Duration = 0
    """The paper's deferred downscaling: keep the largest size of this long."""
    half_life: PositiveDuration | None = None
    """The paper's slow decay: remove pods every five minutes, at a pace that halves them in this long."""


class Autopilot(Method):
    source = "Autopilot (Rzadca et al., 2020)"
    differs = "works out past CPU use from the request rate"
    settings_model = AutopilotSettings
    search_space: ClassVar = {
        "target": TARGETS,
        "horizon": ("15m", "1h", "6h", "1d", "3d"),
        "statistic": ("max", "p95"),
    }

    def __init__(self, service: Service, settings: AutopilotSettings) -> None:
        self._past = Averages(_STEP, settings.horizon)
        super().__init__(service, settings, self._past)
        self._hold = FloorRule(settings.hold)
        self._until: int | None = None
        self._peak = self._decaying = 0.0
        self._basis = ""

    def warnings(self) -> Iterator[str]:
        if not self._past.means:
            yield (
                f"Autopilot's rule sizes for the last {format_duration(self.settings.horizon)} and has no history, "
                "so it knows only the peaks of this run. Give it some, with a trace, load.start and load.history."
            )

    def _size(self, rate: float, ready: int, pods_per_rps: float) -> Decision:
        past, settings = self._past, self.settings
        if not past.means:
            return Decision(None, "no five-minute average yet")
        if past.end != self._until:
            self._step()
        wanted = rounded_up(self._peak * pods_per_rps)
        held = self._hold.update(past.end, wanted, base=0, ceiling=max(wanted, self.service.max_replicas))
        self._decaying = max(self._decaying, held) if settings.half_life else held
        floor = rounded_up(self._decaying)
        return Decision(floor, f"{self._basis}, at {self._target} % CPU{', holding' if floor > wanted else ''}")

    def _step(self) -> None:
        means, settings = self._past.means, self.settings
        if settings.half_life and self._until is not None:
            self._decaying *= 0.5 ** (max(0, self._past.end - self._until) / settings.half_life)
        self._until = self._past.end
        self._peak = max(means) if settings.statistic == "max" else sorted(means)[math.ceil(0.95 * len(means)) - 1]
        span = format_duration(len(means) * _STEP)
        self._basis = f"{self._peak:.1f} req/s is the {settings.statistic} of the last {span}"
