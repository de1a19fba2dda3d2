"""A ScaledObject's triggers on one workload: what each measures, which cannot be simulated, and which would mislead."""

from collections.abc import Iterator
from typing import NamedTuple

from capsim.autoscalers import backlog
from capsim.autoscalers.contract import ScaleTarget, Signal, StatedSignal
from capsim.autoscalers.hpa import metrics as hpa_metrics
from capsim.autoscalers.hpa.metrics import MEASURED_BY, HpaMetrics
from capsim.autoscalers.hpa.spec import Metric
from capsim.autoscalers.keda.brokers import Broker, Kafka, RabbitMq
from capsim.autoscalers.keda.promql import plain_total, unsimulated_part
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.autoscalers.keda.triggers import SIMULATED, Query, Schedule, Trigger, Usage
from capsim.control.queries import readable_window
from capsim.errors import InputError, OpenQuestion, shell_join
from capsim.questions import ask, choice, setting
from capsim.units import format_duration

_WITHOUT_IT = "simulates the ScaledObject without it"


class Source(NamedTuple):
    """A trigger, with what the simulator takes it to read."""

    position: int
    trigger: Trigger
    metric: Metric
    stated: StatedSignal | None
    signal: Signal | None
    """None for a cron, and for one that is ignored or refused."""
    window: float = 0
    is_at_ingress: bool = False

    @property
    def name(self) -> str:
        return self.metric.name

    @property
    def is_capped(self) -> bool:
        """Whether it stops asking for pods at the partitions."""
        return isinstance(rule := self.trigger.rule, Kafka) and rule.is_capped and self.metric.target.type != "Value"

    @property
    def is_simulated(self) -> bool:
        return self.stated != "ignore" and (self.signal is not None or isinstance(self.trigger.rule, Schedule))


class KedaMetrics:
    def __init__(self, spec: KedaSpec, target: ScaleTarget) -> None:
        self.spec, self.target, self._hpa = spec, target, spec.hpa
        self.sources = [self._source(index, metric) for index, metric in enumerate(self._hpa.metrics)]
        self.measured = [source for source in self.sources if source.signal]
        self.wakers = [one for one in self.sources if one.is_simulated and not one.metric.is_resource]
        """Those that are active or not. With none, KEDA counts the ScaledObject as always active."""

    @property
    def sleeps(self) -> bool:
        return self.spec.allows_zero and bool(self.wakers)

    @property
    def hpa(self) -> HpaMetrics:
        """KEDA's HPA, with only the metrics of `measured`."""
        signals = {one.name: one.stated or "backlog" for one in self.measured if not one.metric.is_resource}
        spec = self._hpa.changed(metrics=tuple(source.metric for source in self.measured))
        return HpaMetrics(spec, self.target._replace(signals=signals))

    def _source(self, index: int, metric: Metric) -> Source:
        trigger, signals, cluster = self.spec.triggers[index], self.target.signals, self.target.cluster
        in_full = (stated for name, stated in signals.items() if name.startswith(f"{metric.name}-"))
        stated = signals.get(metric.name) or (None if metric.is_resource else next(in_full, None))
        source, rule = Source(index, trigger, metric, stated, None), trigger.rule
        if isinstance(rule, Usage) and not stated:
            return source._replace(signal=metric.signal)
        if isinstance(rule, Broker) and stated in (None, "backlog"):
            return source._replace(signal=Signal.BACKLOG)
        if not isinstance(rule, Query) or (signal := MEASURED_BY.get(stated or "")) is None:
            return source
        own = 2 * cluster.scrape_interval if rule.is_instant else rule.window  # that holds exactly two scrapes
        if signal is not Signal.RATE:
            return source._replace(signal=signal, window=own or cluster.hpa_in_flight_window)
        if (window := own or cluster.hpa_rate_window) < 2 * cluster.scrape_interval:
            window = readable_window(window, cluster.scrape_interval)
        is_at_ingress = not rule.names_the_pods and (
            rule.names_a_proxy or self.spec.allows_zero or bool(self.target.queue)
        )
        return source._replace(signal=signal, window=window, is_at_ingress=is_at_ingress)


def check_triggers(keda: KedaMetrics) -> None:
    """Refuses a ScaledObject that the simulator cannot follow in full, naming the setting that settles it."""
    if faults := list(_faults(keda)):
        raise InputError("\n".join(faults))
    keda.spec.check_can_wake()
    ask("The ScaledObject leaves", open_questions(keda))
    if not any(source.is_simulated for source in keda.sources):
        raise InputError(
            "With signals ignoring every trigger of the ScaledObject, nothing is left to scale on. To see what an HPA "
            "on CPU would do in its place, --set hpa.targetCPUUtilizationPercentage=60."
        )


def _faults(keda: KedaMetrics) -> Iterator[str]:
    advanced, fallback = keda.spec.advanced, keda.spec.fallback
    if (advanced and advanced.scaling_modifiers) or (fallback and fallback.behavior == "scalingModifiers"):
        yield (
            "The ScaledObject has scalingModifiers, which capsim cannot simulate. Remove them from advanced and "
            "fallback, to simulate its triggers each on its own."
        )
    for source in keda.sources:
        name, kind, stated = source.name, source.trigger.type, source.stated
        ignore = f"--set signals.{name}=ignore {_WITHOUT_IT}."
        if stated == "ignore":
            continue
        if (rule := source.trigger.rule) is None:
            yield f"The ScaledObject has a {kind} trigger; capsim simulates {', '.join(SIMULATED)}. {ignore}"
        elif stated and source.signal is None:
            yield f"signals says that {name} is {stated}, but it is a {kind} trigger. Remove that entry."
        elif isinstance(rule, Broker) and (part := rule.unsimulated_part):
            yield f"The trigger {name} has {part}, and capsim simulates a whole queue's length. Change it, or {ignore}"
        elif isinstance(rule, Query) and (part := unsimulated_part(rule.query)):
            flag = shell_join(["--set", f"keda.triggers.{source.position}.metadata.query={plain_total(rule.query)}"])
            yield (
                f"The query of {name} has {part}, which capsim cannot simulate. If it follows the requests, give "
                f"their total, as in {flag}, with a threshold for one pod and the metricType AverageValue. Or {ignore}"
            )


