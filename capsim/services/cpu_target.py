"""Reads an HPA's CPU target, and gives back one that a scaler of capsim 0.1 replaced."""

from contextlib import suppress
from copy import deepcopy

from pydantic import BaseModel, PositiveInt, ValidationError

from capsim.clients.kubernetes import Manifest, annotation

OWN_TARGETS_ANNOTATION = "capsim/own-cpu-targets"
_WHOLE_POD = "*"


class _Replacement(BaseModel):
    own: dict[str, PositiveInt]
    """By the container that each CPU metric measures."""
    written: int
    """A target that is not this one has been edited since, and is the user's own."""


def cpu_target_of(hpa: Manifest) -> int | None:
    return next((target["averageUtilization"] for target in _targets(hpa["spec"].get("metrics", [])).values()), None)


def own_target_back(hpa: Manifest) -> Manifest:
    """The merge patch, or nothing for an HPA without the annotation."""
    if not (saved := annotation(hpa, OWN_TARGETS_ANNOTATION)):
        return {}
    metrics = deepcopy(hpa["spec"].get("metrics", []))
    with suppress(ValidationError):
        last = _Replacement.model_validate_json(saved)
        for name, target in _targets(metrics).items():
            if target["averageUtilization"] == last.written:
                target["averageUtilization"] = last.own.get(name, last.written)
    spec = {} if metrics == hpa["spec"].get("metrics", []) else {"metrics": metrics}
    return {"metadata": {"annotations": {OWN_TARGETS_ANNOTATION: None}}, "spec": spec}


def _targets(metrics: list[Manifest]) -> dict[str, Manifest]:
    sources = (metric.get("resource") or metric.get("containerResource") or {} for metric in metrics)
    return {
        source.get("container", _WHOLE_POD): source["target"]
        for source in sources
        if source.get("name") == "cpu" and "averageUtilization" in source["target"]
    }
