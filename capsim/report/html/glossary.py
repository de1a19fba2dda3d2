"""What the built-in modes do, for a reader who has never run capsim."""

from collections.abc import Sequence

from capsim.control.registry import REACTIVE
from capsim.report.html.runs import NamedRun

MEANINGS = {
    REACTIVE.name: "Kubernetes' Horizontal Pod Autoscaler (HPA) alone, which adds pods after it has measured the load.",
    "adaptive": "The HPA, with its minReplicas raised for the load that is forecast for when new pods would be ready.",
    "predictive": "The HPA, with its minReplicas raised to what a queueing formula needs for a forecast of the load.",
    "rate": "The HPA, with its minReplicas raised to what a queueing formula needs for the present load.",
    "static": "The HPA, with its minReplicas held at a fixed number.",
    "scheduled": "The HPA, with its minReplicas set by the calendar.",
    "oracle": "Knows the load in advance. It is a bound to measure others by, and cannot be deployed.",
}


def glossary(runs: Sequence[NamedRun]) -> dict[str, list[str]]:
    """Each meaning, with the arms that have it. An arm may have any name, so its policy decides."""
    arms: dict[str, dict[str, None]] = {}
    for run in runs:
        policy = (run.record.policy or REACTIVE.name) if run.record else run.mode
        if policy in MEANINGS:
            arms.setdefault(MEANINGS[policy], {})[run.arm] = None
    return {meaning: list(names) for meaning, names in arms.items()}
