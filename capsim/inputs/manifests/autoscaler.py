"""An HPA of any API version as an autoscaling/v2 spec, converted as in Kubernetes' pkg/apis/autoscaling."""

from typing import Any

from capsim.autoscalers.hpa.spec import HpaSpec, cpu_metric
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.yaml_files import parse_yaml

_DEFAULT_CPU_PERCENT = 80
_ANNOTATION_PREFIX = "autoscaling.alpha.kubernetes.io/"
_FLAT_TARGETS = (  # in order of precedence: an Object metric with an average also carries `targetValue: 0`
    ("targetAverageUtilization", "Utilization", "averageUtilization"),
    ("targetAverageValue", "AverageValue", "averageValue"),
    ("averageValue", "AverageValue", "averageValue"),
    ("targetValue", "Value", "value"),
)


def read_hpa(hpa: KubeObject, notes: list[str]) -> HpaSpec:
    if not isinstance(hpa.get("spec"), dict):
        raise InputError(f"{hpa.origin} has no spec. Give the whole object.")
    spec = _without_nulls(hpa.get("spec"))
    match hpa.get("apiVersion"):
        case "autoscaling/v1":
            spec = _from_v1(hpa, spec)
        case "autoscaling/v2beta1":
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
    return HpaSpec.parse(spec, hpa.origin, ("spec",))


def _from_v1(hpa: KubeObject, spec: dict[str, Any]) -> dict[str, Any]:
    if stray := [key for key in ("metrics", "behavior") if key in spec]:
        raise InputError(f"{hpa.origin} sets {stray[0]}, which autoscaling/v1 lacks. Use apiVersion autoscaling/v2.")
    metrics = _from_flat(_annotation(hpa, "metrics") or [])
    percent = spec.pop("targetCPUUtilizationPercentage", None)
    if percent is not None and isinstance(metrics, list):
        metrics.append(cpu_metric(percent))
    return spec | {"metrics": metrics, "behavior": _annotation(hpa, "behavior")}


def _annotation(hpa: KubeObject, name: str) -> Any:
    """Older versions keep the fields that they lack as JSON in annotations, `behavior` with Go's capitalised keys."""
    annotations = hpa.get("metadata.annotations")
    text = annotations.get(_ANNOTATION_PREFIX + name) if isinstance(annotations, dict) else None
    if text is None:
        return None
    value = parse_yaml(str(text), f"The annotation {_ANNOTATION_PREFIX}{name} of {hpa.origin}")
    # The API server drops a behavior annotation that sets nothing, though `behavior: {}` in a spec counts.
    return _without_nulls(_uncapitalised(value) if name == "behavior" else value) or None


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
    source: dict[str, Any] = {key: flat[key] for key in ("name", "container") if key in flat}
    if "metricName" in flat:
        source["metric"] = {"name": flat["metricName"], "selector": flat.get("selector", flat.get("metricSelector"))}
        source["describedObject"] = flat.get("target")
    for old_key, kind, new_key in _FLAT_TARGETS:
        if old_key in flat:
            return source | {"target": {"type": kind, new_key: flat[old_key]}}
    return source


def _without_nulls(value: Any) -> Any:
    """To the API server, null is the same as absent. Templates leave many."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _uncapitalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _uncapitalised(item) for key, item in value.items()}
    return [_uncapitalised(item) for item in value] if isinstance(value, list) else value
