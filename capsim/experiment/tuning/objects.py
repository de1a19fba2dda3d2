"""What an answer needs applied beside its autoscaler: pause pods, and a pod of another size."""

from typing import Any

from capsim.autoscalers.contract import Identity
from capsim.kube.placement import HEADROOM_PRIORITY
from capsim.kube.workload import Workload
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import requested_millicores
from capsim.scenario.pools import scheduling_in_force
from capsim.units import format_bytes, format_cpu

PRIORITY_CLASS = "capsim-headroom"
PATCHABLE = ("Deployment", "StatefulSet")
"""Kinds in which `kubectl patch` merges containers by name, and then replaces the pods."""
_PAUSE_IMAGE = "registry.k8s.io/pause:3.10.1"
_LONGEST_LABEL = 63
_NOBODY = 65535


def headroom_objects(scenario: Scenario, identity: Identity) -> list[dict[str, Any]]:
    """Each pod holds the room of one replica, on a node that a replica may run on."""
    name = _headroom_name(identity.scale_target["name"])
    labels = {"capsim/headroom": name}  # none of the workload's, or its Service would send them requests
    rules, workload = scheduling_in_force(scenario, scenario.service), scenario.workload
    requests = {"cpu": f"{cpu}m"} if (cpu := requested_millicores(workload)) else {}
    if memory := sum(one.memory_request or 0 for one in workload.containers()):
        requests["memory"] = format_bytes(memory)
    stated: dict[str, Any] = {"mode": "json", "exclude_defaults": True}
    affinity = rules.affinity.node_affinity.model_dump(**stated)
    where = {
        "nodeSelector": rules.node_selector,
        "affinity": affinity and {"nodeAffinity": affinity},
        "tolerations": [one.model_dump(**stated) for one in rules.tolerations],
    }
    container = {
        "name": "pause",
        "image": _PAUSE_IMAGE,
        "resources": {"requests": requests, "limits": requests},  # or a LimitRange's default could be below them
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    pod = {
        "priorityClassName": PRIORITY_CLASS,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        **{key: value for key, value in where.items() if value},
        "securityContext": {"runAsNonRoot": True, "runAsUser": _NOBODY, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }
    priority = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": PRIORITY_CLASS},
        "value": HEADROOM_PRIORITY,
        "globalDefault": False,
        "description": "Pause pods, which give way to any other pod and still make a node autoscaler add nodes.",
    }
    template = {"metadata": {"labels": labels | {"sidecar.istio.io/inject": "false"}}, "spec": pod}
    spec = {"replicas": scenario.headroom, "selector": {"matchLabels": labels}, "template": template}
    metadata = _named(name, identity)
    return [priority, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}]


def resources_patch(workload: Workload, identity: Identity) -> dict[str, Any]:
    """A strategic merge patch, for `kubectl patch` or Kustomize."""
    amounts = {"requests": workload.cpu_request, "limits": workload.cpu_limit}
    resources = {key: {"cpu": format_cpu(cores)} for key, cores in amounts.items() if cores}
    target, containers = identity.scale_target, [{"name": workload.container, "resources": resources}]
    return {
        "apiVersion": target["apiVersion"],
        "kind": target["kind"],
        "metadata": _named(target["name"], identity),
        "spec": {"template": {"spec": {"containers": containers}}},
    }


def _named(name: str, identity: Identity) -> dict[str, str]:
    return {"name": name} | {key: value for key, value in identity.metadata.items() if key == "namespace"}


def _headroom_name(workload: str) -> str:
    """It is a label's value too."""
    ending = "-headroom"
    return workload[: _LONGEST_LABEL - len(ending)].rstrip("-.") + ending
