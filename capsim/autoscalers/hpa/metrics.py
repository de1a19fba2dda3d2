"""An HPA's metrics on one workload: what each measures, and where it would hold the replicas."""

import math
from typing import NamedTuple

from capsim.autoscalers.contract import ScaleTarget, Signal
from capsim.autoscalers.hpa.spec import HpaSpec, Metric


class HpaMetrics(NamedTuple):
    spec: HpaSpec
    target: ScaleTarget

    def signal(self, metric: Metric) -> Signal | None:
        """What the simulator takes a metric to measure. None if it is ignored, or `check_signals` refuses it."""
        stated = self.target.signals.get(metric.name)
        if stated is None:
            return metric.signal
        return Signal.RATE if stated == "rate" and not metric.is_resource else None

    @property
    def scale_up_tolerance(self) -> float:
        rules = self.spec.behavior and self.spec.behavior.scale_up
        return rules.tolerance if rules and rules.tolerance is not None else self.target.cluster.hpa_tolerance

    @property
    def scale_down_tolerance(self) -> float:
        rules = self.spec.behavior and self.spec.behavior.scale_down
        return rules.tolerance if rules and rules.tolerance is not None else self.target.cluster.hpa_tolerance

    def memory_ratio(self, metric: Metric) -> float | None:
        """Use over target, as the controller computes it, for any number of pods. None if a part is not known."""
        workload = self.target.workload
        used, requested = workload.memory_used(metric.container), workload.memory_requested(metric.container)
        if used is not None and metric.target.type == "AverageValue":
            return used / (metric.target.average_value or 0)
        if used is None or not requested:
            return None
        return 100 * used // requested / (metric.target.average_utilization or 0)

    def replicas_on_target(self, metric: Metric, rps: float) -> float:
        """The fewest pods that keep it at or under its target."""
        target, workload = metric.target, self.target.workload
        if (signal := self.signal(metric)) is None:
            return 0
        if signal is Signal.MEMORY:  # more pods do not lower a flat use
            return math.inf if (self.memory_ratio(metric) or 0) > 1 + self.scale_up_tolerance else 0
        if signal is not Signal.CPU:
            if target.type == "Value":  # more pods do not lower a total
                return math.inf if rps > (target.value or 0) * (1 + self.target.cluster.hpa_tolerance) else 0
            return rps / (target.average_value or math.inf)
        if target.type == "Utilization":
            requested = workload.cpu_requested(metric.container)
            if not requested:
                return 0
            allowed = requested * (target.average_utilization or 0) / 100
        else:
            allowed = target.average_value or 0
        room = allowed - workload.cpu_when_idle(metric.container)
        serves_requests = metric.container in (None, workload.container)
        if room <= 0:
            return math.inf
        if not serves_requests or workload.cpu_ceiling - workload.idle_cpu <= room:
            return 0  # this container can never use more than its target
        return rps * workload.cpu_per_request / room
