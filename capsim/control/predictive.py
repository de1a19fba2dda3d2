"""The textbook policy, with and without its forecast: size an M/M/c queue for the arrival rate."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from capsim.control import outlook, queueing
from capsim.control.forecasting import ForecasterName, LineFit
from capsim.control.outlook import Outlook
from capsim.control.policy import Decision, Observation, Policy, Service, Traffic
from capsim.settings import Duration, Number, PositiveDuration, Settings

_MOST_ERLANGS = 1e6
"""Far past any maxReplicas. Sizing for more would only take longer."""


class RateSettings(Settings):
    interval: Annotated[Duration, Field(ge=1)] = 5
    """Time between decisions. Deciding faster than Prometheus scrapes adds nothing."""
    rate_window: PositiveDuration = 30
    """The window of `rate()`, widened to 2.4 scrapes if shorter. A jump takes this long to show in full."""
    # Headroom for what the model leaves out, chiefly that pods do not share a queue.
    max_utilization: Annotated[Number, Field(gt=0, le=1)] = 0.75
    """The ceiling on how busy pods may be."""
    tail: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """The share of requests that may exceed the SLO's latency. By default the SLO's: 0.05 for a p95."""
    service_time_from: Literal["cpu", "latency"] = "cpu"
    """Where service time is read from. Latency includes queueing, so it inflates under saturation."""


class PredictiveSettings(RateSettings):
    horizon: Duration = 30
    """How far ahead to look: about an HPA sync period plus a pod's start-up."""
    fit_window: PositiveDuration = 120
    """How much of the past the trend line is fitted to."""
    forecaster: ForecasterName | None = None
    """A forecaster's name or `module:Class`, in place of that line."""


class Rate(Policy):
    """Sizes for the rate as it is now. Beside `Predictive`, it shows what the forecast adds."""

    settings_model: ClassVar[type[Settings]] = RateSettings
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "max_utilization": (0.3, 0.4, 0.5, 0.6, 0.75, 0.9),
        "rate_window": ("15s", "30s", "60s"),
    }

    def __init__(self, service: Service, settings: RateSettings) -> None:
        super().__init__(service, settings)
        self.interval, self.rate_windows = settings.interval, (settings.rate_window,)
        self._tail = settings.tail or 1 - service.slo_quantile
        # With no limit, only the request is assured.
        self._servers_a_pod = max(1, min(service.concurrency, service.cpu_limit or service.cpu_request or 1))
        self._service_time: float | None = None

    def decide(self, observation: Observation) -> Decision:
        settings = self.settings
        rate = outlook.count(observation.rates[settings.rate_window])
        if rate is None:
            return Decision(None, "no arrival rate yet")
        demand, reason = self._demand(observation.time, rate)
        if demand == 0:
            return Decision(0, "no traffic")

        # A window with no completion says nothing about service time, so the last one seen stands.
        self._service_time = self._observed_service_time(observation) or self._service_time
        if self._service_time is None:
            return Decision(None, "no request has completed yet")
        demand = min(demand, _MOST_ERLANGS / self._service_time)
        size = queueing.size(demand, self._service_time, self.service.slo_latency, self._tail, settings.max_utilization)
        reason += f", {self._service_time * 1000:.1f} ms a request"
        if not size.meets_slo:
            reason += "; no number of pods meets the SLO, so sized by the utilisation ceiling alone"
        return Decision(math.ceil(size.servers / self._servers_a_pod), reason)

    def _demand(self, time: float, rate: float) -> tuple[float, str]:
        return rate, f"{rate:.1f} req/s now"

    def _observed_service_time(self, observation: Observation) -> float | None:
        if self.settings.service_time_from == "latency":
            return outlook.request_time(observation.latency)
        cpu = outlook.request_time(observation.cpu_per_request)
        return cpu and cpu / min(1, self.service.cpu_limit or 1)


class Predictive(Rate):
    """Sizes for the higher of the rate and its forecast."""

    settings_model = PredictiveSettings
    search_space: ClassVar = {**Rate.search_space, "horizon": ("0s", "15s", "30s", "60s", "120s")}

    def __init__(self, service: Service, settings: PredictiveSettings) -> None:
        super().__init__(service, settings)
        self._line = LineFit(settings.fit_window)
        self._outlook = Outlook(settings.forecaster, service, self.interval) if settings.forecaster else None

    def learn(self, history: Traffic) -> None:
        if self._outlook:  # the line is about the last minutes, which history is too coarse to show
            self._outlook.learn(history)

    def _demand(self, time: float, rate: float) -> tuple[float, str]:
        if self._outlook:
            self._outlook.see(time, rate, rate)
        else:
            self._line.add(time, rate)
        forecast = (self._outlook or self._line).forecast(self.settings.horizon)
        return max(rate, forecast), f"{rate:.1f} req/s now, {forecast:.1f} forecast"
