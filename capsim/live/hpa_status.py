"""Reads from an HPA's status what it last decided, and why."""

from capsim.autoscalers.hpa.reasons import Reason
from capsim.clients.kubernetes import Manifest
from capsim.units import parse_quantity

_TOLERANCE = 0.1
_BY_LIMIT = {
    "TooManyReplicas": Reason.AT_MAXIMUM,
    "TooFewReplicas": Reason.AT_FLOOR,
    "ScaleUpLimit": Reason.LIMITED_BY_POLICY,
    "ScaleDownLimit": Reason.LIMITED_BY_POLICY,
}


def desired_replicas(hpa: Manifest) -> int | None:
    """None before the first tick, when the status still reads 0."""
    return hpa.get("status", {}).get("desiredReplicas") or None


def reason(hpa: Manifest) -> Reason:
    status = hpa.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    if not conditions:
        return Reason.NOT_YET
    current, desired = status.get("currentReplicas", 0), status.get("desiredReplicas", 0)
    # A jump to the floor reads no metrics, and leaves the other conditions as the tick before set them.
    if desired > current and not status.get("currentMetrics"):
        return Reason.RAISED_TO_FLOOR
    if conditions.get("ScalingActive", {}).get("status") != "True":
        return Reason.NO_METRICS
    ratio = _highest_ratio(hpa)
    if limit := _BY_LIMIT.get(conditions.get("ScalingLimited", {}).get("reason", "")):
        # The maximum also caps an old proposal that the window still holds after the load has gone.
        load_has_gone = limit is Reason.AT_MAXIMUM and desired == current and ratio < 1 - _TOLERANCE
        return Reason.HELD_BY_WINDOW if load_has_gone else limit
    if desired > current and ratio <= 1:
        return Reason.RAISED_BY_WINDOW
    if desired != current:
        return Reason.SCALED_UP if desired > current else Reason.SCALED_DOWN
    if conditions["AbleToScale"]["reason"] in ("ScaleDownStabilized", "ScaleUpStabilized"):
        return Reason.HELD_BY_WINDOW
    if 1 - _TOLERANCE <= ratio <= 1 + _TOLERANCE:
        return Reason.WITHIN_TOLERANCE
    # Off target, and yet it proposed no change: either by rounding up, or by filling in for pods it could not count.
    return Reason.ROUNDS_TO_CURRENT if current - 1 < ratio * current <= current else Reason.AWAITING_PODS


def _highest_ratio(hpa: Manifest) -> float:
    ratios = []
    for wanted, seen in zip(hpa["spec"]["metrics"], hpa["status"].get("currentMetrics") or (), strict=False):
        source = wanted["type"][0].lower() + wanted["type"][1:]
        target = wanted[source]["target"]
        key = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}[target["type"]]
        if key in seen.get(source, {}).get("current", {}):
            ratios.append(parse_quantity(seen[source]["current"][key]) / parse_quantity(target[key]))
    return max(ratios, default=1)
