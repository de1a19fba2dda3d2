"""A scenario's nodes, pods and budgets as the objects that `capsim.scheduling` takes."""

from collections.abc import Iterator
from typing import Any

from capsim.kube.labels import LabelSelector
from capsim.kube.placement import HEADROOM_PRIORITY, HOSTNAME, Affinity, Scheduling
from capsim.kube.workload import Workload
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import requested_millicores
from capsim.scenario.pools import scheduling_in_force
from capsim.scenario.service import ServiceSpec
from capsim.scheduling import Budget, Node, Pod, make_node, make_pod
from capsim.scheduling.nodes import AMPLE_MEMORY
from capsim.scheduling.pods import SIM_STARTUP

NAMESPACE = "default"
_OWNER = "capsim/owner"


def fixed_nodes(scenario: Scenario) -> Iterator[Node]:
    for group in scenario.nodes:
        memory = {"memory": group.memory or AMPLE_MEMORY} if _counts_memory(scenario) else {}
        for name in group.names:
            labels = {HOSTNAME: name, **group.labels}
            yield make_node(name, {"cpu": group.cpu, "pods": group.pods, **memory}, labels=labels)


def replica_of(scenario: Scenario, service: ServiceSpec) -> Pod:
    rules, workload = scheduling_in_force(scenario, service), service.workload
    rules = rules.changed(annotations=rules.annotations | {SIM_STARTUP: str(service.startup_time)})
    return _pod(scenario, _owner_of(service), workload, rules, workload.grace_period)


def pause_pod(scenario: Scenario) -> Pod:
    """It holds a replica's room on a node that a replica may run on."""
    rules = scheduling_in_force(scenario, scenario.service)
    where = Scheduling().changed(
        priority=HEADROOM_PRIORITY,
        node_selector=rules.node_selector,
        affinity=Affinity().changed(node_affinity=rules.affinity.node_affinity),
        tolerations=rules.tolerations,
    )
    return _pod(scenario, "capsim:headroom", scenario.workload, where, 0)


def budget_of(service: ServiceSpec) -> Budget | None:
    owner, spec = _owner_of(service), service.workload.disruption_budget
    return Budget(owner, NAMESPACE, LabelSelector().changed(match_labels={_OWNER: owner}), spec) if spec else None


def _owner_of(service: ServiceSpec) -> str:
    return f"service:{service.name}" if service.name else service.workload.container


def _counts_memory(scenario: Scenario) -> bool:
    return bool(scenario.node_pools) or any(group.memory for group in scenario.nodes)


def _pod(scenario: Scenario, owner: str, workload: Workload, rules: Scheduling, grace_period: float) -> Pod:
    """It has an owner, since kube-scheduler spreads the pods of one ReplicaSet apart."""
    spec: dict[str, Any] = rules.as_data()
    metadata = {
        "namespace": NAMESPACE,
        "labels": spec.pop("labels") | {_OWNER: owner},
        "annotations": spec.pop("annotations"),
        "ownerReferences": [{"kind": "ReplicaSet", "name": owner, "controller": True}],
    }
    requests: dict[str, str | float] = {}
    if millicores := requested_millicores(workload):
        requests["cpu"] = f"{millicores}m"
    if _counts_memory(scenario) and (memory := sum(one.memory_request or 0 for one in workload.containers())):
        requests["memory"] = memory
    return make_pod("replica", requests, metadata=metadata, terminationGracePeriodSeconds=grace_period, **spec)
