"""How a service opts in: the policy in its HPA's annotation, or in the chart's values."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, model_validator

from capsim.control.floor import ScalerSettings
from capsim.control.forecasting.record import KEPT, SLOT
from capsim.control.policy import Service
from capsim.control.queries import Queries
from capsim.control.queueing import Work
from capsim.errors import InputError
from capsim.services.observing import PodCpu
from capsim.settings import Count, Duration, Number, PositiveDuration, Quantity, Settings, Text

ANNOTATION = "capsim/policy"
_LONGEST = 32_000
_DELAYS = {"floor": 16.5, "metric": 20.5}
"""The scaler's poll or the predictor's scrape, the HPA's tick and kube-proxy, each at its default."""
_Cores = Annotated[Quantity, Field(gt=0, le=1024)]


class ServicePolicy(Settings):
    """The HPA's bounds and CPU target are read from the HPA. docs/reference/scaler.md has every key."""

    policy: Text = "adaptive"
    settings: dict[str, Any] = Field(default_factory=dict)
    queries: Queries
    slo_latency: PositiveDuration
    slo_quantile: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    startup: Annotated[Duration, Field(le=86_400)]
    container: Text | None = None
    cpu_request: _Cores | None = None
    cpu_limit: _Cores | None = None
    concurrency: Annotated[Count, Field(ge=1, le=10_000)] | None = None
    distribution: Literal["fixed", "exponential", "lognormal"] = "fixed"
    variation: Annotated[Number, Field(gt=0, le=10)] = 1
    wait_time: Duration = 0
    idle_cpu: Quantity = 0
    is_balanced: bool = False
    scrape_interval: Annotated[Duration, Field(ge=1, le=600)] = 30
    history: Annotated[Duration, Field(le=KEPT * SLOT)] = KEPT * SLOT
    scaler: ScalerSettings = ScalerSettings()
    delay: Duration | None = None
    cpu_target: Annotated[Count, Field(ge=1)] | None = None
    tolerance: Annotated[Number, Field(ge=0, le=1)] = 0.1

    @model_validator(mode="after")
    def _has_threads_to_wait(self) -> Self:
        if self.wait_time and not self.concurrency:
            raise ValueError("with a wait_time, state concurrency too: the requests that one pod has in progress")
        return self

    @property
    def is_followed(self) -> bool:
        return self.scaler.delivery == "metric"

    def service(self, min_replicas: int, max_replicas: int, cpu_target: int | None) -> Service:
        return Service(
            slo_latency=self.slo_latency,
            slo_quantile=self.slo_quantile,
            cpu_request=self.cpu_request,
            cpu_limit=self.cpu_limit,
            concurrency=self.concurrency or PodCpu(self.cpu_request, self.cpu_limit).threads,
            min_replicas=min_replicas,
            max_replicas=max_replicas,
            work=Work(self.distribution, self.variation),
            wait_time=self.wait_time,
            idle_cpu=self.idle_cpu,
            cpu_target=self.cpu_target or cpu_target,
            scrape_interval=self.scrape_interval,
            floor_delay=_DELAYS[self.scaler.delivery] if self.delay is None else self.delay,
            is_balanced=self.is_balanced,
            is_followed=self.is_followed,
            tolerance=self.tolerance * self.is_followed,
        )


class _Loader(yaml.SafeLoader):
    def fetch_alias(self) -> None:
        """A few lines of them can stand for gigabytes."""
        raise yaml.YAMLError("an alias is not allowed here")


@lru_cache(4096)
def read_policy(text: str, source: str) -> ServicePolicy | str:
    """Or what is wrong with it."""
    if len(text) > _LONGEST:
        return f"{source} is over {_LONGEST:,} characters, the limit. Put long queries in recording rules."
    try:
        policy = ServicePolicy.parse(yaml.load(text, _Loader), source)
    except InputError as error:
        return " ".join(str(error).replace("\n", ";").replace(":;", ":").split())
    except Exception as error:  # PyYAML raises half a dozen types, and one service's text must not stop the rest
        return f"{source} is not YAML: {' '.join(str(error).split()):.300}"
    return (
        "The oracle knows the load only in an experiment. Choose another policy."
        if policy.policy == "oracle"
        else policy
    )
