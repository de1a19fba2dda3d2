"""The plain HPAs of a scenario: every minReplicas from its own up, with every useful CPU target."""

import math
from dataclasses import replace

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric, cpu_metric
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.equal_cost.frontier import Setting
from capsim.scenario.arms import Arm

_USUAL_TARGET = 60


class Space:
    def __init__(self, arm: Arm) -> None:
        if arm.curve.total_requests < 1:
            raise InputError("--equal-cost compares SLO misses, and this load has no requests. Give a higher one.")
        self._arm = arm = arm.with_scenario(arm.scenario.on_hpa())
        hpa, workload = arm.scenario.hpa, arm.scenario.workload
        on_cpu = [metric for metric in hpa.metrics if metric.signal is Signal.CPU]
        # An HPA that watches the serving container alone keeps doing so, as must one beside a sidecar with no request.
        is_alone = not workload.cpu_requested() or any(metric.container == workload.container for metric in on_cpu)
        self._container = workload.container if is_alone else None
        requested = workload.cpu_requested(self._container)
        if not requested:
            raise InputError(
                "--equal-cost searches CPU targets, which are shares of the CPU request, and the pod has none. "
                "Give one, such as --set workload.cpu_request=500m."
            )
        unlimited = workload.concurrency + workload.idle_cpu + workload.overhead * arm.curve.peak_rps
        sidecars = workload.cpu_when_idle(self._container) - workload.idle_cpu
        busiest = min(workload.cpu_ceiling, unlimited) + sidecars

        self.own = Setting(hpa.min_replicas, hpa.cpu_target or _USUAL_TARGET)
        self.ceiling = hpa.max_replicas
        self.highest_target = max(math.ceil(round(100 * busiest / requested, 6)), self.own.target)
        """No pod can exceed it, so the HPA is a fixed floor. A lower bound would weaken the rival."""
        self.duration = arm.curve.duration

    def preference(self, setting: Setting) -> tuple[int, ...]:
        """Orders settings that behave alike: the scenario's own, then the lowest floor and the plainest target."""
        floor, target = setting
        return (
            floor,
            target != self.own.target,
            target % 10 != 0,
            target % 5 != 0,
            abs(target - self.own.target),
            target,
        )

    def arm(self, setting: Setting) -> Arm:
        metric = cpu_metric(setting.target)
        if self._container:
            source = metric["resource"] | {"container": self._container}
            metric = {"type": "ContainerResource", "containerResource": source}
        scenario = self._arm.scenario
        hpa = scenario.hpa.changed(min_replicas=setting.floor, metrics=(Metric.model_validate(metric),))
        # Without the policies' settings, arms that differ only in those share their runs.
        return replace(self._arm, mode=REACTIVE, scenario=scenario.changed(hpa=hpa, signals={}, policies={}))
