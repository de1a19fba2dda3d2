"""What a scaling policy is told, and what it answers."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Service(NamedTuple):
    """What an operator knows of the service beforehand. Times are seconds and CPU is cores."""

    slo_latency: float
    slo_quantile: float
    cpu_request: float | None
    cpu_limit: float | None
    concurrency: int
    min_replicas: int
    max_replicas: int


class Observation(NamedTuple):
    """What monitoring shows at one moment. None means unknown, which is never the same as zero."""

    time: float
    """Calendar time, in seconds since the epoch."""
    rates: Mapping[float, float | None]
    """Arrivals a second, by the length of the window they are averaged over."""
    cpu_per_request: float | None
    """CPU seconds per completed request, over the longest rate window."""
    latency: float | None
    """Mean seconds from arrival at a pod to completion, over the longest rate window."""
    backlog: float | None
    """Requests waiting or in progress, over all pods."""
    ready_replicas: int | None
    startup: float | None
    """Seconds from a pod's creation until it is Ready."""


class Decision(NamedTuple):
    floor: int | None
    """Replicas wanted, before the scaler clamps and holds them. None when the policy cannot tell."""
    reason: str


class Policy(Protocol):
    """Turns observations into decisions. It may remember earlier observations, and sees nothing else."""

    @property
    def interval(self) -> float:
        """Seconds between decisions."""

    @property
    def rate_windows(self) -> tuple[float, ...]:
        """The windows, in seconds, that `Observation.rates` must hold. At least one."""

    def decide(self, observation: Observation) -> Decision: ...
