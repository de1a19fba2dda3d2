"""The `services` section: those that requests call, what follows from who calls whom, and neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Self

from pydantic import Field, model_validator

from capsim.autoscalers.contract import AutoscalerSpec, StatedSignal
from capsim.autoscalers.hpa.spec import DEFAULT_HPA, HpaSpec
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.autoscalers.knative.spec import KnativeSpec
from capsim.errors import suggest
from capsim.kube.client import Client
from capsim.kube.cluster import ClusterSettings
from capsim.kube.workload import Workload
from capsim.scenario.load import Load
from capsim.scenario.service import ServiceSpec, Slo
from capsim.settings import Settings, Text

MOST_SERVICES = 20


class CalledService(Settings):
    workload: Workload = Field(default_factory=Workload)
    """Its pods. Their `timeout` is that of calls to it."""
    client: Client = Field(default_factory=Client)
    """How its callers retry."""
    hpa: HpaSpec = Field(default_factory=lambda: HpaSpec.model_validate(DEFAULT_HPA))
    """Equal bounds give a fixed size."""
    keda: KedaSpec | None = None
    """In place of `hpa`."""
    knative: KnativeSpec | None = None
    """In place of `hpa`."""
    signals: dict[Text, StatedSignal] = Field(default_factory=dict)
    """What its metrics measure."""
    load: Load | None = None
    """Makes it a neighbour, which neither calls nor is called."""
    slo: Slo | None = None
    """A neighbour's SLO. By default the scenario's."""

    @property
    def autoscaler_section(self) -> str:
        return "knative" if self.knative else "keda" if self.keda else "hpa"

    @property
    def autoscaler(self) -> AutoscalerSpec:
        return self.knative or self.keda or self.hpa

    @model_validator(mode="after")
    def _has_one_autoscaler(self) -> Self:
        if self.keda and self.knative:
            raise ValueError("keda and knative each take the place of the HPA; keep one")
        return self

    @model_validator(mode="after")
    def _is_called_or_a_neighbour(self) -> Self:
        if self.load and self.workload.calls:
            raise ValueError("one with a load of its own cannot make calls; put their time in workload.wait_time")
        if self.slo and not self.load:
            raise ValueError("only a service with a load of its own has an slo; remove it")
        if self.load and self.load.warmup != Load.model_fields["warmup"].default:  # a record writes defaults out
            raise ValueError("all services warm up together; move its load.warmup to the scenario's")
        return self


Services = Mapping[str, CalledService]


def call_faults(front: Workload, services: Services) -> Iterator[str]:
    callers = {"workload": front} | {f"services.{name}.workload": one.workload for name, one in services.items()}
    for key, workload in callers.items():
        for name in dict.fromkeys(call.service for call in workload.calls if call.service not in services):
            hint = suggest(name, list(services)) if services else "Add it there, with a workload of its own."
            yield f"{key}.calls names '{name}', which is not under services. {hint}"
        for name in dict.fromkeys(one.service for one in workload.calls if one.service in services):
            if services[name].load:
                yield f"{key}.calls names '{name}', which has a load of its own; remove the call or that load"
    try:
        _callees_first(services)
    except CycleError as error:
        yield f"services call each other in a circle ({' → '.join(reversed(error.args[1]))}); remove one of the calls"


def time_in_calls(workload: Workload, services: Services, cluster: ClusterSettings) -> float:
    """For each request, if none of them queues."""
    if not workload.calls:
        return 0
    seconds: dict[str, float] = {}

    def of(caller: Workload) -> float:
        return sum(call.count * seconds[call.service] for call in caller.calls)

    for name in _callees_first(services):
        own = services[name].workload
        seconds[name] = cluster.network_latency + own.unqueued_time + of(own)
    return of(workload)


def overhead_with_calls(overhead: float, workload: Workload) -> float:
    """Echo's: a call opens a connection and closes it, as taking a request does."""
    return round(overhead * (1 + sum(call.count for call in workload.calls)), 6)


def called_specs(front: ServiceSpec, services: Services) -> Iterator[ServiceSpec]:
    """Those that the load reaches, in the order of the file."""
    if not front.workload.calls:
        return
    visits: defaultdict[str, float] = defaultdict(float)
    for name in (None, *reversed(_callees_first(services))):
        for call in (front.workload if name is None else services[name].workload).calls:
            visits[call.service] += call.count * (1 if name is None else visits[name])
    cluster = front.cluster.changed(initial_replicas=None)
    for name, one in services.items():
        if visits[name]:
            waits = time_in_calls(one.workload, services, cluster)
            signals = tuple(one.signals.items())
            yield ServiceSpec(
                one.workload, one.autoscaler, signals, cluster, front.slo, one.client, None, name, visits[name], waits
            )


def neighbour_specs(front: ServiceSpec, services: Services) -> Iterator[ServiceSpec]:
    cluster = front.cluster.changed(initial_replicas=None)
    for name, one in services.items():
        if one.load:
            signals, slo = tuple(one.signals.items()), one.slo or front.slo
            yield ServiceSpec(one.workload, one.autoscaler, signals, cluster, slo, one.client, name=name)


def _callees_first(services: Services) -> list[str]:
    graph = {name: [call.service for call in one.workload.calls] for name, one in services.items()}
    return list(TopologicalSorter(graph).static_order())
