"""The parts of a pod template and a LimitRange that bear on scaling. Other keys are passed over."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from capsim.settings import Count, ManifestPart, Quantity

Seconds = Annotated[Count, Field(ge=0, lt=2**31)]


class Part(ManifestPart):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class Amounts(Part):
    cpu: Annotated[Quantity, Field(le=1e6)] | None = None
    memory: Annotated[Quantity, Field(le=2**60)] | None = None


class Resources(Part):
    model_config = ConfigDict(extra="forbid")  # `request:` for `requests:` must not pass as no request

    requests: Amounts = Field(default_factory=Amounts)
    limits: Amounts = Field(default_factory=Amounts)
    claims: Any = None


class Probe(Part):
    initial_delay_seconds: Seconds = 0
    period_seconds: Seconds = 0
    """Zero stands for the default."""
    success_threshold: Seconds = 0


class Container(Part):
    name: Annotated[str, Field(min_length=1)]
    image: Any = None
    command: Any = None
    args: Any = None
    resources: Resources = Field(default_factory=Resources)
    restart_policy: str | None = None
    startup_probe: Probe | None = None
    readiness_probe: Probe | None = None
    lifecycle: dict[str, Any] = Field(default_factory=dict)


class PodSpec(Part):
    containers: tuple[Container, ...] = Field(min_length=1, max_length=100)
    init_containers: tuple[Container, ...] = Field(default=(), max_length=100)
    resources: Resources = Field(default_factory=Resources)
    termination_grace_period_seconds: Seconds = 30
    host_network: bool = False

    @property
    def native_sidecars(self) -> tuple[Container, ...]:
        return tuple(container for container in self.init_containers if container.restart_policy == "Always")

    @property
    def run_once(self) -> tuple[Container, ...]:
        return tuple(container for container in self.init_containers if container.restart_policy != "Always")

    @property
    def running(self) -> tuple[Container, ...]:
        """The containers that live as long as the pod, which are those that the HPA counts."""
        return self.containers + self.native_sidecars

    @model_validator(mode="after")
    def _has_distinct_names(self) -> "PodSpec":
        names = [container.name for container in self.running]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two containers are named {repeated[0]}; rename one")
        return self


class PodMetadata(Part):
    labels: dict[str, Any] = Field(default_factory=dict)
    annotations: dict[str, Any] = Field(default_factory=dict)


class PodTemplate(Part):
    metadata: PodMetadata = Field(default_factory=PodMetadata)
    spec: PodSpec


class LimitRangeItem(Part):
    type: str
    default: Amounts = Field(default_factory=Amounts)
    default_request: Amounts = Field(default_factory=Amounts)
    max: Amounts = Field(default_factory=Amounts)
    min: Amounts = Field(default_factory=Amounts)


class LimitRangeSpec(Part):
    limits: tuple[LimitRangeItem, ...] = ()
