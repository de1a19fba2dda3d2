"""The KPA on a service: it measures, decides every two seconds, and keeps within its bounds."""

import math
from collections.abc import Iterable, Iterator

from capsim.autoscalers.contract import MAX_REPLICAS, Autoscaler, Axis, Monitoring, ScaleTarget, Scaling, Signal, Switch
from capsim.autoscalers.knative import families
from capsim.autoscalers.knative.buckets import Buckets
from capsim.autoscalers.knative.decider import Decider, Reason, excess_burst_capacity
from capsim.autoscalers.knative.spec import KPA, KnativeSpec
from capsim.autoscalers.knative.zero import Revision
from capsim.errors import InputError
from capsim.units import format_duration

_SATURATED = 0.95


class Kpa(Autoscaler):
    spec: KnativeSpec

    noun = "Knative autoscaler"
    first_reason = Reason.NOT_YET.value
    period = 2

    def __init__(self, spec: KnativeSpec, target: ScaleTarget) -> None:
        super().__init__(spec, target)
        self._decider, self._signal = Decider(spec), spec.signal
        is_weighted = spec.metric_aggregation_algorithm != "linear"
        panic_window = math.ceil(round(spec.window * spec.panic_window_percentage / 100, 6))
        self._stable = Buckets(round(spec.window), is_weighted=is_weighted)
        self._panic = Buckets(panic_window, is_weighted=is_weighted)
        self._last: tuple[float, float] | None = None
        self._second, self._requests = 0, 0.0
        self._revision = Revision(spec)
        if spec.min_replicas == 0 or spec.target_burst_capacity:
            self.activator_slots, self.is_activator_in_path = spec.container_concurrency, True

    @property
    def least_floor(self) -> int:
        return 0

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        ready = min(monitoring.ready_pods(), replicas)  # Knative counts endpoints, which a terminating pod is not
        if not replicas and monitoring.counted(Signal.RATE) > self._requests:
            wanted, panic = self._woken(now), 1.0
        elif self._last is None:
            self._last = now, monitoring.counted(self._signal)
            self._decider.take_over(now, ready)
            wanted, panic = Scaling(replicas, Reason.NO_METRICS), 0.0
        else:
            self._record(now, monitoring.counted(self._signal), ready)
            panic = self._panic.mean(self._second)
            wanted = self._decider.decide(now, ready, self._stable.mean(self._second), panic)
        if wanted.replicas < floor:
            wanted = Scaling(floor, Reason.AT_FLOOR)
        elif wanted.replicas > self.spec.max_replicas:
            wanted = Scaling(self.spec.max_replicas, Reason.AT_MAXIMUM)
        if self.activator_slots is not None:
            wanted = self._revision.scale(now, wanted, replicas, ready, excess_burst_capacity(self.spec, ready, panic))
            self.is_activator_in_path = self._revision.is_proxied
        if not wanted.replicas:
            self._requests = monitoring.counted(Signal.RATE)
        return wanted

    def _woken(self, now: float) -> Scaling:
        """The activator reports a first request as a whole second of one. The buckets get it with the next tick."""
        then, counted = self._last or (now, 0)
        silence = math.floor(now - then)
        self._last, self._second = (then + silence, counted), self._second + silence
        return Scaling(self._decider.decide(now, 0, 1, 1).replicas, Reason.WOKEN)

    def _record(self, now: float, counted: float, ready: int) -> None:
        """Each second since the last record gets their mean. With no pod to scrape, an idle one is not written."""
        assert self._last is not None
        then, before = self._last
        if not (seconds := round(now - then)):
            return
        self._last, mean = (now, counted), max(0, counted - before) / (now - then)
        for _ in range(seconds):
            self._second += 1
            if mean or (ready and self.spec.target_burst_capacity >= 0):  # at -1 only the activator reports
                self._stable.record(self._second, mean)
                self._panic.record(self._second, mean)

    def replicas_at(self, rps: float) -> float:
        return max(rps / self._rate_on_target(), 1, self.spec.activation_scale) if rps else 0

    def check(self) -> None:
        if self.spec.kind != KPA:
            raise InputError(
                f"Of Knative's classes capsim simulates {KPA}, and not {self.spec.kind:.80}. State an hpa in its "
                "place, as in --set hpa.maxReplicas=20."
            )

    def review(self) -> Iterator[str]:
        spec, workload = self.spec, self.target.workload
        if self._rate_on_target() * workload.cpu_per_request >= _SATURATED * workload.serving_cores:
            yield (
                f"A pod is saturated before it reaches {spec.description}, so Knative adds pods only once requests "
                "queue. Lower knative.target, or check workload.service_time and workload.wait_time."
            )
        if spec.signal is Signal.IN_FLIGHT and spec.max_replicas == MAX_REPLICAS:
            yield (
                "Queued requests count as concurrency, so with no max-scale an overload may start thousands of pods. "
                "Set knative.max-scale to what your cluster has room for."
            )
        if spec.min_replicas == 0 and workload.startup >= workload.timeout:
            yield (
                f"With a min-scale of 0 Knative scales to zero when idle. A pod then takes "
                f"{format_duration(workload.startup)} to start and clients wait {format_duration(workload.timeout)}, "
                "so the first requests time out. --set knative.min-scale=1 keeps a pod, or check workload.timeout."
            )
        if 0 < spec.container_concurrency < workload.concurrency:
            yield (
                f"Knative lets a pod serve {spec.container_concurrency} at once, and workload.concurrency is "
                f"{workload.concurrency}, so requests that pass the activator by are served too well. Make them equal."
            )

    def search_family(self, peak_rps: float) -> Iterable[Axis]:
        return [
            families.target_axis(self.spec, self.target.workload),
            *super().search_family(peak_rps),
            *families.timing_axes(self.spec),
        ]

    def switches(self, namespace: str | None) -> Iterable[Switch]:
        return [families.on_the_other_metric(self.spec, self.target.workload)]

    def needs(self) -> Iterable[str]:
        return ["Knative Serving"]

    def _rate_on_target(self) -> float:
        aim = self.spec.aim
        return aim if self._signal is Signal.RATE else self.target.workload.rate_with_in_flight(aim)
