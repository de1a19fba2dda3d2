"""Lays what Kubernetes manifests say over a scenario's data, and accounts for it. See docs/reference/manifests.md."""

from collections.abc import Mapping, Sequence
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric
from capsim.inputs.manifests.autoscaler import check_horizontal, other_autoscaler, read_hpa
from capsim.inputs.manifests.istio import apply_mesh
from capsim.inputs.manifests.karpenter import apply_node_pool, node_pools_in
from capsim.inputs.manifests.keda import read_scaled_object
from capsim.inputs.manifests.knative import read_knative
from capsim.inputs.manifests.objects import KubeObject, Source, check_rendered, read_objects
from capsim.inputs.manifests.placement import apply_placement
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.selection import (
    Selection,
    has_service,
    scale_target,
    select,
    surroundings,
    template_holder,
)
from capsim.inputs.manifests.workload import apply_workload
from capsim.scenario.autoscaler_choice import named_in, put_in_force
from capsim.scenario.changes import get_value, set_value

__all__ = ["KubeObject", "Source", "apply_manifests", "chosen_in", "read_objects"]


def chosen_in(objects: Sequence[KubeObject], target: str | None, notes: list[str] | None = None) -> Selection:
    check_rendered(objects)
    if target is None and node_pools_in(objects) and not has_service(objects):
        return Selection(None, None)
    return select(objects, target, [] if notes is None else notes)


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
    own, workload = chosen = chosen_in(objects, target, notes)
    if not own and not workload:
        apply_node_pool(data, objects, questions, notes, is_alone=True, in_arm=inherits_hpa)
        questions.settle(data, None, ())
        return notes
    everywhere, objects = objects, surroundings(chosen, objects)
    other = other_autoscaler(chosen, objects)
    inherited = [] if other and inherits_hpa else [(section, value) for section, value in data.items() if value]
    stated = named_in([*overrides.items(), *inherited])
    check_horizontal(chosen, other, stated[-1] if stated else None, questions, notes)
    metrics = _apply_autoscaler(data, own, overrides, notes) if own else ()

    template, has_routing = None, questions.final(data, "workload.routing") is not None
    if workload:
        template = apply_workload(data, chosen, metrics, objects, questions, notes)
    elif own:
        notes.append(
            f"{scale_target(own)} is not in the manifests, so CPU request, limit and start-up are the scenario's; "
            "add it with another --manifest."
        )
        measured = {metric.container for metric in metrics if metric.container and metric.signal is Signal.CPU}
        if len(measured) == 1 and not get_value(data, "workload.container") and "workload.container" not in overrides:
            set_value(data, "workload.container", container := measured.pop())
            notes.append(f"Container {container}, which the HPA measures, is assumed to serve the requests.")
    if questions.final(data, "queue") is None:  # a mesh carries no messages
        apply_mesh(data, chosen, template, everywhere, questions, notes, has_routing=has_routing)
    if template and any(questions.is_in_any_arm(data, section) for section in ("nodes", "node_pools")):
        apply_placement(data, chosen, template, objects, everywhere, notes)
    apply_node_pool(data, everywhere, questions, notes, is_alone=False, in_arm=inherits_hpa)
    questions.settle(data, workload and template_holder(workload, objects), objects)
    return notes


def _apply_autoscaler(
    data: dict[str, Any], own: KubeObject, overrides: Mapping[str, Any], notes: list[str]
) -> Sequence[Metric]:
    """Returns the metrics of its HPA. A `custom_autoscaler` is there to be tried on these manifests, so it stays."""
    section = own.section
    assert section is not None
    stated = named_in([*overrides.items(), ("custom_autoscaler", data.get("custom_autoscaler"))])
    if section != "hpa" and stated and stated[-1] != section:
        notes.append(f"The `{stated[-1]}` that you state applies in place of {own.label}'s own scaling.")
        return ()
    if "custom_autoscaler" not in stated:
        notes += put_in_force(section, data, "the manifests")
    if section == "knative":
        data[section] = read_knative(own, notes).model_dump(mode="json", exclude_unset=True)
        return ()
    if section == "keda":
        data[section] = (keda := read_scaled_object(own, notes)).as_stated()
        return keda.hpa.metrics
    data[section] = (hpa := read_hpa(own, notes)).as_manifest()
    return hpa.metrics
