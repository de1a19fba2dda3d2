"""What KEDA gets when it reads a trigger of its own, with the fallback of upstream's fallback.go."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

from capsim.autoscalers.contract import Monitoring, ScaleTarget, Signal
from capsim.autoscalers.keda.brokers import Broker, Kafka
from capsim.autoscalers.keda.metrics import Source
from capsim.autoscalers.keda.spec import Fallback
from capsim.autoscalers.keda.triggers import Query, Schedule
from capsim.control.scheduled import Timetable, Window


class Reading(NamedTuple):
    value: float | None
    """None if the trigger failed."""
    is_active: bool = False
    is_fallback: bool = False


class Calendar:
    """A cron trigger as the run's time passes."""

    def __init__(self, rule: Schedule, target: ScaleTarget) -> None:
        self._replicas, self._target = rule.desired_replicas, target
        window = Window.model_construct(start=rule.start, end=rule.end, replicas=rule.desired_replicas)
        self._timetable = Timetable(window, ZoneInfo(rule.timezone), target.epoch)

    def replicas(self, now: float) -> int:
        times = self._timetable
        times.advance(self._target.epoch + now * self._target.speedup)
        return self._replicas if times.next_end <= times.next_start else 0  # KEDA does not look back for a start

    def read(self, now: float, current: int, monitoring: Monitoring) -> Reading:
        return Reading(replicas := self.replicas(now), replicas > 0)


class Backlog:
    """A trigger that asks the broker, and so waits for no scrape."""

    def __init__(self, rule: Broker, target: ScaleTarget) -> None:
        self._rule, self._target = rule, target

    def read(self, now: float, current: int, monitoring: Monitoring) -> Reading:
        rule, messages = self._rule, monitoring.counted(Signal.BACKLOG)
        if not rule.counts_taken:  # while any message waits, every Ready pod is full
            messages = max(0, messages - min(current, monitoring.ready_pods()) * self._target.workload.concurrency)
        is_active = messages > rule.activation_threshold
        if isinstance(rule, Kafka):
            is_stuck = rule.exclude_persistent_lag and not monitoring.ready_pods()
            messages = rule.reported(0 if is_stuck else messages, self._target.partitions or 1)
        return Reading(messages, is_active)


class Prometheus:
    """A prometheus trigger. The operator's polls and the HPA's reads count its failures together."""

    def __init__(self, rule: Query, source: Source, fallback: Fallback | None) -> None:
        self._rule, self._source, self._fallback = rule, source, fallback
        self._failures = 0

    def value(self, now: float, monitoring: Monitoring) -> float | None:
        source = self._source
        assert source.signal is not None
        if source.is_at_ingress:
            return monitoring.at_ingress(source.window)
        return monitoring.total(source.signal, source.window)

    def read(self, now: float, current: int, monitoring: Monitoring) -> Reading:
        rule, source, fallback = self._rule, self._source, self._fallback
        value = self.value(now, monitoring)
        if value is not None or rule.ignore_null_values:
            self._failures, value = 0, value or 0
            return Reading(value, value > rule.activation_threshold)
        self._failures += 1
        if fallback is None or self._failures <= fallback.failure_threshold:
            return Reading(None)
        pods = monitoring.ready_pods() if source.metric.target.type == "Value" else 1
        return Reading(rule.threshold * fallback.wanted(current) / pods, True, True) if pods else Reading(None)
