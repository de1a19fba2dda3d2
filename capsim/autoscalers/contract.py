"""What an autoscaler sees, and what it answers. Like a policy, it does no I/O and has no clock."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from capsim.errors import OpenQuestion
from capsim.kube.client import Queue
from capsim.kube.cluster import ClusterSettings
from capsim.kube.workload import Workload
from capsim.settings import Count, Settings

MAX_REPLICAS = 10_000
CEILING_HEADROOM = 2
"""A `maxReplicas` that a search has lowered still keeps up with this many times the peak."""
OPENING_SHARE = 0.6
"""How busy the target of a `Switch` keeps a pod, before a search moves it."""
_BUSIEST = 0.75
"""The utilisation up to which pods count as keeping up."""

StatedSignal = Literal["rate", "in_flight", "backlog", "ignore"]
"""What a scenario's `signals` may say of a metric."""


class Signal(Enum):
    """All that an autoscaler can measure."""

    CPU = auto()
    """Cores, from metrics-server, which has a window of its own."""
    MEMORY = auto()
    """Bytes, likewise."""
    RATE = auto()
    """Requests that arrive in a second."""
    IN_FLIGHT = auto()
    """Requests that wait or are being served."""
    BACKLOG = auto()
    """Requests that wait; with a `queue`, the messages that are not done."""


class Census(NamedTuple):
    """One signal over the pods that are neither deleted nor Failed."""

    ready: int
    unready: int
    """Pending, or with a sample that start-up may have inflated."""
    missing: int
    """Past Pending, with no sample."""
    usage: int
    """The sum over the ready pods, in thousandths of the signal's unit."""


class Monitoring(Protocol):
    """The signals as a cluster serves them: sampled, and late. Over a `window` of 0 a gauge is its latest sample."""

    def by_pod(self, signal: Signal, window: float = 0, container: str | None = None) -> Census | None:
        """None if the pods do not report it. CPU and memory can be those of one `container`."""

    def total(self, signal: Signal, window: float = 0) -> float | None:
        """The sum over the service. None if there is no sample."""

    def ready_pods(self) -> int:
        """Those that are deleted and still Ready count too."""

    def at_ingress(self, window: float) -> float | None:
        """The rate as a proxy in front of the pods counts it, even while there are none. None with no sample."""

    def counted(self, signal: Signal) -> float:
        """With no scrape between: for RATE the requests so far, for IN_FLIGHT the seconds that they have spent, and for
        BACKLOG what a queue's broker would say now."""


class Scaling(NamedTuple):
    replicas: int
    reason: str


