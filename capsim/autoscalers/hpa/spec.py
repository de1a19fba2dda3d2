"""The `hpa` section, an autoscaling/v2 spec before the API server fills in defaults, and the object made of it."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from capsim.autoscalers.contract import AutoscalerSpec, Identity, Signal
from capsim.errors import InputError
from capsim.settings import Count, Quantity, Settings
from capsim.units import format_bytes

DEFAULT_HPA = {"minReplicas": 2, "maxReplicas": 12}
DEFAULT_CPU_TARGET = 60
"""Of a scenario that names no metric. A manifest that names none gets Kubernetes' 80 %."""

_TARGET_KEYS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^-_:./]")
_REQUEST_RATE = re.compile(
    r"(?:(?:http|https|grpc|nginx|ingress|controller|istio|envoy|haproxy|traefik|server|service|pod|incoming|inbound|"
    r"total) )*(?:rps|qps|(?:requests?|reqs?)(?: total)? per (?:second|sec))"
)
"""Any other word might change the meaning, as `failed`, `db` or the name of a queue does."""


class _Spec(Settings):
    model_config = ConfigDict(alias_generator=to_camel)


class MetricTarget(_Spec):
    type: Literal["Utilization", "AverageValue", "Value"]
    average_utilization: Annotated[Count, Field(gt=0)] | None = None
    average_value: Annotated[Quantity, Field(gt=0)] | None = None
    value: Annotated[Quantity, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _has_its_value(self) -> Self:
        key = {"Utilization": "average_utilization", "AverageValue": "average_value", "Value": "value"}[self.type]
        if getattr(self, key) is None:
            raise ValueError(f"a target of type {self.type} needs {to_camel(key)}")
        return self


class ResourceMetric(_Spec):
    name: str
    target: MetricTarget


class ContainerResourceMetric(ResourceMetric):
    container: str


class MetricIdentifier(_Spec):
    name: str
    selector: dict[str, Any] | None = None


class NamedMetric(_Spec):
    metric: MetricIdentifier
    target: MetricTarget
    described_object: dict[str, Any] | None = None


def counts_requests(metric_name: str) -> bool:
    """Whether the name can mean nothing but requests a second."""
    return bool(_REQUEST_RATE.fullmatch(" ".join(_WORD.findall(metric_name)).lower()))


class Metric(_Spec):
    type: Literal["Resource", "ContainerResource", "Pods", "Object", "External"]
    resource: ResourceMetric | None = None
    container_resource: ContainerResourceMetric | None = None
    pods: NamedMetric | None = None
    object: NamedMetric | None = None
    external: NamedMetric | None = None

    @property
    def name(self) -> str:
        source = self._source()
        return source.name if isinstance(source, ResourceMetric) else source.metric.name

    @property
    def target(self) -> MetricTarget:
        return self._source().target

    @property
    def container(self) -> str | None:
        """The one container measured, or None for the whole pod."""
        source = self._source()
        return source.container if isinstance(source, ContainerResourceMetric) else None

    @property
    def description(self) -> str:
        """Such as `cpu of container app at 60 %`."""
        target = self.target
        subject = f"{self.name} of container {self.container}" if self.container else self.name
        if target.type == "Utilization":
            return f"{subject} at {target.average_utilization} %"
        if target.type == "Value":
            return f"{subject} at {target.value:.12g} in all"
        amount = target.average_value or 0
        return f"{subject} at {format_bytes(amount) if self.signal is Signal.MEMORY else f'{amount:.12g}'} a pod"

    @property
    def source_key(self) -> str:
        """Under which a manifest has its name and target, such as `containerResource`."""
        return self.type[0].lower() + self.type[1:]

    @property
    def is_resource(self) -> bool:
        return isinstance(self._source(), ResourceMetric)

    @property
    def signal(self) -> Signal | None:
        """What it measures, if the metric alone leaves no doubt. `HpaMetrics.signal` also heeds what the user said."""
        source = self._source()
        if isinstance(source, ResourceMetric):
            return {"cpu": Signal.CPU, "memory": Signal.MEMORY}.get(self.name)
        # A selector may pick a part of the traffic, or another service's. From outside, `qps` may be a database's.
        is_open = source.metric.selector or (self.type == "External" and self.name.lower() in ("qps", "rps"))
        return Signal.RATE if counts_requests(self.name) and not is_open else None

    def _source(self) -> ResourceMetric | NamedMetric:
        source = {
            "Resource": self.resource,
            "ContainerResource": self.container_resource,
            "Pods": self.pods,
            "Object": self.object,
            "External": self.external,
        }[self.type]
        if source is None:
            raise ValueError(f"a metric of type {self.type} needs the key {self.source_key}")
        return source

    @model_validator(mode="after")
    def _has_a_target_of_its_kind(self) -> Self:
        allowed = {"Pods": ["AverageValue"], "Object": ["Value", "AverageValue"], "External": ["Value", "AverageValue"]}
        kinds = allowed.get(self.type, ["Utilization", "AverageValue"])
        if self.target.type not in kinds:
            raise ValueError(f"a metric of type {self.type} takes a target of type {' or '.join(kinds)}")
        if self.target.average_utilization is not None and self.target.average_value is not None:
            raise ValueError(
                "the target has both averageUtilization and averageValue, which Kubernetes refuses; keep one"
            )
        return self


def cpu_metric(percent: object) -> dict[str, Any]:
    """The data of a metric that targets `percent` of the CPU request."""
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


class ScalingPolicy(_Spec):
    type: Literal["Pods", "Percent"]
    value: Annotated[Count, Field(gt=0)]
    period_seconds: Annotated[Count, Field(gt=0, le=1800)]


class ScalingRules(_Spec):
    stabilization_window_seconds: Annotated[Count, Field(ge=0, le=3600)] | None = None
    select_policy: Literal["Max", "Min", "Disabled"] | None = None
    policies: tuple[ScalingPolicy, ...] | None = None
    tolerance: Quantity | None = None


class Behavior(_Spec):
    scale_up: ScalingRules | None = None
    scale_down: ScalingRules | None = None


class HpaSpec(AutoscalerSpec):
    scale_target_ref: dict[str, str] | None = Field(default=None, exclude=True)
    """Ignored, so that a spec can be pasted whole."""
    metrics: tuple[Metric, ...] = Field(
        default_factory=lambda: (Metric.model_validate(cpu_metric(DEFAULT_CPU_TARGET)),), min_length=1, max_length=32
    )
    """As in Kubernetes."""
    behavior: Behavior | None = None
    """As in Kubernetes, where `{}` does not scale like no `behavior`."""

    @property
    def cpu_metric(self) -> Metric | None:
        """The first that aims at a percentage of the CPU request."""
        return next((one for one in self.metrics if one.signal is Signal.CPU and one.target.average_utilization), None)

    @property
    def cpu_target(self) -> int | None:
        return metric.target.average_utilization if (metric := self.cpu_metric) else None

    def as_manifest(self) -> dict[str, Any]:
        """The spec as the API server takes it, less `scaleTargetRef`."""
        return self.model_dump(mode="json", exclude_none=True)

    def as_compared(self) -> dict[str, Any]:
        return self.as_manifest() | {"metrics": " and ".join(metric.description for metric in self.metrics)}


def hpa_object(spec: HpaSpec, identity: Identity) -> dict[str, Any]:
    """A complete manifest. What the model takes and the API server does not is mended, or refused."""
    data = spec.as_manifest()
    data["metrics"] = [_metric_as_submitted(metric) for metric in spec.metrics]
    for rules in data.get("behavior", {}).values():
        if rules.get("policies") == []:
            del rules["policies"]
        if "tolerance" in rules:
            rules["tolerance"] = _quantity(rules["tolerance"])
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": identity.metadata,
        "spec": {"scaleTargetRef": identity.scale_target, **data},
    }


