"""The settings of the node autoscalers: cluster-autoscaler's flags, and the spec of a Karpenter NodePool."""

from typing import Annotated, Literal

from pydantic import Field

from capsim.kube.cluster import Period
from capsim.kube.labels import NodeRequirement, ScalarText, Taint
from capsim.kube.placement import CountOrPercent
from capsim.kube.workload import Bytes
from capsim.settings import Duration, ManifestPart, Number, Quantity, Settings

NodeAutoscalerName = Literal["cluster-autoscaler", "karpenter"]
NEVER = "Never"
Reason = Literal["Empty", "Underutilized", "Drifted"]


class ClusterAutoscalerSpec(Settings):
    """Each is the flag of that name, with its default."""

    scan_interval: Period = 10
    scale_down_utilization_threshold: Annotated[Number, Field(ge=0, le=1)] = 0.5
    scale_down_unneeded_time: Duration = 600
    scale_down_delay_after_add: Duration = 600


class NodeBudget(ManifestPart):
    nodes: CountOrPercent = "10%"
    reasons: tuple[Reason, ...] = ()
    """With none, it is for all of them."""
    schedule: str | None = None
    duration: Duration | None = None


class Disruption(ManifestPart):
    consolidation_policy: Literal["WhenEmptyOrUnderutilized", "WhenEmpty"] = "WhenEmptyOrUnderutilized"
    consolidate_after: Literal["Never"] | Duration = 0
    budgets: tuple[NodeBudget, ...] = Field(default_factory=lambda: (NodeBudget(),))


class Limits(ManifestPart):
    cpu: Quantity | None = None
    memory: Bytes | None = None


class NodeMetadata(ManifestPart):
    labels: dict[str, ScalarText] = Field(default_factory=dict)


class NodeClaimSpec(ManifestPart):
    requirements: tuple[NodeRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    expire_after: Literal["Never"] | Duration = 720 * 3600


class NodeTemplate(ManifestPart):
    metadata: NodeMetadata = Field(default_factory=NodeMetadata)
    spec: NodeClaimSpec = Field(default_factory=NodeClaimSpec)


class KarpenterSpec(ManifestPart):
    """One NodePool, whose instance types are the scenario's `node_pools`."""

    template: NodeTemplate = Field(default_factory=NodeTemplate)
    disruption: Disruption = Field(default_factory=Disruption)
    limits: Limits = Field(default_factory=Limits)


NodeAutoscalerSpec = ClusterAutoscalerSpec | KarpenterSpec