class AutoscalerSpec(Settings):
    """What every autoscaler's section of a scenario has."""

    model_config = ConfigDict(alias_generator=to_camel)

    floor_key: ClassVar[str] = "minReplicas"
    ceiling_key: ClassVar[str] = "maxReplicas"
    """What its section calls the two bounds."""

    min_replicas: Annotated[Count, Field(ge=1)] = 1
    """The fewest replicas. No policy goes below it."""
    max_replicas: Annotated[Count, Field(ge=1, le=MAX_REPLICAS)]
    """The most replicas."""

    @property
    def cpu_target(self) -> int | None:
        """In percent of the request, if it has one."""
        return None

    @model_validator(mode="after")
    def _has_ordered_bounds(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(
                f"{self.floor_key} ({self.min_replicas}) is above {self.ceiling_key} ({self.max_replicas}); "
                "lower the one or raise the other"
            )
        return self


class ScaleTarget(NamedTuple):
    """What an autoscaler is told beforehand of what it scales."""

    workload: Workload
    cluster: ClusterSettings
    signals: Mapping[str, StatedSignal]
    epoch: float = 0
    speedup: float = 1
    """In a run, the traffic's calendar shows `epoch + now * speedup`, in seconds since 1970."""
    queue: Queue | None = None
    slo_latency: float = 1

    @property
    def partitions(self) -> int | None:
        return self.queue.partitions if self.queue else None

    def most_useful(self, spec: AutoscalerSpec) -> int:
        """Within its bounds, the most pods that all get work."""
        return max(spec.min_replicas, min(spec.max_replicas, self.partitions or MAX_REPLICAS))


class Axis(NamedTuple):
    """One setting of a search family."""

    key: str
    """Dotted. An autoscaler gives it within its own section, as `minReplicas` or `settings.target`."""
    values: Sequence[Any]
    """As a scenario file has them, and in order, so that neighbours behave alike."""
    own: int
    """The position of the scenario's own value."""
    is_minor: bool = False
    """Whether it usually moves cost and misses less than the other axes do."""
    lax: int | None = None
    """The position at which the autoscaler leaves most to a policy beside it."""
    barred: float | None = None
    """The scenario's own target, if no load would scale up on it. `own` is then the nearest that would."""
    calm: int | None = None
    """The position that damps a noisy signal, if the autoscaler follows one."""
    is_target: bool = False
    """Whether it is a target in fine steps, each of which runs fewer pods than the one before."""

    @classmethod
    def of_numbers(cls, key: str, values: Iterable[float], own: float, *, is_minor: bool = False) -> Self:
        """Sorted, with the scenario's `own` value among them."""
        ordered = sorted({*values, own})
        return cls(key, ordered, ordered.index(own), is_minor)


class Switch(NamedTuple):
    """What makes an autoscaler follow the load by another signal. Keys are dotted, from the top of the scenario."""

    signal: Signal
    settings: Mapping[str, Any]
    axes: tuple[Axis, ...] = ()
    """What is free because the metric is new, such as its window, and is not in the autoscaler's own family."""


class Identity(NamedTuple):
    """Which object an autoscaler is, and what it scales."""

    metadata: dict[str, Any]
    scale_target: dict[str, str]
    is_guessed: bool = False
    owner: str | None = None
    """What made the object, and would undo an edit."""

    @property
    def is_from_helm(self) -> bool:
        return (self.metadata.get("labels") or {}).get("app.kubernetes.io/managed-by") == "Helm"


class Autoscaler(ABC):
    """One is made for each run, so it may remember earlier ticks. Only `reconcile` has to be written."""

    settings_model: ClassVar[type[Settings]] = Settings
    """What `custom_autoscaler.settings` may hold."""

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The settings that `capsim tune` searches, each with its candidates in order, as a scenario file has them."""

    period: float = 15
    """Seconds between ticks."""

    windows: tuple[float, ...] = ()
    """The windows, in seconds, over which it reads signals."""

    follows_floor_at_once: bool = False
    """Whether a changed floor is a tick too."""

    activator_slots: int | None = None
    """If an activator holds requests for its pods, how many it lets one have at once; 0 is any number. A request that
    comes while there are no replicas is then a tick too."""

    is_activator_in_path: bool = False
    """As of the latest tick."""

    noun: ClassVar[str] = "autoscaler"
    first_reason: ClassVar[str] = "the autoscaler has not run yet"
    on_short_warmup: ClassVar[str] = "load.warmup is shorter than the autoscaler's window, so its first rates read low."

    def __init__(self, spec: AutoscalerSpec, target: ScaleTarget, settings: Any = None) -> None:
        self.spec, self.target, self.settings = spec, target, settings

    @property
    def floor_period(self) -> float:
        """The longest that a raised floor waits to be acted on."""
        return self.period

    @property
    def least_floor(self) -> int:
        """0 if work waits for it to come back from no pods."""
        return 1

    @abstractmethod
    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        """The next replicas, which are then held between `floor` and maxReplicas."""

    def replicas_at(self, rps: float) -> float:
        """Where it would settle at a steady rate, if it had no bounds."""
        return 0

    def opening_replicas(self, rps: float) -> int:
        return self._within_bounds(self.replicas_at(rps))

    def check(self) -> None:  # noqa: B027 - most can always be simulated
        """Raises an InputError if it cannot be simulated as it is set. A stored or a live run is not checked."""

    def questions(self) -> Iterable[OpenQuestion]:
        """What `check` would ask, for a caller that has questions of its own."""
        return ()

    def review(self) -> Iterable[str]:
        """Warnings on its settings. Each names a cause, its effect and the fix."""
        return ()

    def search_family(self, peak_rps: float) -> Iterable[Axis]:
        """What `capsim tune` searches besides `search_space`: the axes whose values depend on the service."""
        least, most = self.spec.min_replicas, self.spec.max_replicas
        lowest = max(1, least, math.ceil(round(CEILING_HEADROOM * self._busy_pods(peak_rps) / _BUSIEST, 6)))
        useful = self.target.most_useful(self.spec)
        yield Axis.of_numbers(self.spec.floor_key, self.useful_floors(peak_rps), least)
        yield Axis.of_numbers(self.spec.ceiling_key, [*_ladder(lowest, useful, 1.15), useful], most, is_minor=True)

    def switches(self, namespace: str | None) -> Iterable[Switch]:
        """The other signals that `capsim tune` may try it on. A query that it writes keeps to the `namespace`."""
        return ()

    def needs(self) -> Iterable[str]:
        """What has to be in a cluster for its metrics, each as a noun phrase."""
        return ()

    def manifest(self, identity: Identity) -> dict[str, Any] | None:
        """The object to apply, if there is one. Raises an InputError for what the API server would refuse."""
        return None

    def useful_floors(self, peak_rps: float) -> list[int]:
        """Past ten times the pods that the peak keeps busy, a higher floor would only dilute a search."""
        least, most = self.spec.min_replicas, self.target.most_useful(self.spec)
        return [*_ladder(least, min(most, math.ceil(10 * self._busy_pods(peak_rps)) + 2), 1.05), most]

    def _within_bounds(self, replicas: float) -> int:
        return max(self.spec.min_replicas, math.ceil(round(min(replicas, self.spec.max_replicas), 6)))

    def _busy_pods(self, rps: float) -> float:
        return rps / self.target.workload.capacity


def target_at(workload: Workload, signal: Signal, share: float) -> float:
    """The rate or the requests in flight, to three figures, of a pod that is busy for this share of its capacity."""
    rate = share * workload.serving_cores / workload.cpu_per_request
    return max(0.001, round(float(f"{rate if signal is Signal.RATE else workload.in_flight_at(share):.3g}"), 3))


def _ladder(first: int, last: int, ratio: float) -> Iterator[int]:
    while first <= last:
        yield first
        first = max(first + 1, math.floor(first * ratio))
