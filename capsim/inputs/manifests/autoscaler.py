"""The workload's HPA, of any API version, and the refusal of one that something else scales too."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import HpaSpec, Metric, cpu_metric
from capsim.errors import InputError, OpenQuestion
from capsim.inputs.manifests.objects import KubeObject, without_nulls
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.selection import Selection, scale_target
from capsim.inputs.yaml_files import parse_yaml
from capsim.kube.labels import Partial
from capsim.kube.resources import MEBIBYTE, MOST_CORES
from capsim.questions import setting

_DEFAULT_CPU_PERCENT = 80
_ANNOTATION_PREFIX = "autoscaling.alpha.kubernetes.io/"
_FLAT_TARGETS = (
    ("targetAverageUtilization", "Utilization", "averageUtilization"),
    ("targetAverageValue", "AverageValue", "averageValue"),
    ("averageValue", "AverageValue", "averageValue"),
    ("targetValue", "Value", "value"),
)
_AN_HPA = {"hpa.minReplicas": "2", "hpa.maxReplicas": "20", "hpa.targetCPUUtilizationPercentage": "60"}
_OFF = ("Off", False)
"""Unquoted, it is a boolean to YAML 1.1, and so in what such a tool has rendered."""


class _ContainerPolicy(Partial):
    container_name: str = ""
    mode: Literal["Auto", "Off", False] = "Auto"
    controlled_resources: tuple[Literal["cpu", "memory", "ephemeral-storage"], ...] = ("cpu", "memory")
    controlled_values: Literal["RequestsAndLimits", "RequestsOnly"] = "RequestsAndLimits"


class _ResourcePolicy(Partial):
    container_policies: tuple[_ContainerPolicy, ...] = ()


class _UpdatePolicy(Partial):
    update_mode: Literal["Auto", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Off", False] = "Recreate"


class _VerticalSpec(Partial):
    update_policy: _UpdatePolicy = Field(default_factory=_UpdatePolicy)
    resource_policy: _ResourcePolicy = Field(default_factory=_ResourcePolicy)


def read_hpa(hpa: KubeObject, notes: list[str]) -> HpaSpec:
    """As an autoscaling/v2 spec, converted as in Kubernetes' pkg/apis/autoscaling."""
    if not isinstance(hpa.get("spec"), dict):
        raise InputError(f"{hpa.origin} has no spec. Give the whole object.")
    spec = without_nulls(hpa.get("spec"))
    match hpa.get("apiVersion"):
        case "autoscaling/v1":
            spec = _from_v1(hpa, spec)
        case "autoscaling/v2beta1":
            _refuse_newer(hpa, spec, "behavior")
            spec |= {"metrics": _from_flat(spec.get("metrics", [])), "behavior": _annotation(hpa, "behavior")}
        case "autoscaling/v2beta2" | "autoscaling/v2":
            if "targetCPUUtilizationPercentage" in spec:
                raise InputError(
                    f"{hpa.origin} sets targetCPUUtilizationPercentage, which only autoscaling/v1 has. "
                    "Change its apiVersion, or move the target under `metrics`."
                )
        case other:
            raise InputError(f"{hpa.origin} has apiVersion {other!s:.60}. Use autoscaling/v1, v2beta1, v2beta2 or v2.")
    if not spec.get("metrics"):
        spec["metrics"] = [cpu_metric(_DEFAULT_CPU_PERCENT)]
        notes.append(f"{hpa.label} names no metric, so Kubernetes gives it CPU at {_DEFAULT_CPU_PERCENT} %.")
    parsed = HpaSpec.parse(spec, hpa.origin, ("spec",))
    if faults := [f"Its metric {one.name} {fault}." for one in parsed.metrics for fault in _metric_faults(one)]:
        raise InputError("\n  ".join([f"{hpa.origin} is not valid:", *faults]))
    metrics = ", ".join(metric.description for metric in parsed.metrics)
    behavior = "" if parsed.behavior is None else ", with its behavior"
    notes.append(f"From {hpa.label}: {parsed.min_replicas} to {parsed.max_replicas} replicas on {metrics}{behavior}.")
    return parsed


def _metric_faults(metric: Metric) -> Iterator[str]:
    """What a stored scenario may hold, and a manifest must not."""
    target, amount = metric.target, metric.target.average_value
    if others := metric.model_dump(exclude_none=True).keys() - {"type", metric.source_key}:
        yield f"also has the key {min(others)}, which Kubernetes refuses. Make that a metric of its own"
    if metric.type == "External" and target.value and amount:
        yield "has both a value and an averageValue, which Kubernetes refuses. Keep one"
    if amount and metric.signal is Signal.CPU and amount > MOST_CORES:
        yield f"aims at {amount:,.0f} cores a pod. Write thousandths of a core with a small m, as in 500m"
    if amount and metric.signal is Signal.MEMORY and amount < MEBIBYTE:
        yield f"aims at {amount:g} bytes a pod. Write it like 500Mi"


def _refuse_newer(hpa: KubeObject, spec: dict[str, Any], *keys: str) -> None:
    if stray := [key for key in keys if key in spec]:
        raise InputError(
            f"{hpa.origin} sets {stray[0]}, which {hpa.get('apiVersion')} lacks. Use apiVersion autoscaling/v2."
        )