def _metric_as_submitted(metric: Metric) -> dict[str, Any]:
    key = metric.source_key
    source = metric.model_dump(mode="json", exclude_none=True)[key]
    kind = metric.target.type
    amount = source["target"][_TARGET_KEYS[kind]]
    source["target"] = {"type": kind, _TARGET_KEYS[kind]: amount if kind == "Utilization" else _quantity(amount)}
    described = text_values(source.pop("describedObject", None))
    if metric.type == "Object":
        if not described.get("kind") or not described.get("name"):
            raise InputError(
                f"Kubernetes would refuse the Object metric {metric.name}. Give its describedObject a kind and a name."
            )
        source["describedObject"] = {
            part: described[part] for part in ("apiVersion", "kind", "name") if part in described
        }
    if selector := source.get("metric", {}).get("selector"):
        if stray := selector.keys() - {"matchLabels", "matchExpressions"}:
            raise InputError(
                f"Kubernetes would refuse the selector of {metric.name}. Put {min(stray):.60} under matchLabels."
            )
        source["metric"]["selector"] = _all_text(selector)
    return {"type": metric.type, key: source}


def _all_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _all_text(item) for key, item in value.items() if item is not None}
    return [_all_text(item) for item in value] if isinstance(value, list) else _as_text(value)


def _quantity(amount: float) -> str:
    for suffix, size in (("Gi", 2**30), ("Mi", 2**20)):
        if amount and amount % size == 0:
            return f"{amount / size:.0f}{suffix}"
    return f"{amount:.0f}" if amount.is_integer() else f"{(Decimal(repr(amount)) * 1000).normalize():f}m"


def text_values(mapping: object) -> dict[str, str]:
    """Kubernetes takes only text where an unquoted `version: 2` is a number."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: _as_text(value) for key, value in items}


def _as_text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
