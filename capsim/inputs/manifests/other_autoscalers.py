"""Refuses a workload that no HPA scales, or not one alone, since capsim would report on the wrong autoscaler."""

from collections.abc import Collection, Sequence

from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.selection import Selection, scale_target
from capsim.scenario.changes import get_value

_AN_HPA = "--set hpa.minReplicas=2 --set hpa.maxReplicas=20 --set hpa.targetCPUUtilizationPercentage=60"


def other_autoscaler(chosen: Selection, objects: Sequence[KubeObject]) -> KubeObject | None:
    """What also decides the replicas: a Knative Service, or whatever has a `scaleTargetRef`, as a ScaledObject has."""
    hpa, workload = chosen
    if workload and workload.is_knative:
        return workload
    subject = workload or hpa
    assert subject is not None
    targets = {subject.label} | ({scale_target(hpa), f"{hpa.kind} {hpa.name}"} if hpa else set())
    others = (
        item for item in objects if item.kind != "HorizontalPodAutoscaler" and item.shares_namespace_with(subject)
    )
    return next((item for item in others if _named(item, "spec.scaleTargetRef") in targets), None)


def check_horizontal(chosen: Selection, other: KubeObject | None, is_stated: bool, notes: list[str]) -> None:
    """`is_stated` if the user gave an `hpa` apart from the manifests."""
    hpa, workload = chosen
    if hpa and other:
        if not hpa.owner and hpa.name != f"keda-hpa-{other.name}":
            raise InputError(
                f"{other.origin} scales the same workload as {hpa.label}, and capsim simulates only an HPA. "
                "Leave out whichever is not in force."
            )
        notes.append(f"Of {other.label} only its HPA is simulated, so it never scales to zero.")
    if hpa or not workload:
        return
    if is_stated:
        instead = f" in place of {other.label}'s own scaling" if other else ""
        notes.append(f"The manifests hold no HPA for this workload, so the `hpa` that you state applies{instead}.")
    elif other:
        made = f"Pass the HPA that KEDA makes of it (kubectl get hpa keda-hpa-{other.name} -o yaml), or try"
        raise InputError(
            f"{other.origin} decides the replicas, and capsim simulates only an HPA. "
            f"{made if other.kind == 'ScaledObject' else 'Try'} an HPA in its place, such as {_AN_HPA}."
        )
    else:
        raise InputError(
            f"The manifests hold no HPA for {workload.label}. Add yours with another --manifest, or state one to "
            f"try, such as {_AN_HPA}."
        )


def check_vertical(
    workload: KubeObject, serving: str, metrics: Sequence[Metric], objects: Sequence[KubeObject], given: Collection[str]
) -> None:
    """A VerticalPodAutoscaler replaces the manifest's requests, so those that matter must be among the `given` keys."""
    on_memory = any(metric.name == "memory" and metric.target.type == "Utilization" for metric in metrics)
    examples = {"cpu": "500m"} | ({"memory": "512Mi"} if on_memory else {})
    for vpa in (item for item in objects if item.kind == "VerticalPodAutoscaler"):
        if _named(vpa, "spec.targetRef") != workload.label or not vpa.shares_namespace_with(workload):
            continue
        listed = vpa.get("spec.resourcePolicy.containerPolicies")
        policies = {str(get_value(one, "containerName")): one for one in (listed if isinstance(listed, list) else ())}
        policy = policies.get(serving, policies.get("*"))
        if _is_off(vpa.get("spec.updatePolicy.updateMode")) or _is_off(get_value(policy, "mode")):
            continue
        controlled = get_value(policy, "controlledResources")
        flags = [
            f"--set workload.{resource}_request={example}"
            for resource, example in examples.items()
            if (not isinstance(controlled, list) or resource in controlled)
            and f"workload.{resource}_request" not in given
        ]
        if flags:
            raise InputError(
                f"{vpa.origin} replaces the requests that the manifest states, and capsim holds them fixed. Give "
                f"those that the pods run with (kubectl describe vpa {vpa.name}), such as {' '.join(flags)}."
            )


def _named(item: KubeObject, key: str) -> str:
    return f"{item.get(f'{key}.kind') or 'Deployment'} {item.get(f'{key}.name')}"


def _is_off(mode: object) -> bool:
    return mode is False or mode == "Off"  # unquoted, it is a boolean to YAML
