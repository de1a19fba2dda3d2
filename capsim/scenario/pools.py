"""The pools and the pods' rules as they are simulated, once each section has had its say on the others."""

from capsim.kube.node_pool import NodePool
from capsim.kube.placement import Scheduling
from capsim.scenario.model import Scenario
from capsim.scenario.service import ServiceSpec


def pools_in_force(scenario: Scenario) -> tuple[NodePool, ...]:
    return scenario.node_pools


def scheduling_in_force(scenario: Scenario, service: ServiceSpec) -> Scheduling:
    stated = service.workload.scheduling or Scheduling()
    return stated.changed(labels=stated.labels or {"app": service.name or service.workload.container})
