"""A whole scenario: one object drives k6, the cluster and the simulator."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from capsim.autoscalers.contract import MAX_REPLICAS, AutoscalerSpec, StatedSignal
from capsim.autoscalers.following.plan import following_tolerance, scale_up_window
from capsim.autoscalers.hpa.metrics import HpaMetrics, open_questions
from capsim.autoscalers.hpa.spec import DEFAULT_HPA, HpaSpec
from capsim.autoscalers.keda.metrics import KedaMetrics
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.autoscalers.knative.spec import KnativeSpec
from capsim.autoscalers.nodes.spec import ClusterAutoscalerSpec, KarpenterSpec, NodeAutoscalerName, NodeAutoscalerSpec
from capsim.autoscalers.registry import CustomSpec
from capsim.control.floor import ScalerSettings
from capsim.control.policy import Briefing, Policy, Service
from capsim.control.queueing import Work
from capsim.control.registry import POLICIES, PUBLISHED, REACTIVE, create_policy
from capsim.errors import OpenQuestion
from capsim.kube.client import Client, Queue
from capsim.kube.cluster import ClusterSettings
from capsim.kube.node_pool import A_POOL, NodePool
from capsim.kube.workload import LONGEST_TIMEOUT, PART_OF_A_REQUEST, Workload
from capsim.scenario.called import (
    MOST_SERVICES,
    CalledService,
    call_faults,
    called_specs,
    neighbour_specs,
    time_in_calls,
)
from capsim.scenario.live import Live
from capsim.scenario.load import Load
from capsim.scenario.nodes import DEFAULT_SCHEDULER, Maintenance, NodeGroup, placement_faults
from capsim.scenario.prices import Prices
from capsim.scenario.service import ServiceSpec, Slo
from capsim.settings import Count, Name, Settings, Text
from capsim.units import format_duration

Change = tuple[str, Any]
"""A dotted key and its value."""
LABEL, SHARED, AUTOSCALER, POLICY = "label", "shared", "autoscaler", "policy"
"""Marks on a scenario's sections. A label changes no result, and no arm may change what is shared. The last two say how
the service is scaled."""
DEFAULT_SLO = {"p95": "250ms"}
ONLY_ON_NODES = ("scheduling", "disruption_budget")
"""Of a workload."""
_NODE_DECISION = 10
"""Seconds: a scan of cluster-autoscaler, or Karpenter's longest batch."""


@dataclass(frozen=True)
class Origin:
    """It is in no file, and no part of a scenario's equality: the values that it led to are."""

    is_users: bool = field(default=False, compare=False)
    """Whether a trace, a manifest or a Prometheus of the user's is in it, or in one of its arms."""
    has_manifest: bool = field(default=False, compare=False)
    has_capsims_prometheus: bool = field(default=False, compare=False)
    """Whether it runs on a cluster, under a Prometheus that capsim deploys."""
    default_bounds: frozenset[str] = field(default=frozenset(), compare=False)
    """Which of minReplicas and maxReplicas nobody stated, of an `hpa` of which only some keys were set."""
    overrides: tuple[Change, ...] = field(default=(), compare=False)
    """Those of `--set`, which are laid over an arm again."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What was taken from each layer, and what was left out."""


def _usable_in_a_list(name: str) -> str:
    if not name or name != name.strip() or "," in name or not name.isprintable() or len(name) > 100:
        raise ValueError("--mode could not name this arm; use up to 100 printable characters, with no comma")
    if name in ("both", REACTIVE.name, *POLICIES.names()) and name not in PUBLISHED:
        raise ValueError(f"'{name}' is already a mode; choose another name")
    return name


ArmName = Annotated[Text, AfterValidator(_usable_in_a_list)]


