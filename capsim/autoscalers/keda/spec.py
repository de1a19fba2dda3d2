"""The `keda` section, a ScaledObject's spec, and the object made of it."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from capsim.autoscalers.contract import MAX_REPLICAS, AutoscalerSpec, Identity
from capsim.autoscalers.hpa.spec import Behavior, HpaSpec, hpa_object
from capsim.autoscalers.keda.triggers import Query, Trigger, Usage
from capsim.errors import InputError
from capsim.settings import Count, ManifestPart, Text

MOST_TRIGGERS = 32
_Whole = Annotated[Count, Field(ge=0, le=2**31 - 1)]


class HpaConfig(ManifestPart):
    name: Text | None = None
    behavior: Behavior | None = None


class Advanced(ManifestPart):
    horizontal_pod_autoscaler_config: HpaConfig | None = None
    restore_to_original_replica_count: bool = False
    scaling_modifiers: dict[str, Any] | None = None


class Fallback(ManifestPart):
    failure_threshold: _Whole
    replicas: _Whole
    behavior: Literal[
        "static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower", "scalingModifiers"
    ] = "static"

    def wanted(self, current: int) -> int:
        return {
            "currentReplicas": current,
            "currentReplicasIfHigher": max(current, self.replicas),
            "currentReplicasIfLower": min(current, self.replicas),
        }.get(self.behavior, self.replicas)


class KedaSpec(AutoscalerSpec):
    floor_key: ClassVar[str] = "minReplicaCount"
    ceiling_key: ClassVar[str] = "maxReplicaCount"

    min_replicas: Annotated[Count, Field(ge=0, alias="minReplicaCount")] = 0
    """The fewest replicas."""
    max_replicas: Annotated[Count, Field(ge=1, le=MAX_REPLICAS, alias="maxReplicaCount")] = 100
    """The most replicas."""
    scale_target_ref: dict[str, Text] | None = None
    """Not used in simulation."""
    idle_replica_count: _Whole | None = None
    """Only 0: scale to zero when idle, and back to `minReplicaCount`."""
    polling_interval: Annotated[_Whole, Field(ge=1)] = 30
    """Seconds between polls."""
    cooldown_period: _Whole = 300
    """Seconds with no active trigger before scaling to zero."""
    initial_cooldown_period: _Whole = 0
    """No effect, since a run starts with the ScaledObject already active."""
    fallback: Fallback | None = None
    """As in KEDA, for a prometheus trigger whose result is empty while `ignoreNullValues` is false."""
    advanced: Advanced | None = None
    """As in KEDA. The HPA's `behavior` is simulated, and `scalingModifiers` is refused."""
    triggers: Annotated[tuple[Trigger, ...], Field(min_length=1, max_length=MOST_TRIGGERS)]
    """As in KEDA."""

    @property
    def behavior(self) -> Behavior | None:
        config = self.advanced and self.advanced.horizontal_pod_autoscaler_config
        return config.behavior if config else None

    @property
    def allows_zero(self) -> bool:
        return 0 in (self.min_replicas, self.idle_replica_count)

    @property
    def ranges(self) -> list[float]:
        """Those of its queries, in seconds."""
        return [
            one.rule.window or 0 for one in self.triggers if isinstance(one.rule, Query) and not one.rule.is_instant
        ]

    @property
    def hpa(self) -> HpaSpec:
        """The one that KEDA makes, with a metric for each trigger."""
        metrics = tuple(trigger.metric_at(index) for index, trigger in enumerate(self.triggers))
        return self.plain_hpa().changed(metrics=metrics)

    @property
    def cpu_target(self) -> int | None:
        return self.hpa.cpu_target

    def plain_hpa(self) -> HpaSpec:
        bounds = {"minReplicas": max(1, self.min_replicas), "maxReplicas": self.max_replicas}
        return HpaSpec.model_validate(bounds | ({} if self.behavior is None else {"behavior": self.behavior}))

    def as_stated(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def as_reported(self) -> Self:
        return self.changed(triggers=tuple(trigger.as_reported() for trigger in self.triggers))

    def as_compared(self) -> dict[str, Any]:
        data = self.as_reported().model_dump(mode="json", exclude_none=True, exclude={"scale_target_ref"})
        return data | {"triggers": {str(index): trigger for index, trigger in enumerate(data["triggers"])}}

    def check_can_wake(self) -> None:
        if self.min_replicas == 0 and all(isinstance(trigger.rule, Usage) for trigger in self.triggers):
            raise InputError(
                "KEDA refuses a minReplicaCount of 0, its default, with only cpu and memory triggers: they cannot "
                "bring a pod back. Give one, as in --set keda.minReplicaCount=1."
            )

    @model_validator(mode="after")
    def _idles_at_zero(self) -> Self:
        if self.idle_replica_count:
            raise ValueError("KEDA's HPA undoes any idleReplicaCount but 0; make it 0, or remove it")
        if self.idle_replica_count == self.min_replicas:
            raise ValueError("idleReplicaCount must be below minReplicaCount; remove the one or raise the other")
        return self


def scaled_object(spec: KedaSpec, identity: Identity) -> dict[str, Any]:
    """A complete manifest, with all that the user stated."""
    spec.check_can_wake()
    for index, trigger in enumerate(spec.triggers):
        if isinstance(trigger.rule, Query) and not trigger.metadata.get("serverAddress"):
            raise InputError(
                f"KEDA would refuse the trigger {trigger.name_at(index)}, which names no Prometheus. Give one, as in "
                f"--set keda.triggers.{index}.metadata.serverAddress=http://prometheus.monitoring:9090."
            )
    data = spec.as_stated()
    if spec.behavior is not None:
        behavior = hpa_object(spec.hpa, identity)["spec"]["behavior"]
        data["advanced"]["horizontalPodAutoscalerConfig"]["behavior"] = behavior
    reference = data.pop("scaleTargetRef", {}) | identity.scale_target
    bounds = {spec.floor_key: spec.min_replicas, spec.ceiling_key: spec.max_replicas}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": identity.metadata,
        "spec": {"scaleTargetRef": reference, **bounds, **data},
    }
