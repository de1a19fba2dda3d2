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
    """The fewest pods."""
    max_replicas: Annotated[_Whole, AfterValidator(lambda most: most or MAX_REPLICAS), Field(alias="max-scale")] = (
        MAX_REPLICAS
    )
    """The most pods. 0, Knative's "no limit", becomes the simulator's limit."""
    kind: Annotated[str, Field(alias="class")] = KPA
    """Any other class is refused."""
    metric: Literal["concurrency", "rps"] = "concurrency"
    """What it scales on."""
    target: Annotated[Number, Field(ge=LEAST_TARGET)] | None = None
    """The metric's target for a pod. By default 100, or 200 for `rps`."""
    target_utilization_percentage: Annotated[Number, Field(ge=1, le=100)] = 70
    """The share of `target` to aim for."""
    window: Annotated[_Seconds, Field(ge=6)] = 60
    """The stable window, in whole seconds up to `1h`."""
    panic_window_percentage: Annotated[Number, Field(ge=1, le=100)] = 10
    """The panic window, as a share of `window`."""
    panic_threshold_percentage: Annotated[Number, Field(ge=110, le=1000)] = 200
    """The load that starts a panic."""
    scale_down_delay: _Seconds = 0
    """Keep the highest count of this long."""
    activation_scale: _Whole = 1
    """The fewest pods while there is traffic."""
    metric_aggregation_algorithm: Literal["linear", "weighted-exponential", "weightedExponential"] = "linear"
    """How a window is averaged."""

    container_concurrency: _Whole = 0
    """The revision's `containerConcurrency`. If set, it is the default and cap of a concurrency `target`, and the
    default of `workload.concurrency`; `workload.queue_limit` then defaults to ten times it."""
    max_scale_up_rate: Annotated[Number, Field(gt=1, le=1e9)] = 1000
    """From `config-autoscaler`: the largest factor of one scale-up."""
    max_scale_down_rate: Annotated[Number, Field(gt=1)] = 2
    """The same for a scale-down."""
    scale_to_zero_grace_period: Annotated[Duration, Field(gt=0)] = 30
    """From `config-autoscaler`: the wait before the last pod is removed."""

    target_burst_capacity: Annotated[Number, Field(ge=-1)] = 211
    """Spare capacity at which the activator leaves the path. With 0 it is in the path only around zero, and with -1
    always."""
    scale_to_zero_pod_retention_period: Duration = 0
    """The least time that the last pod stays."""
    initial_scale: _Whole = 1
    """No effect, since a run starts with the revision already active."""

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