class ArmSettings(Settings):
    policy: str = REACTIVE.name
    """Any policy, or `reactive` for the autoscaler alone."""
    manifest: Annotated[
        tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = ()
    """Like `--manifest`: one path or a list, relative to the scenario file."""
    target: str | None = None
    """Which workload to take, if the manifests hold several."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Settings that override the scenario and the manifests, nested or with dotted keys."""

    @model_validator(mode="after")
    def _leaves_the_requests_alone(self) -> Self:
        for key, value in self.set.items():
            section, _, rest = key.partition(".")
            is_partial = rest or (value and isinstance(value, dict))
            names = ([rest] if rest else value) if is_partial else PART_OF_A_REQUEST
            if section == "policies" and self.policy == REACTIVE.name:
                raise ValueError("set changes a policy, and this arm is the HPA alone; name the policy under `policy`")
            if section not in (own := Scenario.sections_without(LABEL, SHARED)):
                raise ValueError(
                    f"set cannot change '{section}': arms share their load and SLO, and may change {', '.join(own)}"
                )
            if section == "workload" and (shared := [name for name in names if name in PART_OF_A_REQUEST]):
                raise ValueError(
                    f"set cannot change workload.{shared[0]}: arms get the same requests; `capsim sweep` varies it"
                )
        if self.target is not None and not self.manifest:
            raise ValueError("target chooses among the workloads of a manifest; give one, or leave target out")
        return self


class Scenario(Settings):
    """The sections from `workload` to `signals` are those of the service that takes the load."""

    name: Annotated[Name, LABEL]
    """Goes into the names of the result files. By default the file's name."""
    description: Annotated[str, LABEL] = ""
    """Free text."""
    load: Annotated[Load, SHARED]
    """The traffic. Give `stages` or `trace`."""
    workload: Workload = Field(default_factory=Workload)
    """The pods that take the load, and what a request costs them."""
    client: Client = Field(default_factory=Client)
    """How clients retry."""
    queue: Queue | None = None
    """Makes the load messages that pods pull, with the SLO measured from arrival to completion. Write `queue: {}` for
    the defaults. Simulated only."""
    hpa: Annotated[HpaSpec, AUTOSCALER] = Field(default_factory=lambda: HpaSpec.model_validate(DEFAULT_HPA))
    """An autoscaling/v2 HorizontalPodAutoscaler's spec."""
    keda: Annotated[KedaSpec | None, AUTOSCALER] = Field(default=None, exclude_if=lambda spec: spec is None)
    """A ScaledObject's spec, in place of `hpa`. Simulated only."""
    knative: Annotated[KnativeSpec | None, AUTOSCALER] = Field(default=None, exclude_if=lambda spec: spec is None)
    """A revision's annotations without `autoscaling.knative.dev/`, in place of `hpa`. Simulated only."""
    custom_autoscaler: Annotated[CustomSpec | None, AUTOSCALER] = Field(
        default=None, exclude_if=lambda spec: spec is None
    )
    """An autoscaler class of your own, in place of `hpa`. Simulated only."""
    signals: dict[Text, StatedSignal] = Field(default_factory=dict)
    """What each metric or trigger measures, by its name, as in `{s0-prometheus: rate}`: `rate`, `in_flight`, `backlog`,
    or `ignore` to leave it out."""
    services: Annotated[dict[Name, CalledService], Field(max_length=MOST_SERVICES)] = Field(default_factory=dict)
    """Other services, by name: those in `workload.calls`, and neighbours on the same nodes. Calls may not form a
    cycle."""
    slo: Annotated[Slo, SHARED] = Field(default_factory=lambda: Slo.model_validate(DEFAULT_SLO))
    """One percentile and its latency, such as `{p99.9: 1s}`. With a `window` of whole minutes, as in `{p95: 250ms,
    window: 1h}`, it must hold in each such period from time zero; a last one under half as long joins the one before.
    The summary then has `worst_window_miss_ratio`, which `tune` must meet. In a window with few requests, a handful of
    misses decides."""
    policies: Annotated[dict[str, dict[str, Any]], POLICY] = Field(default_factory=dict)
    """Each policy's settings, under its name or `module:Class`. Forecasters have no settings."""
    scaler: Annotated[ScalerSettings, POLICY] = Field(default_factory=ScalerSettings)
    """How a policy's replica count reaches the autoscaler."""
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    """The delays and flags of Kubernetes and Prometheus. A live run refuses changes to nearly all of them."""
    nodes: tuple[NodeGroup, ...] = ()
    """A list of fixed nodes. Without these or `node_pools`, every pod fits at once. Simulated only."""
    node_pools: Annotated[tuple[NodePool, ...], Field(max_length=100)] = ()
    """A list of pools whose nodes are autoscaled and paid for. Simulated only."""
    node_autoscaler: NodeAutoscalerName = "cluster-autoscaler"
    """What scales the pools."""
    cluster_autoscaler: ClusterAutoscalerSpec | None = None
    """cluster-autoscaler's flags of the same names."""
    karpenter: KarpenterSpec | None = None
    """The spec of one Karpenter NodePool, whose instance types are the `node_pools`."""
    headroom: Annotated[Count, Field(ge=0, le=MAX_REPLICAS)] = 0
    """Pause pods, each the size of a replica, that keep spare nodes in the pools."""
    prices: Annotated[Prices, SHARED] = Field(default_factory=Prices)
    """What pods cost without `node_pools`. The defaults are OpenCost's, in US dollars."""
    # Only a name here: reading a saved run must not import what it names.
    scheduler: Annotated[str, Field(min_length=1, max_length=200)] = DEFAULT_SCHEDULER
    """What places pods on nodes: `kube`, `bin-pack`, `maint`, `classic` or your `module:Class`."""
    maintenance: tuple[Maintenance, ...] = ()
    """A list of node drains. One node's windows may not overlap, and a pool's node takes only one."""
    arms: Annotated[dict[ArmName, ArmSettings], LABEL] = Field(default_factory=dict)
    """Named modes with settings of their own, for `--mode`."""
    live: Annotated[Live | None, SHARED] = None
    """Your own Deployment, which a live run uses in place of capsim's echo service."""
    _origin: Origin = Origin()

    @property
    def origin(self) -> Origin:
        return self._origin

    def with_origin(self, origin: Origin) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    def with_notes(self, *notes: str) -> Self:
        return self.with_origin(replace(self.origin, notes=tuple(dict.fromkeys([*self.origin.notes, *notes]))))

    @classmethod
    def sections_without(cls, *marks: str) -> list[str]:
        return [name for name, field in cls.model_fields.items() if not any(mark in field.metadata for mark in marks)]

    @classmethod
    @cache
    def sections_with(cls, *marks: str) -> tuple[str, ...]:
        return tuple(name for name in cls.model_fields if name not in cls.sections_without(*marks))

    @property
    def autoscaler_section(self) -> str:
        """The one that is in force: any other takes the place of `hpa`."""
        return next(name for name in reversed(self.sections_with(AUTOSCALER)) if getattr(self, name))

    @property
    def autoscaler(self) -> AutoscalerSpec:
        return cast(AutoscalerSpec, getattr(self, self.autoscaler_section))

    @property
    def is_on_hpa(self) -> bool:
        return self.autoscaler_section == "hpa"

    @property
    def hpa_metrics(self) -> HpaMetrics:
        return HpaMetrics(self.hpa, self.service.scale_target)

    @property
    def measured_metrics(self) -> HpaMetrics:
        """Those of its HPA, or of the one that KEDA makes for the triggers that measure something."""
        return KedaMetrics(self.keda, self.service.scale_target).hpa if self.keda else self.hpa_metrics

    def autoscaler_questions(self) -> list[OpenQuestion]:
        """What the simulator would ask of its metrics or triggers."""
        return list(open_questions(self.hpa_metrics) if self.is_on_hpa else self.service.new_autoscaler().questions())

    def on_hpa(self) -> Self:
        """With an HPA of the same bounds, and KEDA's `behavior`, in place of any other autoscaler."""
        if self.is_on_hpa:
            return self
        bounds = {"minReplicas": max(1, self.autoscaler.min_replicas), "maxReplicas": self.autoscaler.max_replicas}
        hpa = self.keda.plain_hpa() if self.keda else HpaSpec.model_validate(bounds)
        return self.changed(hpa=hpa, signals={}, **{self.autoscaler_section: None})

    @property
    def all_services(self) -> tuple[ServiceSpec, ...]:
        """That which takes the load, and then those that it calls, directly or not."""
        return (front := self.service, *called_specs(front, self.services))

    @property
    def neighbours(self) -> tuple[ServiceSpec, ...]:
        """Those with a load of their own."""
        return tuple(neighbour_specs(self.service, self.services))

    @property
    def placed_services(self) -> tuple[ServiceSpec, ...]:
        """All whose pods share the nodes."""
        return (*self.all_services, *self.neighbours)

    @property
    def has_nodes(self) -> bool:
        return bool(self.nodes or self.node_pools)

    @property
    def node_autoscaler_spec(self) -> NodeAutoscalerSpec:
        if self.node_autoscaler == "karpenter":
            return self.karpenter or KarpenterSpec()
        return self.cluster_autoscaler or ClusterAutoscalerSpec()

    @property
    def service(self) -> ServiceSpec:
        """The one that takes the load."""
        signals, waits = tuple(self.signals.items()), time_in_calls(self.workload, self.services, self.cluster)
        return ServiceSpec(
            self.workload, self.autoscaler, signals, self.cluster, self.slo, self.client, self.queue, calls_time=waits
        )

    @property
    def time_to_ready(self) -> float:
        """How long before it is needed a pod must be asked for. With pools it may have to wait for a node."""
        waits = (pool.boot + _NODE_DECISION for pool in self.node_pools if pool.min < pool.max)
        return self.service.startup_time + max(waits, default=0)

    @property
    def known_to_policy(self) -> Service:
        scaler, is_followed = self.scaler, self.scaler.delivery == "metric"
        delay = scaler.poll_interval + self.service.new_autoscaler().floor_period
        behavior = self.on_hpa().hpa.behavior
        if is_followed:
            delay = scaler.scrape_interval + self.cluster.hpa_period + scale_up_window(behavior)
        return Service(
            slo_latency=self.slo.latency,
            slo_quantile=self.slo.percentile / 100,
            cpu_request=self.workload.cpu_request,
            cpu_limit=self.workload.cpu_limit,
            concurrency=self.workload.concurrency,
            min_replicas=self.autoscaler.min_replicas,
            max_replicas=self.autoscaler.max_replicas,
            work=Work(self.workload.distribution, self.workload.variation),
            wait_time=self.service.alone.wait_time,
            idle_cpu=self.workload.idle_cpu,
            ordered_start=self.workload.ordered_start,
            cpu_target=self.autoscaler.cpu_target,
            scrape_interval=self.cluster.scrape_interval,
            floor_delay=delay + self.cluster.endpoint_delay,
            is_balanced=self.service.is_pulled or self.workload.routing in ("round-robin", "least-request"),
            is_followed=is_followed,
            tolerance=following_tolerance(behavior, self.cluster.hpa_tolerance) * is_followed,
        )

    def as_written(self) -> dict[str, Any]:
        """As `as_data`, but with `hpa` as in a manifest, without the keys that were never set."""
        data = self.as_data() | {"hpa": self.hpa.as_manifest()}
        return {name: value for name, value in data.items() if name != "hpa" or self.is_on_hpa}

    def policy(self, name: str, briefing: Briefing | None = None) -> Policy:
        """A new instance of the named policy, with this scenario's settings."""
        return create_policy(name, self.known_to_policy, self.policies.get(name, {}), briefing)

    def as_compared(self) -> dict[str, Any]:
        """Every section that can change a result, so that a new one tells arms apart with no more said."""
        unused = {*self.sections_with(LABEL, AUTOSCALER)} - {self.autoscaler_section}
        own = self if self.has_nodes else self.changed(workload=self.workload.changed(**dict.fromkeys(ONLY_ON_NODES)))
        return {name: _compared(section) for name, section in own if name not in unused}

    @model_validator(mode="after")
    def _has_one_autoscaler(self) -> Self:
        if len(named := [name for name in self.sections_with(AUTOSCALER)[1:] if getattr(self, name)]) > 1:
            raise ValueError(f"{' and '.join(named)} each take the place of the HPA; keep one")
        return self

    @model_validator(mode="after")
    def _can_meet_its_slo(self) -> Self:
        is_stated = self.queue is None or "timeout" in self.workload.model_fields_set
        wait = self.client.longest_wait(self.workload.timeout if is_stated else LONGEST_TIMEOUT)
        if wait < self.slo.latency:
            key = "client.timeout" if wait == self.client.timeout else "workload.timeout"
            retried = " with its retries" * (wait > self.workload.timeout and self.client.retries > 0)
            raise ValueError(
                f"{key}{retried} ({format_duration(wait)}) is below the SLO's latency "
                f"({format_duration(self.slo.latency)}), so a failure would look fast enough; raise the timeout"
            )
        return self

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        faults = list(call_faults(self.workload, self.services))
        if self.queue and (self.client.retries or self.client.timeout):
            faults.append("client is for requests, and a queue keeps its messages until they are done; keep one")
        if self.queue and self.knative:
            faults.append("knative scales on requests, and cannot see a queue; scale it with keda or an hpa")
        if faults:
            raise ValueError("\n  ".join(faults))
        return self

    @model_validator(mode="after")
    def _can_be_placed(self) -> Self:
        """Whether its pods fit is left to `parse_scenario`, since a stored run must open whatever is counted today."""
        faults = list(placement_faults(self.nodes, self.node_pools, self.scheduler, self.maintenance))
        if self.headroom and not self.node_pools:
            faults.append(f"headroom: pause pods keep nodes of a pool ready, and there is none; add {A_POOL}")
        if faults:
            raise ValueError("\n  ".join(faults))
        return self


def _compared(section: object) -> object:
    if isinstance(section, tuple):
        return {str(index): _compared(entry) for index, entry in enumerate(section)}
    if isinstance(section, dict):
        return {name: _compared(one) if isinstance(one, Settings) else one for name, one in section.items()}
    if isinstance(section, BaseModel):
        return section.as_compared() if isinstance(section, Settings) else section.model_dump()
    return {} if section is None else section
