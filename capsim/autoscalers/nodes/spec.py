"""The settings of the node autoscalers: cluster-autoscaler's flags, and the spec of a Karpenter NodePool."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from capsim.control.scheduled import Cron
from capsim.kube.cluster import Period
from capsim.kube.labels import NodeRequirement, ScalarText, Taint
from capsim.kube.node_pool import MAX_NODES
from capsim.kube.placement import CountOrPercent
from capsim.kube.workload import Bytes
from capsim.settings import Count, Duration, ManifestPart, Number, PositiveDuration, Quantity, Settings
from capsim.units import parse_duration

NodeAutoscalerName = Literal["cluster-autoscaler", "karpenter"]
NEVER = "Never"
Reason = Literal["Empty", "Underutilized", "Drifted"]
_MACROS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    **{"@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0", "@hourly": "0 * * * *"},
}


class ClusterAutoscalerSpec(Settings):
    """Each is the flag of that name, with its default."""

    scan_interval: Period = 10
    """Time between scans."""
    scale_down_utilization_threshold: Annotated[Number, Field(ge=0, le=1)] = 0.5
    """A node with less of it requested may be removed."""
    scale_down_unneeded_time: Duration = 600
    """How long it must be unneeded first."""
    scale_down_delay_after_add: Duration = 600
    """No scale-down for this long after a scale-up."""
    max_scale_down_parallelism: Annotated[Count, Field(ge=1, le=MAX_NODES)] = 10
    """Nodes removed at once."""
    max_drain_parallelism: Annotated[Count, Field(ge=1, le=MAX_NODES)] = 1
    """Nodes drained at once."""


def _is_either(value: object) -> object:
    """One fault, where the union would give one for each of its members."""
    if value != NEVER:
        try:
            parse_duration(value)
        except ValueError:
            raise ValueError(
                f"{value!r:.40} is neither a duration nor {NEVER}; write it like 30s, 5m or 720h"
            ) from None
    return value


DurationOrNever = Annotated[Literal["Never"] | Duration, BeforeValidator(_is_either)]


class NodeBudget(ManifestPart):
    nodes: CountOrPercent = "10%"
    reasons: tuple[Reason, ...] = ()
    """With none, it is for all of them."""
    schedule: Annotated[Cron, BeforeValidator(lambda cron: _MACROS.get(str(cron), cron))] | None = None
    duration: PositiveDuration | None = None

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if (self.schedule is None) != (self.duration is None):
            raise ValueError('give schedule and duration together, as in {schedule: "0 9 * * 1-5", duration: 8h}')
        return self


class Disruption(ManifestPart):
    consolidation_policy: Literal["WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced"] = "WhenEmptyOrUnderutilized"
    """Which nodes may be consolidated."""
    consolidate_after: DurationOrNever = 0
    """The wait after a node's pods last changed, or `Never`."""
    budgets: tuple[NodeBudget, ...] = Field(default_factory=lambda: (NodeBudget(),))
    """As in Karpenter. A `schedule` is in UTC, on the traffic's calendar."""


class Limits(ManifestPart):
    cpu: Quantity | None = None
    """The most CPU of all nodes that are not leaving. A pool's `min` overrides it."""
    memory: Bytes | None = None
    """The same for memory."""


class NodeMetadata(ManifestPart):
    labels: dict[str, ScalarText] = Field(default_factory=dict)
    """Added to each pool's labels."""


class NodeClaimSpec(ManifestPart):
    requirements: tuple[NodeRequirement, ...] = ()
    """As in Karpenter. They rule out pools and zones."""
    taints: tuple[Taint, ...] = ()
    """Added to each pool's taints."""
    expire_after: DurationOrNever = 720 * 3600
    """A node's lifetime, or `Never`."""


class NodeTemplate(ManifestPart):
    metadata: NodeMetadata = Field(default_factory=NodeMetadata)
    """The nodes' metadata."""
    spec: NodeClaimSpec = Field(default_factory=NodeClaimSpec)
    """The NodeClaims' spec."""


class KarpenterSpec(ManifestPart):
    """One NodePool, whose instance types are the scenario's `node_pools`."""

    template: NodeTemplate = Field(default_factory=NodeTemplate)
    """What new nodes are like."""
    disruption: Disruption = Field(default_factory=Disruption)
    """When nodes are removed."""
    limits: Limits = Field(default_factory=Limits)
    """The cap on all nodes together."""


NodeAutoscalerSpec = ClusterAutoscalerSpec | KarpenterSpec
