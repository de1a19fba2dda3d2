"""The question that sizing answers."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from capsim.control.predictive import PredictiveSettings
from capsim.control.queueing import Work
from capsim.kube.workload import Distribution, Routing
from capsim.settings import Count, Number, Settings

QUANTILE = 0.95


class Demand(Settings):
    """A constant load on pods that each have a full core and serve one request at a time. Times are seconds."""

    rps: Annotated[Number, Field(ge=1e-6, le=1e9)]
    service_time: Annotated[Number, Field(ge=1e-6, le=86400)]
    slo: Annotated[Number, Field(gt=0)]
    routing: Routing = "random"
    distribution: Distribution = "fixed"
    variation: Annotated[Number, Field(gt=0, le=10)] = 1
    arrivals: Literal["even", "poisson"] = "poisson"
    connections: Annotated[Count, Field(ge=1, le=1_000_000)] = 100
    max_utilization: Annotated[Number, Field(ge=0.01, le=0.9)] = PredictiveSettings().max_utilization
    """An HPA scales up only 10 % past its target, so where request is limit it cannot hold one above 90 %."""

    @property
    def erlangs(self) -> float:
        """Cores kept busy."""
        return self.rps * self.service_time

    @property
    def work(self) -> Work:
        return Work(self.distribution, self.variation)


class DemandFlags(Demand):
    """The same, keyed by the flags of `capsim size`, so that a fault names the flag."""

    model_config = ConfigDict(alias_generator=lambda name: "--" + name.replace("_", "-"))
