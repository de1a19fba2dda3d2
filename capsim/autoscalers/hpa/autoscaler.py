"""The HPA as an `Autoscaler`: its controller, fed from the signals."""

from collections.abc import Iterable
from functools import cached_property, partial

from capsim.autoscalers.contract import Autoscaler, Axis, Monitoring, ScaleTarget, Scaling, Signal
from capsim.autoscalers.hpa import proposal
from capsim.autoscalers.hpa.controller import Controller
from capsim.autoscalers.hpa.families import behavior_axes, target_axes
from capsim.autoscalers.hpa.metrics import HpaMetrics, check_signals, review_hpa
from capsim.autoscalers.hpa.proposal import Proposal, Reason, Tolerance
from capsim.autoscalers.hpa.spec import HpaSpec, Metric
from capsim.units import millicores


class Hpa(Autoscaler):
    spec: HpaSpec

    first_reason = Reason.NOT_YET.value
    on_short_warmup = "load.warmup is shorter than cluster.hpa_rate_window, so the HPA's first request rates read low."

    def __init__(self, spec: HpaSpec, target: ScaleTarget) -> None:
        super().__init__(spec, target)
        self._metrics, flags = HpaMetrics(spec, target), target.cluster
        self._signals = {id(metric): self._metrics.signal(metric) for metric in spec.metrics}
        self.period, self.follows_floor_at_once = flags.hpa_period, flags.hpa_immediate_reconcile
        self.windows = (flags.hpa_rate_window,) if Signal.RATE in self._signals.values() else ()

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        return self._controller.reconcile(now, replicas, floor, partial(self.propose, monitoring))

    def replicas_at(self, rps: float) -> float:
        return max(self._metrics.replicas_on_target(metric, rps) for metric in self.spec.metrics)

    def check(self) -> None:
        check_signals(self._metrics)

    def review(self) -> Iterable[str]:
        return review_hpa(self._metrics)

    def search_family(self, peak_rps: float) -> Iterable[Axis]:
        return [*target_axes(self._metrics), *super().search_family(peak_rps), *behavior_axes(self._metrics)]

    @cached_property
    def _controller(self) -> Controller:
        return Controller(self.spec, self.target.cluster)

    def propose(self, monitoring: Monitoring, metric: Metric, current: int, tolerance: Tolerance) -> Proposal:
        if (signal := self._signals[id(metric)]) is None:
            return Proposal(0, Reason.NO_METRICS)  # the controller follows the highest, so this one never counts
        window = self.windows[0] if signal is Signal.RATE else 0
        if metric.type in ("Object", "External"):
            total = monitoring.total(signal, window)
            usage = None if total is None else round(total * 1000)
            return proposal.total(metric.target, usage, monitoring.ready_pods(), current, tolerance)
        container = metric.container
        if (census := monitoring.by_pod(signal, window, container)) is None:
            return Proposal(None, Reason.NO_METRICS)
        return proposal.per_pod(metric.target, census, self._requested(signal, container), current, tolerance)

    def _requested(self, signal: Signal, container: str | None) -> int | None:
        """By one pod, in thousandths."""
        if signal is Signal.CPU:
            return millicores(self.target.workload.cpu_requested(container) or 0)
        return round((self.target.workload.memory_requested(container) or 0) * 1000)
