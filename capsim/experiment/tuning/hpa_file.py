"""A tuned HPA as a complete autoscaling/v2 object."""

from decimal import Decimal
from typing import Any

from capsim.autoscalers.hpa.spec import HpaSpec, Metric
from capsim.errors import InputError
from capsim.experiment.tuning.identity import Identity, as_text, text_values

_TARGET_KEYS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}


def hpa_object(spec: HpaSpec, identity: Identity) -> dict[str, Any]:
    """The model takes a few things that the API server does not. They are mended here, or refused."""
    data = spec.as_manifest()
    data["metrics"] = [_metric(metric) for metric in spec.metrics]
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


def _metric(metric: Metric) -> dict[str, Any]:
    key = metric.type[0].lower() + metric.type[1:]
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
    return [_all_text(item) for item in value] if isinstance(value, list) else as_text(value)


def _quantity(amount: float) -> str:
    for suffix, size in (("Gi", 2**30), ("Mi", 2**20)):
        if amount and amount % size == 0:
            return f"{amount / size:.0f}{suffix}"
    return f"{amount:.0f}" if amount.is_integer() else f"{(Decimal(repr(amount)) * 1000).normalize():f}m"
