"""The `cluster` section: the delays and flags of Kubernetes and Prometheus that shape what the controllers see."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from capsim.settings import Count, Duration, Number, Settings

Period = Annotated[Duration, Field(ge=1)]


class ClusterSettings(Settings):
    initial_replicas: Annotated[Count, Field(ge=1)] | None = None
    """Pods at time zero. By default where the autoscaler settles at the opening rate."""
    opens_with_new_pods: bool = False
    """Treat those as just started, as in a live run of echo. It matters only if they fail a readiness probe."""

    hpa_period: Period = 15
    """The HPA's sync period."""
    hpa_tolerance: Annotated[Number, Field(ge=0)] = 0.1
    """How far a metric may be from its target before the HPA acts."""
    hpa_downscale_stabilization: Duration = 300
    """The scale-down window, unless `behavior` sets one."""
    hpa_cpu_initialization_period: Duration = 300
    """While a pod is this young, only CPU measured after it turned Ready counts."""
    hpa_initial_readiness_delay: Duration = 30
    """An unready pod whose readiness last changed this soon after its start counts as never Ready."""
    hpa_immediate_reconcile: bool = False
    """Act on a changed `minReplicas` at once, as Kubernetes does from 1.37."""
    hpa_rate_window: Period = 60
    """The `rate()` window behind a Pods, Object or External metric. By default the longer of `60s` and 2.4 scrapes."""
    hpa_in_flight_window: Duration = 0
    """The `avg_over_time()` window behind a metric of requests in flight. 0 is the latest scrape."""

    kubelet_sample_min: Period = 10
    """The shortest gap between the kubelet's CPU samples."""
    kubelet_sample_max: Period = 20
    """The longest. Gaps are uniform between the two."""
    metrics_resolution: Period = 15
    """metrics-server's `--metric-resolution`."""

    scrape_interval: Period = 5
    """Time between Prometheus' scrapes. By default `30s` with your own trace, manifest or Prometheus; otherwise, or if
    capsim deploys the Prometheus, `5s`."""
    discovery_interval: Duration = 5
    """Prometheus picks up new pods at most this often."""

    container_start: Duration = 1
    """The part of `workload.startup` for which a pod is Pending."""
    endpoint_delay: Duration = 0.5
    """From a pod turning Ready, or being deleted, until routing follows."""
    network_latency: Duration = 0
    """What connecting and the round trip add to each request's latency."""
    cfs_period: Annotated[Duration, Field(ge=0.001, le=1)] = 0.1
    """The period over which a CPU limit is enforced."""

    @model_validator(mode="after")
    def _has_ordered_gaps(self) -> Self:
        if self.kubelet_sample_min > self.kubelet_sample_max:
            raise ValueError("kubelet_sample_min is above kubelet_sample_max; swap them")
        return self


def trusts_cpu_sample(
    now: float,
    start_time: float,
    ready: bool,
    ready_changed: float,
    window_start: float,
    initialization_period: float,
    readiness_delay: float,
) -> bool:
    """Whether a pod that has a CPU sample counts as ready. A time that the pod's status lacks is NaN.

    This is `groupPods` in upstream's replica_calculator.go. The kernel compiles it, so it takes plain numbers.
    """
    if math.isnan(start_time) or math.isnan(ready_changed):
        return False
    if now < start_time + initialization_period:
        return ready and window_start >= ready_changed
    return ready or ready_changed >= start_time + readiness_delay  # it was Ready once, and lost that later
