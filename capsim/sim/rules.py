"""A scenario as the constants that the kernel reads."""

import math

import numpy as np

from capsim.scenario.model import Scenario
from capsim.sim.kernel import records
from capsim.sim.kernel.records import SLACK, Records

_LEAST_QUOTA = 0.001
"""The kubelet gives no container less CPU time a period than this."""

_ROUTINGS = {
    "random": records.RANDOM,
    "round-robin": records.ROUND_ROBIN,
    "least-request": records.LEAST_REQUEST,
    "shared-queue": records.SHARED_QUEUE,
    "sticky": records.STICKY,
}


def spare_cores(scenario: Scenario) -> float:
    """What the CPU limit leaves once the background has had its share."""
    workload = scenario.workload
    if workload.cpu_limit is None:
        return math.inf
    return max(workload.cpu_limit, _LEAST_QUOTA / scenario.cluster.cfs_period) - workload.idle_cpu


def pending_time(scenario: Scenario) -> float:
    """From a pod getting a node until its container starts."""
    return min(scenario.cluster.container_start, scenario.workload.startup)


def startup_time(scenario: Scenario) -> float:
    """From a pod getting a node until it is Ready: `startup`, unless the CPU limit makes `startup_cpu` take longer."""
    workload = scenario.workload
    return max(workload.startup, pending_time(scenario) + workload.startup_cpu / spare_cores(scenario))


def boot_time(scenario: Scenario) -> float:
    """From a container starting until it has spent `startup_cpu` and listens: on one core, or more if Ready is due."""
    on_one_core = scenario.workload.startup_cpu / min(1, spare_cores(scenario))
    return min(on_one_core, startup_time(scenario) - pending_time(scenario))


def kernel_rules(scenario: Scenario, metrics_phase: float) -> Records:
    workload, cluster = scenario.workload, scenario.cluster
    threads = workload.concurrency + (workload.overhead > 0)
    throttles = threads > spare_cores(scenario)
    values = {
        "routing": _ROUTINGS[workload.routing],
        "serial": workload.concurrency == 1 and not throttles and workload.routing != "shared-queue",
        "concurrency": workload.concurrency,
        "queue_limit": workload.queue_limit,
        "overhead": workload.overhead,
        "wait_time": workload.wait_time,
        "cfs_period": cluster.cfs_period,
        "quota": spare_cores(scenario) * cluster.cfs_period if throttles else math.inf,
        "idle_cpu": workload.idle_cpu,
        "startup_cpu": workload.startup_cpu,
        "boot_time": boot_time(scenario),
        "network_latency": cluster.network_latency,
        "patience": workload.timeout - cluster.network_latency + SLACK,
        "slo_latency": scenario.slo.latency + SLACK,
        "counted_from": cluster.network_latency - SLACK,
        "scrape_interval": cluster.scrape_interval,
        "sample_gap_min": cluster.kubelet_sample_min,
        "sample_gap_max": cluster.kubelet_sample_max,
        "metrics_resolution": cluster.metrics_resolution,
        "metrics_phase": metrics_phase,
        "cpu_initialization_period": cluster.hpa_cpu_initialization_period,
        "initial_readiness_delay": cluster.hpa_initial_readiness_delay,
    }
    return np.array([tuple(values[name] for name in records.RULES.names or ())], records.RULES)
