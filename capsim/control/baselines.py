"""The two yardsticks: a floor that never moves, and an oracle that is told the offered load in advance."""

from bisect import bisect_left, bisect_right
from typing import Annotated, ClassVar

from pydantic import Field

from capsim.control.pod_queues import MISS_PENALTIES, Demand, MissPenalty, PodQueues
from capsim.control.policy import Decision, Foresight, Observation, Policy, Service
from capsim.settings import Count, Settings


class StaticSettings(Settings):
    replicas: Annotated[Count, Field(ge=1)] | None = None
    """The replicas to run. By default `maxReplicas`."""


class Static(Policy):
    settings_model = StaticSettings

    def decide(self, observation: Observation) -> Decision:
        return Decision(self.settings.replicas or self.service.max_replicas, "a fixed floor")


class OracleSettings(Settings):
    miss_penalty: MissPenalty | None = None
    """What an SLO miss is worth. By default as for `adaptive`."""


class Oracle(Policy):
    """Sizes as `adaptive` does, for the true rate, and starts each pod just in time."""

    settings_model = OracleSettings
    search_space: ClassVar = {"miss_penalty": MISS_PENALTIES}
    rate_windows = (10,)
    scales_directly = holds_floor = True

    def __init__(self, service: Service, settings: OracleSettings) -> None:
        super().__init__(service, settings)
        self._times: list[float] = []
        self._rates: list[float] = []
        self._lead, self._pods = 0.0, 0
        self._queues: PodQueues | None = None

    def foresee(self, foresight: Foresight) -> None:
        self._times, self._rates = [time for time, _ in foresight.load], [rate for _, rate in foresight.load]
        self._lead = foresight.lead
        self._queues = PodQueues(self.service, foresight.cpu_per_request, self.settings.miss_penalty)

    def decide(self, observation: Observation) -> Decision:
        if self._queues is None:
            return Decision(None, "the oracle knows the load only in an experiment")
        ahead = self._lead + self.interval
        peak = self._peak(observation.time, observation.time + ahead)
        pods = self._pods = self._queues.next_count(self._pods, Demand(peak), Demand(peak))
        return Decision(pods, f"knows of {peak:.1f} req/s within {ahead:.0f} s", replicas=pods)

    def _peak(self, start: float, end: float) -> float:
        inside = self._rates[bisect_right(self._times, start) : bisect_left(self._times, end)]
        return max(self._rate_at(start), self._rate_at(end), *inside)

    def _rate_at(self, time: float) -> float:
        times, rates = self._times, self._rates
        after = bisect_right(times, time)
        if after in (0, len(times)):
            return rates[min(after, len(times) - 1)]
        part = (time - times[after - 1]) / (times[after] - times[after - 1])
        return rates[after - 1] + part * (rates[after] - rates[after - 1])