def _from_v1(hpa: KubeObject, spec: dict[str, Any]) -> dict[str, Any]:
    _refuse_newer(hpa, spec, "metrics", "behavior")
    metrics = _from_flat(_annotation(hpa, "metrics") or [])
    percent = spec.pop("targetCPUUtilizationPercentage", None)
    if percent is not None and isinstance(metrics, list):
        metrics.append(cpu_metric(percent))
    return spec | {"metrics": metrics, "behavior": _annotation(hpa, "behavior")}


def _annotation(hpa: KubeObject, name: str) -> Any:
    """Older versions keep the fields that they lack as JSON in annotations, `behavior` with Go's capitalised keys."""
    if (text := hpa.mapping("metadata.annotations").get(_ANNOTATION_PREFIX + name)) is None:
        return None
    value = parse_yaml(str(text), f"The annotation {_ANNOTATION_PREFIX}{name} of {hpa.origin}")
    # The API server drops a behavior annotation that sets nothing, though `behavior: {}` in a spec counts.
    return without_nulls(_uncapitalised(value) if name == "behavior" else value) or None


def _from_flat(metrics: Any) -> Any:
    """Metrics as v1 and v2beta1 spell them, with name and target inline. Anything malformed is left for validation."""
    if not isinstance(metrics, list):
        return metrics
    return [
        {key: _nested(source) if isinstance(source, dict) else source for key, source in metric.items()}
        if isinstance(metric, dict)
        else metric
        for metric in metrics
    ]


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Keys that it does not know stay, to be refused."""
    source = dict(flat)
    if "metricName" in source:
        selector = source.pop("metricSelector" if "metricSelector" in source else "selector", None)
        source["metric"] = {"name": source.pop("metricName"), "selector": selector}
        source["describedObject"] = source.pop("target", None)
    if "averageValue" in source:  # an Object metric with an average also carries `targetValue: 0`
        source.pop("targetValue", None)
    for old_key, kind, new_key in _FLAT_TARGETS:
        if old_key in source:
            target = source.get("target")
            source["target"] = (target if isinstance(target, dict) else {"type": kind}) | {new_key: source.pop(old_key)}
    return source


def _uncapitalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _uncapitalised(item) for key, item in value.items()}
    return [_uncapitalised(item) for item in value] if isinstance(value, list) else value


def other_autoscaler(chosen: Selection, objects: Sequence[KubeObject]) -> KubeObject | None:
    """What also decides the replicas: whatever else has a `scaleTargetRef` to the workload or to its autoscaler."""
    own = chosen.autoscaler
    targets = {item.label for item in chosen if item} | (
        {scale_target(own), f"{own.kind} {own.name}"} if own else set()
    )
    kinds = ("HorizontalPodAutoscaler", "VerticalPodAutoscaler")
    others = (item for item in objects if item.kind not in kinds and not (own and item.label == own.label))
    return next((item for item in others if _named(item, "spec.scaleTargetRef") in map(str.lower, targets)), None)


def check_horizontal(
    chosen: Selection, other: KubeObject | None, stated: str | None, questions: Questions, notes: list[str]
) -> None:
    """`stated` is the section of an autoscaler that the user gave apart from the manifests."""
    own, workload = chosen
    if own and other:
        if other.section or not own.owner:
            raise InputError(
                f"{other.origin} scales the same workload as {own.label}. Leave out whichever is not in use."
            )
        notes.append(f"Of {other.label} only its {own.label} is simulated.")
    if own or not workload:
        return
    if stated:
        instead = f" in place of {other.label}'s own scaling" if other else ""
        notes.append(f"The manifests hold no HPA for this workload, so the `{stated}` that you state applies{instead}.")
        return
    if other:
        text = f"{other.origin} decides the replicas, and capsim does not simulate that kind. Try an HPA in its place."
    else:
        text = (
            f"The manifests hold no HPA for {workload.label}. Add yours with another --manifest, or state one to try."
        )
    questions.open.append(OpenQuestion(text, [setting(_AN_HPA, "for example")]))


def vertical_control(
    workload: KubeObject, container: str, objects: Sequence[KubeObject]
) -> Iterator[tuple[KubeObject, str, bool]]:
    """Each VerticalPodAutoscaler with a resource whose request it replaces, and whether it scales the limit too."""
    for vpa in objects:
        if vpa.kind != "VerticalPodAutoscaler" or _named(vpa, "spec.targetRef") != workload.label.lower():
            continue
        spec = _VerticalSpec.parse(vpa.mapping("spec"), vpa.origin, ("spec",))
        policies = {one.container_name: one for one in spec.resource_policy.container_policies}
        policy = policies.get(container, policies.get("*", _ContainerPolicy()))
        if spec.update_policy.update_mode in _OFF or policy.mode in _OFF:
            continue
        for resource in ("cpu", "memory"):
            if resource in policy.controlled_resources:
                yield vpa, resource, policy.controlled_values != "RequestsOnly"


def _named(item: KubeObject, key: str) -> str:
    """In lower case, so that `kind: deployment` does not hide what it scales."""
    if not item.get(f"{key}.name") and item.kind in ("ScaledObject", "VerticalPodAutoscaler"):
        raise InputError(f"{item.origin} has no {key}.name. Check the spelling and indentation of those keys.")
    return f"{item.get(f'{key}.kind') or 'Deployment'} {item.get(f'{key}.name')}".lower()