def open_questions(keda: KedaMetrics) -> Iterator[OpenQuestion]:
    for source in keda.sources:
        is_kafka = isinstance(rule := source.trigger.rule, Kafka)
        if source.signal is Signal.BACKLOG and not (keda.target.partitions if is_kafka else keda.target.queue):
            ignoring = setting({f"signals.{source.name}": "ignore"}, _WITHOUT_IT)
            yield backlog.queue_question(source.name, ignoring, is_kafka=is_kafka)
        elif isinstance(rule, Query) and not (source.stated or unsimulated_part(rule.query)):
            meanings = {
                "rate": "all the requests a second that arrive at the service",
                "in_flight": "all the requests that wait or are being served at the service",
                "backlog": backlog.meaning(keda.target),
                "ignore": _WITHOUT_IT,
            }
            text = f"What does the trigger {source.name} measure? Its query is {' '.join(rule.query.split()):.200}"
            yield choice(text, f"signals.{source.name}", meanings)
    yield from hpa_metrics.resource_questions(keda.hpa)


def note_on_windows(keda: KedaMetrics) -> Iterator[str]:
    windows = []
    for source in keda.measured:
        if isinstance(rule := source.trigger.rule, Query):
            mean = f"the mean over {format_duration(source.window)}" if source.window else "the latest scrape"
            windows.append(f"{source.name} as {'the rate between the last two scrapes' if rule.is_instant else mean}")
        elif isinstance(rule, Broker) and not rule.counts_taken:
            is_guess = isinstance(rule, RabbitMq) and rule.protocol == "auto" and not rule.exclude_unacknowledged
            guess = " (assuming AMQP; with the protocol http it counts those too)" * is_guess
            windows.append(f"{source.name} as the backlog less the messages that pods have taken{guess}")
    if windows:
        yield f"The ScaledObject is simulated with {', and '.join(windows)}."


def review_triggers(keda: KedaMetrics) -> Iterator[str]:
    for source in keda.sources:
        rule = source.trigger.rule
        if source.stated == "ignore":
            yield (
                f"As signals says, the simulation ignores the trigger {source.name}. KEDA follows its highest "
                "trigger, so it may run more pods."
            )
        elif isinstance(rule, Query) and rule.window and rule.window < source.window:
            yield (
                f"The range of {source.name}, {format_duration(rule.window)}, does not always hold two scrapes, so it "
                f"is simulated as {format_duration(source.window)}. A real rate() would come back empty. Lengthen "
                "the range, or set cluster.scrape_interval to yours."
            )
        elif isinstance(rule, Kafka) and rule.limit_to_partitions_with_lag:
            yield (
                f"The trigger {source.name} has limitToPartitionsWithLag, and is simulated as if every partition had "
                "lag. KEDA runs fewer pods while some have none."
            )
    if keda.sleeps:
        yield from _on_waking(keda)
    yield from hpa_metrics.review_hpa(keda.hpa)


def _on_waking(keda: KedaMetrics) -> Iterator[str]:
    key = "minReplicaCount=1" if keda.spec.min_replicas == 0 else "idleReplicaCount=null"
    target, wait = keda.target, keda.spec.polling_interval + keda.target.workload.startup
    if not (target.queue or any(isinstance(one.trigger.rule, Broker) for one in keda.sources)):
        yield (
            "The ScaledObject scales to zero when no trigger is active, and requests then fail until a pod is Ready. "
            f"--set keda.{key} keeps it running."
        )
    elif target.queue and wait > target.slo_latency:
        yield (
            f"The ScaledObject scales to zero when no trigger is active, and a message then waits up to "
            f"{format_duration(wait)} for a poll and a pod, which is past the SLO. --set keda.{key} keeps it running."
        )
    for source in (one for one in keda.wakers if one.signal is Signal.BACKLOG):
        if isinstance(rule := source.trigger.rule, Query | Broker) and rule.activation_threshold >= 1:
            yield (
                f"The trigger {source.name} is active only above {rule.activation_threshold:g} messages, so at zero "
                "that many may wait for ever, and pods that keep up may be taken away. Make its activation threshold 0."
            )
    for source in (one for one in keda.wakers if one.signal in (Signal.RATE, Signal.IN_FLIGHT)):
        rule = source.trigger.rule
        if not source.is_at_ingress:
            yield (
                f"The trigger {source.name} reads the pods' own metric, which is empty at zero, so it can never bring "
                f"a pod back. Scale on {'the backlog' if target.queue else 'the request rate of an ingress'}."
            )
        elif isinstance(rule, Query) and not (rule.names_a_proxy or target.queue):
            yield (
                f"The trigger {source.name} is assumed to count requests in front of the pods, as an ingress does. "
                "If the pods report it themselves, it can never bring one back from zero; a `pod` or `container` "
                "label in its query simulates that."
            )
