"""The KPA on a service: it measures, decides every two seconds, and keeps within its bounds."""

import math
from collections.abc import Iterable, Iterator

from capsim.autoscalers.contract import MAX_REPLICAS, Autoscaler, Axis, Monitoring, ScaleTarget, Scaling, Signal, Switch
from capsim.autoscalers.knative import families
from capsim.autoscalers.knative.buckets import Buckets
from capsim.autoscalers.knative.decider import Decider, Reason, excess_burst_capacity
from capsim.autoscalers.knative.spec import KPA, KnativeSpec
from capsim.errors import InputError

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
        self._second = 0

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        ready = min(monitoring.ready_pods(), replicas)  # Knative counts endpoints, which a terminating pod is not
        counted = monitoring.counted(self._signal)
        last, self._last = self._last, (now, counted)
        if last is None:
            self._decider.take_over(now, ready)
            wanted = Scaling(replicas, Reason.NO_METRICS)
        else:
            elapsed = now - last[0]
            for _ in range(round(elapsed)):  # each second since the last tick gets their mean
                self._second += 1
                for buckets in (self._stable, self._panic):
                    buckets.record(self._second, max(0, counted - last[1]) / elapsed)
            wanted = self._decider.decide(now, ready, self._stable.mean(self._second), self._panic.mean(self._second))
        if wanted.replicas < floor:
            return Scaling(floor, Reason.AT_FLOOR)
        if wanted.replicas > self.spec.max_replicas:
            return Scaling(self.spec.max_replicas, Reason.AT_MAXIMUM)
        return wanted

    def replicas_at(self, rps: float) -> float:
        return max(rps / self._rate_on_target(), self.spec.activation_scale if rps else 0)

    def check(self) -> None:
        if self.spec.kind != KPA:
            raise InputError(
                f"Of Knative's classes capsim simulates {KPA}, and not {self.spec.kind:.80}. State an hpa in its "
                "place, as in --set hpa.maxReplicas=20."
            )
        if self.spec.min_replicas == 0:
            raise InputError(
                "With a min-scale of 0, its default, Knative scales to zero and holds requests in its activator, "
                "which capsim does not simulate. Keep a pod: --set knative.min-scale=1."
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
        if excess_burst_capacity(spec, spec.min_replicas, 0) < 0:
            yield (
                f"With a target-burst-capacity of {spec.target_burst_capacity:g}, Knative sends requests through its "
                "activator until the pods have that much to spare. It balances them better than chance and is not "
                "simulated, so latency may be lower than shown. --set workload.routing=least-request comes close."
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
