"""The `cluster` section: the delays and flags of Kubernetes and Prometheus that shape what the controllers see."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from capsim.settings import Count, Duration, Number, Settings

Period = Annotated[Duration, Field(ge=1)]


class ClusterSettings(Settings):
    initial_replicas: Annotated[Count, Field(ge=1)] | None = None
    """By default, what the HPA settles at for the opening rate."""
    opens_with_new_pods: bool = False
    """As a live run of echo does. The HPA leaves out a young pod that fails its readiness probe, but not an old one."""

    hpa_period: Period = 15
    """kube-controller-manager's --horizontal-pod-autoscaler-sync-period; the next four mirror its flags likewise."""
    hpa_tolerance: Annotated[Number, Field(ge=0)] = 0.1
    hpa_downscale_stabilization: Duration = 300
    hpa_cpu_initialization_period: Duration = 300
    hpa_initial_readiness_delay: Duration = 30
    hpa_immediate_reconcile: bool = False
    """From Kubernetes 1.37 a changed floor is acted on at once. Before, it waits for the next tick."""
    hpa_rate_window: Period = 60
    """The window of the `rate()` behind a Pods, Object or External metric, as set in the metrics adapter's rule.
    Unless stated, it grows to hold enough scrapes."""
    hpa_in_flight_window: Duration = 0
    """Likewise that of the `avg_over_time()` behind a metric of requests in flight. 0 is the latest scrape."""

    kubelet_sample_min: Period = 10
    kubelet_sample_max: Period = 20
    """cAdvisor samples each container after gaps uniform between these two."""
    metrics_resolution: Period = 15
    """metrics-server's --metric-resolution, as in its release manifest."""

    scrape_interval: Period = 5
    """That of capsim's own cluster. With a user's trace, manifest or Prometheus it defaults to 30 s."""
    discovery_interval: Duration = 5
    """Prometheus applies changes to its targets at most this often."""

    container_start: Duration = 1
    """The part of `workload.startup` for which a pod is Pending."""
    endpoint_delay: Duration = 0.5
    """From a pod turning Ready, or being deleted, until kube-proxy's rules follow."""
    network_latency: Duration = 0
    """What connecting and the round trip add to each request's latency."""
    cfs_period: Annotated[Duration, Field(ge=0.001, le=1)] = 0.1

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
