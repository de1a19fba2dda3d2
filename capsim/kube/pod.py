"""A pod's manifest: its containers, what they request, and where it may run.

A `PodTemplate` is read for how its pods scale, and a `PodManifest` for where its pod lands. Both have one `PodSpec`,
which passes over the keys that only the other needs, so that a fault in one of those stops nobody.
"""

from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from capsim.kube.labels import ObjectName, Partial, ScalarText, Toleration
from capsim.kube.placement import Affinity, Priority, TopologySpreadConstraint
from capsim.kube.resources import MOST_CORES, Quantities, ResourceList, Resources, in_whole_numbers, total
from capsim.settings import Count, ManifestPart, Number, Quantity

Manifest = dict[str, Any]
LONGEST_TIME = 10**10
"""Seconds. Three centuries: as good as for ever, and still a date."""
Seconds = Annotated[Number, Field(ge=0, le=LONGEST_TIME)]
_WholeSeconds = Annotated[Count, Field(ge=0, lt=2**31)]
_ANY_ADDRESS = "0.0.0.0"

_SCHEDULING = "scheduling"
"""The validation context under a `PodManifest`. With none, a part is read for scaling."""
_ONLY_FOR_SCALING = {"startupProbe", "readinessProbe", "lifecycle", "hostNetwork"}
_ONLY_FOR_SCHEDULING = {
    *("ports", "overhead", "priority", "preemptionPolicy"),
    *("nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
}


def _for_scaling(validate: Callable[[Any], object]) -> WrapValidator:
    """Stands in for a field's own validation, unless the pod is read for scheduling."""

    def choose(value: object, own: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
        return own(value) if info.context == _SCHEDULING else validate(value)

    return WrapValidator(choose)


class _PodPart(Partial):
    @model_validator(mode="before")
    @classmethod
    def _without_unread_keys(cls, data: Any, info: ValidationInfo) -> Any:
        unread = _ONLY_FOR_SCALING if info.context == _SCHEDULING else _ONLY_FOR_SCHEDULING
        if not isinstance(data, dict) or unread.isdisjoint(data):
            return data
        return {key: value for key, value in data.items() if key not in unread}


def _fits_a_node(cores: float) -> float:
    if cores > MOST_CORES:
        raise ValueError(f"this is {cores:,.12g} cores; write thousandths of a core with a small m, as in 500m")
    return cores


class _CpuAndMemory(Partial):
    cpu: Annotated[Quantity, AfterValidator(_fits_a_node)] | None = None
    memory: Annotated[Quantity, Field(le=2**60)] | None = None


Amounts = Annotated[
    Quantities, _for_scaling(lambda value: _CpuAndMemory.model_validate(value).model_dump(exclude_none=True))
]


class ResourceRequirements(ManifestPart):
    """All its keys are known, so that `request:` for `requests:` does not pass as no request."""

    requests: Amounts = Field(default_factory=dict)
    limits: Amounts = Field(default_factory=dict)
    claims: Any = None

    def default_requests(self, requested_within: Collection[str] = ()) -> dict[str, float]:
        """The limits that the API server takes as requests, since nothing requests those resources."""
        requested = {*self.requests, *requested_within}
        return {name: limit for name, limit in self.limits.items() if name not in requested}


class Probe(Partial):
    initial_delay_seconds: _WholeSeconds = 0
    period_seconds: _WholeSeconds = 0
    """Zero stands for the default."""
    success_threshold: _WholeSeconds = 0


class ContainerPort(Partial):
    host_port: Count = 0
    address: str = Field(_ANY_ADDRESS, alias="hostIP")
    protocol: str = "TCP"

    def clashes(self, other: Self) -> bool:
        addresses = {self.address or _ANY_ADDRESS, other.address or _ANY_ADDRESS}
        overlap = len(addresses) == 1 or _ANY_ADDRESS in addresses
        return overlap and (self.host_port, self.protocol) == (other.host_port, other.protocol)


class ContainerSpec(_PodPart):
    name: ScalarText = ""
    image: Any = ""
    command: Any = None
    args: Any = None
    resources: ResourceRequirements = Field(default_factory=ResourceRequirements)
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    lifecycle: dict[str, Any] = Field(default_factory=dict)

    @property
    def is_native_sidecar(self) -> bool:
        """Of an init container: whether it keeps running."""
        return self.restart_policy == "Always"

    @field_validator("name")
    @classmethod
    def _is_named(cls, name: str, info: ValidationInfo) -> str:
        if not name and info.context != _SCHEDULING:
            raise ValueError("this key is required; add it")
        return name


class PodSpec(_PodPart):
    containers: tuple[ContainerSpec, ...] = Field(min_length=1, max_length=100)
    init_containers: tuple[ContainerSpec, ...] = Field(default=(), max_length=100)
    resources: ResourceRequirements = Field(default_factory=ResourceRequirements)
    """The whole pod's, which stand in for its containers' sum."""
    overhead: ResourceList = Field(default_factory=dict)
    priority: Priority = 0
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    node_name: ScalarText = ""
    node_selector: dict[str, ScalarText] = Field(default_factory=dict)
    affinity: Affinity = Field(default_factory=Affinity)
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    termination_grace_period_seconds: Annotated[Seconds, _for_scaling(TypeAdapter(_WholeSeconds).validate_python)] = 30
    host_network: bool = False

    @property
    def running(self) -> tuple[ContainerSpec, ...]:
        """The containers that live as long as the pod, which are those that the HPA counts."""
        return self.containers + tuple(one for one in self.init_containers if one.is_native_sidecar)

    @property
    def run_once(self) -> tuple[ContainerSpec, ...]:
        return tuple(one for one in self.init_containers if not one.is_native_sidecar)

    def requests(self, if_absent: Resources | None = None) -> Resources:
        """What it takes of a node. Init containers run one at a time, beside the sidecars that started before them."""

        def amounts(container: ContainerSpec) -> Resources:
            return {**(if_absent or {}), **in_whole_numbers(container.resources.requests)}

        sidecars: list[Resources] = []
        stages = []
        for container in self.init_containers:
            stages.append(total([*sidecars, amounts(container)]))
            if container.is_native_sidecar:
                sidecars.append(amounts(container))
        stages.append(total([*sidecars, *map(amounts, self.containers)]))
        most = {name: max(stage.get(name, 0) for stage in stages) for stage in stages for name in stage}
        return total([most | in_whole_numbers(self.resources.requests), self.overhead])

    def limits(self) -> Resources:
        of_containers = total(in_whole_numbers(container.resources.limits) for container in self.containers)
        return of_containers | in_whole_numbers(self.resources.limits)


class TemplateMetadata(Partial):
    labels: dict[str, Any] = Field(default_factory=dict)
    annotations: dict[str, Any] = Field(default_factory=dict)


class PodTemplate(Partial):
    metadata: TemplateMetadata = Field(default_factory=TemplateMetadata)
    spec: PodSpec

    @field_validator("spec")
    @classmethod
    def _has_distinct_names(cls, spec: PodSpec) -> PodSpec:
        names = [container.name for container in spec.running]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two containers are named {repeated[0]}; rename one")
        return spec


class OwnerReference(Partial):
    kind: str
    name: ScalarText
    controller: bool = False


class PodMetadata(Partial):
    name: ObjectName
    namespace: ObjectName
    labels: dict[str, ScalarText] = Field(default_factory=dict)
    annotations: dict[str, ScalarText] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()


class PodManifest(Partial):
    metadata: PodMetadata
    spec: Annotated[PodSpec, PlainValidator(lambda spec: PodSpec.model_validate(spec, context=_SCHEDULING))]
