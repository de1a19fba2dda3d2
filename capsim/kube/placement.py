"""Where a pod may run among other pods, and how many of them may be evicted at once."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from capsim.errors import suggest
from capsim.kube.labels import LabelSelector, NodeAffinity, ObjectName, ScalarText, Toleration
from capsim.settings import Count, ManifestPart

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
HEADROOM_PRIORITY = -10
"""The lowest at which a Pending pod still makes cluster-autoscaler add a node."""
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_Policy = Literal["Honor", "Ignore"]
Priority = Annotated[Count, Field(ge=-(2**31), lt=2**31)]


def _without_stray_keys(data: Any) -> Any:
    """A misspelled key would leave a selector that matches every pod, or none."""
    if isinstance(data, dict):
        expressions = data.get("matchExpressions")
        parts = [(data, ["matchLabels", "matchExpressions"])]
        parts += [(one, ["key", "operator", "values"]) for one in expressions] if isinstance(expressions, list) else []
        for part, known in parts:
            for key in (str(key)[:60] for key in (part if isinstance(part, dict) else ()) if key not in known):
                raise ValueError(f"a selector has no key '{key}'. {suggest(key, known)}")
    return data


Selector = Annotated[LabelSelector, BeforeValidator(_without_stray_keys)]


class PodAffinityTerm(ManifestPart):
    topology_key: ObjectName
    label_selector: Selector | None = None
    """None matches no pod."""
    namespaces: tuple[ScalarText, ...] = ()
    namespace_selector: Selector | None = None
    match_label_keys: tuple[ScalarText, ...] = ()
    mismatch_label_keys: tuple[ScalarText, ...] = ()


class WeightedPodAffinityTerm(ManifestPart):
    weight: Annotated[Count, Field(ge=1, le=100)]
    pod_affinity_term: PodAffinityTerm


class PodAffinity(ManifestPart):
    required: tuple[PodAffinityTerm, ...] = Field((), alias=_REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = Field((), alias=_PREFERRED)


class Affinity(ManifestPart):
    node_affinity: NodeAffinity = Field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = Field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = Field(default_factory=PodAffinity)


class TopologySpreadConstraint(ManifestPart):
    max_skew: Annotated[Count, Field(ge=1, lt=2**31)]
    topology_key: ObjectName
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: Selector | None = None
    min_domains: Annotated[Count, Field(ge=1, lt=2**31)] | None = None
    node_affinity_policy: _Policy = "Honor"
    node_taints_policy: _Policy = "Ignore"
    match_label_keys: tuple[ScalarText, ...] = ()


def _count_or_percent(value: str) -> str:
    if not re.fullmatch(r"\d{1,9}|(100|\d\d?)%", value, re.ASCII):
        raise ValueError(f"{value[:40]!r} is neither a count nor a percentage; write it like 2 or 10%")
    return value


CountOrPercent = Annotated[ScalarText, AfterValidator(_count_or_percent)]


def scaled_up(value: str, total: int) -> int:
    """A percentage is rounded up."""
    return -(-int(value[:-1]) * total // 100) if value.endswith("%") else int(value)


class DisruptionBudget(ManifestPart):
    """A PodDisruptionBudget's spec, but for its selector."""

    min_available: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] = "IfHealthyBudget"

    def desired_healthy(self, expected: int) -> int:
        if self.max_unavailable is not None:
            return max(0, expected - scaled_up(self.max_unavailable, expected))
        return scaled_up(self.min_available or "0", expected)

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.min_available is None) == (self.max_unavailable is None):
            raise ValueError("give either minAvailable or maxUnavailable")
        return self


class Scheduling(ManifestPart):
    """What schedulers and node autoscalers read of a workload's pod template."""

    labels: dict[str, ScalarText] = Field(default_factory=dict)
    """With none, `app` is the service's name."""
    annotations: dict[str, ScalarText] = Field(default_factory=dict)
    priority: Priority = 0
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    node_selector: dict[str, ScalarText] = Field(default_factory=dict)
    affinity: Affinity = Field(default_factory=Affinity)
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()

    def __hash__(self) -> int:
        """A workload is the key of caches, and the other fields hold dicts."""
        return hash((self.priority, self.tolerations))
