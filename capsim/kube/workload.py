"""The `workload` section: the service under load, and how clients reach it."""

import math
from bisect import bisect
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from capsim.kube.placement import DisruptionBudget, Scheduling
from capsim.kube.resources import MOST_CORES
from capsim.settings import Count, Duration, ManifestPart, Name, Number, PositiveDuration, Quantity, Settings
from capsim.units import format_bytes

_MOST_THREADS = 1024
LONGEST_TIMEOUT = 3600


def _has_its_unit(amount: float) -> float:
    if amount < 2**20:
        raise ValueError(f"{format_bytes(amount)} is in bytes, and less than any container uses; write it like 300Mi")
    return amount


Bytes = Annotated[Quantity, Field(le=2**60), PlainSerializer(format_bytes)]
UsedBytes = Annotated[Bytes, AfterValidator(_has_its_unit)]
Cores = Annotated[Quantity, Field(ge=0.001, le=MOST_CORES)]
Routing = Literal["random", "round-robin", "least-request", "shared-queue", "sticky"]
Distribution = Literal["fixed", "exponential", "lognormal"]
PART_OF_A_REQUEST = ("service_time", "distribution", "variation", "timeout")
"""The settings that arms must share to be sent the same requests."""


class Sidecar(Settings):
    """Another container in the pod. It serves no requests, but counts in the pod's utilisation."""

    name: str
    """The container's name."""
    cpu_request: Annotated[Quantity, Field(le=MOST_CORES)] | None = None
    """Its CPU request."""
    idle_cpu: Quantity = 0
    """The CPU that it uses."""
    memory_request: Bytes | None = None
    """Its memory request."""
    memory: UsedBytes | None = None
    """Its part of the pod's `memory`, for a ContainerResource metric."""


class Warmup(Settings):
    """A new pod's work costs `factor` times as much when it turns Ready. The excess decays with the constant `time`."""

    factor: Annotated[Number, Field(ge=1, le=1000)] = 3
    """A request costs this many times as much when the pod turns Ready."""
    time: PositiveDuration = 60
    """The time constant with which the excess decays."""


class Probe(ManifestPart):
    """One that waits in the pod's queue. Its keys and defaults are Kubernetes'."""

    initial_delay_seconds: Annotated[Count, Field(ge=0, le=86_400)] = 0
    period_seconds: Annotated[Count, Field(ge=1, le=86_400)] = 10
    timeout_seconds: Annotated[Count, Field(ge=1, le=86_400)] = 1
    failure_threshold: Annotated[Count, Field(ge=1, le=1_000_000)] = 3
    success_threshold: Annotated[Count, Field(ge=1, le=1_000_000)] = 1


class Call(Settings):
    service: Name
    """A name under `services`."""
    count: Annotated[Number, Field(gt=0, le=100)] = 1
    """Calls for each request, in sequence. A fraction is a probability."""


class Container(NamedTuple):
    """The serving container or a sidecar."""

    name: str
    key: str
    """Where a scenario has its settings."""
    cpu_request: float | None
    idle_cpu: float
    memory_request: float | None


