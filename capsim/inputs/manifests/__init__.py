"""Lays what Kubernetes manifests say over a scenario's data, and accounts for it. See docs/manifests.md."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from capsim.autoscalers.hpa.metrics import ask
from capsim.autoscalers.hpa.spec import Metric
from capsim.inputs.manifests.autoscaler import check_horizontal, other_autoscaler, read_hpa
from capsim.inputs.manifests.objects import KubeObject, Source, check_rendered, read_objects
from capsim.inputs.manifests.questions import Questions, absent_containers, over_quota
from capsim.inputs.manifests.selection import scale_target, select, surroundings
from capsim.inputs.manifests.workload import apply_workload
from capsim.scenario.model import AUTOSCALER, Scenario

__all__ = ["KubeObject", "Source", "apply_manifests", "read_objects"]


def apply_manifests(
    data: dict[str, Any],
    objects: Sequence[KubeObject],
    target: str | None,
    overrides: Mapping[str, Any],
    *,
    inherits_hpa: bool = False,
    is_recorded: bool = False,
) -> list[str]:
    """Change `data`, which holds only what someone stated, and return sentences on what was taken and left out.

    `overrides` are the settings that the caller will apply next. What neither they nor the manifests settle is asked,
    all at once. An arm `inherits_hpa`: the one in `data` was not stated for these manifests. What the pods really
    request is not asked if it `is_recorded`, or if they stand in a cluster, whose own HPA sees it.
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
    if any(metric.container for metric in metrics):
        questions.on_scenario.append(partial(absent_containers, has_pod=bool(workload)))
    quotas = [item for item in objects if item.kind == "ResourceQuota"]
    if quotas and not any(questions.is_answered(f"{name}.maxReplicas") for name in Scenario.sections_with(AUTOSCALER)):
        questions.on_scenario.append(partial(over_quota, quotas=quotas))

    if is_recorded or (workload and workload.is_from_cluster):
        notes += [request.note for request in questions.requests.values() if request.note]
        ask(questions.asked)
    else:
        questions.settle(data, notes)
    return notes
