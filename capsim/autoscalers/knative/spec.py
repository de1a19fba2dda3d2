"""The `knative` section: a revision's annotations without `autoscaling.knative.dev/`."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field

from capsim.autoscalers.contract import MAX_REPLICAS, AutoscalerSpec, Signal
from capsim.settings import Count, Duration, Number

KPA = "kpa.autoscaling.knative.dev"
LEAST_TARGET = 0.01
_Whole = Annotated[Count, Field(ge=0, le=MAX_REPLICAS)]


def _in_whole_seconds(seconds: float) -> float:
    if seconds % 1 or seconds > 3600:
        raise ValueError("Knative takes whole seconds, up to 1h; write it like 60s")
    return seconds


_Seconds = Annotated[Duration, AfterValidator(_in_whole_seconds)]


class KnativeSpec(AutoscalerSpec):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    floor_key: ClassVar[str] = "min-scale"
    ceiling_key: ClassVar[str] = "max-scale"

    min_replicas: Annotated[_Whole, Field(alias="min-scale")] = 0
    max_replicas: Annotated[_Whole, AfterValidator(lambda most: most or MAX_REPLICAS), Field(alias="max-scale")] = (
        MAX_REPLICAS
    )
    """Knative's 0 is no bound, which here is the simulator's own."""
    kind: Annotated[str, Field(alias="class")] = KPA
    metric: Literal["concurrency", "rps"] = "concurrency"
    target: Annotated[Number, Field(ge=LEAST_TARGET)] | None = None
    target_utilization_percentage: Annotated[Number, Field(ge=1, le=100)] = 70
    window: Annotated[_Seconds, Field(ge=6)] = 60
    panic_window_percentage: Annotated[Number, Field(ge=1, le=100)] = 10
    panic_threshold_percentage: Annotated[Number, Field(ge=110, le=1000)] = 200
    scale_down_delay: _Seconds = 0
    activation_scale: _Whole = 1
    metric_aggregation_algorithm: Literal["linear", "weighted-exponential", "weightedExponential"] = "linear"

    container_concurrency: _Whole = 0
    """The revision's `containerConcurrency`."""
    max_scale_up_rate: Annotated[Number, Field(gt=1, le=1e9)] = 1000
    max_scale_down_rate: Annotated[Number, Field(gt=1)] = 2
    scale_to_zero_grace_period: Annotated[Duration, Field(gt=0)] = 30
    """These three are set in the ConfigMap config-autoscaler."""

    target_burst_capacity: Annotated[Number, Field(ge=-1)] = 211
    scale_to_zero_pod_retention_period: Duration = 0
    initial_scale: _Whole = 1
    """It has no effect, since a run finds the revision at work already."""

    @property
    def signal(self) -> Signal:
        return Signal.RATE if self.metric == "rps" else Signal.IN_FLIGHT

    @property
    def total(self) -> float:
        """What a pod is said to take."""
        if self.metric == "rps":
            return self.target or 200
        if limit := self.container_concurrency:
            return min(self.target or limit, limit)
        return self.target or 100

    @property
    def aim(self) -> float:
        """What the autoscaler holds a pod to."""
        return max(LEAST_TARGET, self.total * self.target_utilization_percentage / 100)

    @property
    def description(self) -> str:
        return f"{self.metric} at {self.target_utilization_percentage:g} % of {self.total:g} a pod"