class Workload(Settings):
    service_time: PositiveDuration = 0.05
    """Mean CPU time of a request's work."""
    distribution: Distribution = "fixed"
    """The distribution of that time."""
    variation: Annotated[Number, Field(gt=0, le=10)] = 1
    """Standard deviation over mean, for `lognormal`."""
    overhead: Duration = 0
    """CPU time of a request beyond its work: accepting, parsing, answering."""
    intake_share: Annotated[Number, Field(ge=0, le=1)] = 1
    """The share of `overhead` spent on arrival, even if the request is never served."""
    wait_time: Duration = 0
    """Time off the CPU after the work, as on a database. The request keeps its thread."""
    wait_variation: Annotated[Number, Field(ge=0, le=10)] = 0.0
    """Standard deviation over mean of that time, which is lognormal and independent of the work. Policies know only the
    mean."""
    concurrency: Annotated[Count, Field(ge=1, le=_MOST_THREADS)] = 1
    """Requests in progress on one pod, each on its own thread. By default 1; with your own trace, manifest or
    Prometheus, enough to use the pod's CPU."""
    parallelism: Annotated[Count, Field(ge=1, le=_MOST_THREADS)] | None = None
    """The most threads on a CPU at once: 1 for an event loop, `GOMAXPROCS` for Go. By default all."""
    queue_limit: Annotated[Count, Field(ge=0, le=1_000_000)] = 1000
    """Requests that may wait on one pod. The next is refused."""
    idle_cpu: Quantity = 0
    """CPU used with no traffic."""
    abandoned: Literal["drop", "serve"] | None = None
    """What a pod does with a waiting request whose client has gone. By default `drop`, or `serve` if timeouts are
    retried."""
    calls: Annotated[tuple[Call, ...], Field(max_length=20)] = ()
    """Calls to other services after a request's work. It keeps its thread, and fails if a call does."""

    container: str = "echo"
    """The serving container's name."""
    cpu_request: Cores | None = 1
    """Its CPU request. `null` disables a utilisation target."""
    cpu_limit: Cores | None = 1
    """At least the request, or `null`."""
    cpu_available: Cores | None = None
    """With no limit, the container gets this or its request, whichever is more. `null` gives every thread a core. By
    default `null`; with a manifest or `cpu_seen`, the larger of 1 and `cpu_seen`."""
    cpu_seen: Cores | None = None
    """The CPU that a pod with no limit got in the past, as `calibrate` writes it. `tune` does not count on it."""
    memory_request: Bytes | None = None
    """The serving container's memory request."""
    memory: UsedBytes | None = None
    """What the whole pod uses, whatever its load. An HPA on memory needs it."""
    sidecars: tuple[Sidecar, ...] = ()
    """Other containers. They serve nothing, but count in the pod's utilisation."""

    startup: Duration = 10
    """From a pod's creation until it is Ready."""
    startup_cpu: Duration = 0
    """CPU time spent between the container's start and Ready."""
    warmup: Warmup | None = None
    """Makes new pods slower, as on a JVM."""
    readiness: Probe | None = None
    """A Kubernetes probe that waits in the pod's request queue."""
    liveness: Probe | None = None
    """The same, for liveness."""
    ordered_start: bool = False
    """Create a pod only when all others are Ready, as a StatefulSet does."""
    shutdown: Duration = 2
    """The least time from a pod's deletion until it is gone."""
    grace_period: Duration = 30
    """`terminationGracePeriodSeconds`."""
    scheduling: Scheduling | None = None
    """On nodes, these parts of a Kubernetes pod template. With no labels, `app` is the service's name."""
    disruption_budget: DisruptionBudget | None = None
    """On nodes, a PodDisruptionBudget's spec."""

    timeout: Annotated[PositiveDuration, Field(le=LONGEST_TIMEOUT)] = 5
    """When a client gives up an attempt, or how long a `queue` keeps a message. With retries, at least the SLO's
    latency. By default `5s`, or `1h` with a `queue`."""
    routing: Routing = "random"
    """`random`, as a Service picks for each connection; `round-robin`; `least-request`, the less busy of two random
    pods; `shared-queue`, the first free pod; or `sticky`, the connection's pod."""
    connections: Annotated[Count, Field(ge=1, le=1_000_000)] = 100
    """Keep-alive connections, for `sticky`. Each picks a random pod, and stays until it leaves."""
    connection_age: Annotated[Duration, Field(ge=0.001)] | None = None
    """For `sticky`, a client reconnects after this long."""

    @property
    def cpu_per_request(self) -> float:
        return self.service_time + self.overhead

    @property
    def intake_cpu(self) -> float:
        return self.overhead * self.intake_share

    @property
    def answer_cpu(self) -> float:
        return self.overhead - self.intake_cpu

    @property
    def cpu_ceiling(self) -> float:
        """The most CPU that the serving container gets, however many threads it has."""
        return self.cpu_limit or max(self.cpu_available or math.inf, self.cpu_request or 0)

    @property
    def enough_concurrency(self) -> int:
        """Threads with which CPU is what a pod runs out of: one a core, and four times those that wait meanwhile."""
        cores = self.cpu_ceiling if math.isfinite(self.cpu_ceiling) else max(1, self.cpu_request or 0)
        waiting = min(cores * self.wait_time / self.cpu_per_request, _MOST_THREADS)
        return min(math.ceil(cores) + math.ceil(round(4 * waiting, 6)), _MOST_THREADS)

    @property
    def serving_cores(self) -> float:
        """The most that one pod can spend on requests: a thread uses one core, and none while it waits."""
        by_threads = self.concurrency * self.cpu_per_request / (self.cpu_per_request + self.wait_time)
        return min(by_threads, self.running_threads, self.cpu_ceiling - self.idle_cpu)

    @property
    def running_threads(self) -> int:
        return min(self.concurrency, self.parallelism or self.concurrency)

    @property
    def capacity(self) -> float:
        """The most requests that one pod serves in a second."""
        return self.serving_cores / self.cpu_per_request

    @property
    def unqueued_time(self) -> float:
        """How long a request takes on an idle pod, on average."""
        return self.cpu_per_request + self.wait_time

    def with_mean_wait(self, seconds: float) -> Self:
        """A fixed time joins the wait, so its standard deviation stays."""
        return self.changed(wait_time=seconds, wait_variation=self.wait_variation * self.wait_time / (seconds or 1))

    def in_flight_at(self, share: float) -> float:
        """Roughly, on a pod that is busy for this share of its capacity: those being served, and Sakasegawa's queue."""
        servers = max(1, self.serving_cores)
        spread = {"fixed": 0, "exponential": 1, "lognormal": self.variation**2}[self.distribution]
        waiting: float = share ** math.sqrt(2 * (servers + 1)) / (1 - share) * (1 + spread) / 2
        return share * self.serving_cores / self.cpu_per_request * self.unqueued_time + waiting

    def rate_with_in_flight(self, requests: float) -> float:
        """The rate at a pod at which `in_flight_at` gives this many."""
        thousandths = bisect(range(1, 1000), requests, key=lambda share: self.in_flight_at(share / 1000))
        return max(1, thousandths) / 1000 * self.serving_cores / self.cpu_per_request

    def cpu_requested(self, container: str | None = None) -> float | None:
        """The CPU request of one container, or of the whole pod. None if it is absent or any part has no request."""
        return _total([one.cpu_request for one in self.containers(container)])

    def cpu_when_idle(self, container: str | None = None) -> float:
        return sum(one.idle_cpu for one in self.containers(container))

    def memory_requested(self, container: str | None = None) -> float | None:
        return _total([one.memory_request for one in self.containers(container)])

    def memory_used(self, container: str | None = None) -> float | None:
        """By one container, or by the whole pod. The serving container has what no sidecar is said to use."""
        if container not in (None, self.container):
            return _total([sidecar.memory for sidecar in self.sidecars if sidecar.name == container])
        if container is None or self.memory is None:
            return self.memory
        return self.memory - sum(sidecar.memory or 0 for sidecar in self.sidecars)

    def containers(self, name: str | None = None) -> list[Container]:
        """The one of that name, if the pod has it, or all of them."""
        every = [Container(self.container, "workload", self.cpu_request, self.idle_cpu, self.memory_request)] + [
            Container(one.name, f"workload.sidecars.{index}", one.cpu_request, one.idle_cpu, one.memory_request)
            for index, one in enumerate(self.sidecars)
        ]
        return [one for one in every if name in (None, one.name)]

    @model_validator(mode="after")
    def _has_valid_probes(self) -> Self:
        if self.liveness and self.liveness.success_threshold != 1:
            raise ValueError("liveness.successThreshold must be 1, as Kubernetes demands; remove it")
        return self

    @model_validator(mode="after")
    def _has_memory_for_its_sidecars(self) -> Self:
        if (own := self.memory_used(self.container)) is not None and own <= 0:
            raise ValueError("memory is the whole pod's, and the sidecars' memory leaves nothing of it; raise it")
        return self

    @model_validator(mode="after")
    def _fits_its_limit(self) -> Self:
        if self.cpu_limit is None:
            if self.idle_cpu >= self.cpu_ceiling:
                raise ValueError(
                    f"idle_cpu ({self.idle_cpu:g}) leaves nothing of the {self.cpu_ceiling:g} CPU that the pod gets; "
                    "lower it, or raise cpu_available"
                )
            return self
        if self.cpu_request is not None and self.cpu_request > self.cpu_limit:
            raise ValueError(
                f"cpu_request ({self.cpu_request:g}) is above cpu_limit ({self.cpu_limit:g}), which Kubernetes "
                "refuses; set both, or cpu_limit: null for no limit"
            )
        if self.idle_cpu >= self.cpu_limit:
            raise ValueError(f"idle_cpu ({self.idle_cpu:g}) leaves nothing of cpu_limit ({self.cpu_limit:g}); lower it")
        return self


def _total(parts: list[float | None]) -> float | None:
    return None if not parts or None in parts else sum(part or 0 for part in parts)
