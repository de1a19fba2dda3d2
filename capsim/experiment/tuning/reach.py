"""Whether an HPA can scale up on its own: its metric has to pass the target on a pod that cannot keep up."""

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.scenario.model import Scenario
from capsim.units import millicores


def reading(metric: Metric, scenario: Scenario, share: float) -> float | None:
    """In its target's unit, on a pod that is busy for this share of its capacity. None unless it follows the load."""
    workload, signal = scenario.workload, scenario.hpa_metrics.signal(metric)
    serving = share * workload.serving_cores
    if signal is Signal.RATE:
        return serving / workload.cpu_per_request
    if signal is not Signal.CPU or metric.container not in (None, workload.container):
        return None
    cores = workload.cpu_when_idle(metric.container) + serving
    if metric.target.type != "Utilization":
        return cores
    requested = workload.cpu_requested(metric.container)
    return 100 * millicores(round(cores, 6)) / millicores(requested) if requested else None


def is_in_reach(target: float, metric: Metric, scenario: Scenario, share: float = 1) -> bool:
    """Whether a pod that is this busy passes `target` by the tolerance, on a cluster of any version."""
    if (level := reading(metric, scenario, share)) is None:
        return False
    if metric.target.type == "Utilization":
        level = int(level)  # as the controller does
    tolerance = max(scenario.cluster.hpa_tolerance, scenario.hpa_metrics.scale_up_tolerance)
    return round(level / target, 9) > 1 + tolerance


def check_follows_load(scenario: Scenario) -> None:
    hpa, workload = scenario.hpa, scenario.workload
    if hpa.min_replicas == hpa.max_replicas or any(reading(one, scenario, 1) for one in hpa.metrics):
        return
    fix = "Add a CPU target, such as --set hpa.targetCPUUtilizationPercentage=60."
    if any(
        scenario.hpa_metrics.signal(one) is Signal.CPU and one.container in (None, workload.container)
        for one in hpa.metrics
    ):
        fix = "A container has no CPU request: give each one, or measure the serving one by a ContainerResource metric."
    raise InputError(
        f"No load can make this HPA scale up on {' or '.join(one.description for one in hpa.metrics)}, whatever the "
        f"target, so there is nothing safe to advise. {fix}"
    )
