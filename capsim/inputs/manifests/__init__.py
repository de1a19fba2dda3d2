"""Lays what Kubernetes manifests say over a scenario's data, and accounts for it. See docs/manifests.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric
from capsim.inputs.manifests.autoscaler import check_horizontal, other_autoscaler, read_hpa
from capsim.inputs.manifests.objects import KubeObject, Source, check_rendered, read_objects
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.selection import scale_target, select, surroundings, template_holder
from capsim.inputs.manifests.workload import apply_workload
from capsim.scenario.changes import get_value, set_value
from capsim.scenario.model import AUTOSCALER, Scenario

__all__ = ["KubeObject", "Source", "apply_manifests", "has_workload", "read_objects"]


def has_workload(objects: Sequence[KubeObject], target: str | None) -> bool:
    check_rendered(objects)
    return select(objects, target, []).workload is not None


def apply_manifests(
    data: dict[str, Any],
    objects: Sequence[KubeObject],
    target: str | None,
    overrides: Mapping[str, Any],
    *,
    inherits_hpa: bool = False,
) -> list[str]:
    """Change `data`, which holds only what someone stated, and return sentences on what was taken and left out.

    `overrides` are the settings that the caller will apply next. What neither they nor the manifests settle is asked,
    all at once. An arm `inherits_hpa`: the one in `data` was not stated for these manifests.
    """
    notes: list[str] = []
    questions = Questions(overrides)
    check_rendered(objects)
    hpa, workload = chosen = select(objects, target, notes)
    objects = surroundings(chosen, objects)
    other = other_autoscaler(chosen, objects)
    given = {key.split(".")[0] for key in overrides}
    given |= set() if other and inherits_hpa else {section for section, value in data.items() if value}
    stated = [section for section in Scenario.sections_with(AUTOSCALER) if section in given]
    check_horizontal(chosen, other, stated[-1] if stated else None, questions, notes)

    metrics: Sequence[Metric] = ()
    if hpa:
        spec = read_hpa(hpa, notes)
        data["hpa"], metrics = spec.as_manifest(), spec.metrics

    if workload:
        apply_workload(data, chosen, metrics, objects, questions, notes)
    elif hpa:
        notes.append(
            f"{scale_target(hpa)} is not in the manifests, so CPU request, limit and start-up are the scenario's; "
            "add it with another --manifest."
        )
        measured = {metric.container for metric in metrics if metric.container and metric.signal is Signal.CPU}
        if len(measured) == 1 and not get_value(data, "workload.container") and "workload.container" not in overrides:
            set_value(data, "workload.container", container := measured.pop())
            notes.append(f"Container {container}, which the HPA measures, is assumed to serve the requests.")
    questions.settle(data, workload and template_holder(workload, objects), objects)
    return notes
