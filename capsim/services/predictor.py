"""Runs a policy on what Prometheus shows. As a program, it is the predictor of one service."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable

import requests

from capsim.clients.prometheus import Prometheus
from capsim.control.policy import Decision, Observation, Policy, decide
from capsim.control.publishing import Publisher, stale_after
from capsim.control.registry import create_policy
from capsim.errors import CapsimError
from capsim.services import daemon, predictor_metrics
from capsim.services.daemon import Prediction
from capsim.services.observing import Observer, PodCpu
from capsim.services.predictor_config import PredictorConfig

_REPLAYED = 3600
"""Seconds. A policy's other memories, such as its holds and the cost of a request, are shorter."""
_CPU_CHECK = 60
_FIRST_RETRY, _LAST_RETRY = 30, 3600
_HISTORY_TIMEOUT = 60
_MOST_BYTES = 4 << 20
"""Ten times the longest answer to a query that gives one series."""
_CONNECTIONS = requests.Session()
"""Shared, so that at most ten stay open. Prometheus takes 512 in all, and then not even its own probe."""

log = logging.getLogger("predictor")


class Mind:
    """A policy, with all that it remembers."""

    def __init__(self, config: PredictorConfig) -> None:
        self.config, self.learnt = config, 0.0
        self.policy = create_policy(config.policy, config.service, config.settings, config.briefing)
        delay = config.publishing.down_delay if config.publishing else config.down_delay
        self.down_delay = 0 if self.policy.holds_floor else delay
        self._publisher = Publisher(self.down_delay, config.service.max_replicas)

    def tell(self, acts: bool | None) -> None:
        if self.policy.is_heeded != (is_heeded := acts is not False):
            self.policy.is_heeded = is_heeded

    def observer(self, prometheus: Prometheus) -> Observer:
        config, windows = self.config, self.policy.rate_windows
        return Observer(prometheus, config.queries, windows, config.service.scrape_interval, config.startup)

    def decide(self, observation: Observation) -> tuple[Decision, int | None]:
        """With the count as it is held."""
        decision = decide(self.policy, observation._replace(time=observation.time + self.config.clock_offset))
        return decision, self._publisher.update(observation.time, decision.floor)

    def recall(self, prometheus: Prometheus, now: float) -> None:
        """As if it had run all along: it learns the weeks, and decides the last hour again."""
        observer, policy, history = self.observer(prometheus), self.policy, self.config.history
        start = now - min(history, _REPLAYED) // policy.interval * policy.interval
        has_use = type(policy).learn is not Policy.learn
        if has_use and (rates := observer.rates(now - history, start)):
            policy.learn(rates)
            self.learnt = now - rates[0][0]
        for observation in observer.since(start, now, policy.interval):
            if observation.rates[policy.rate_windows[0]] is not None:
                self.learnt = max(self.learnt, now - observation.time)
            self.decide(observation)


class Predictor:
    """One thread predicts, and another may `recall` meanwhile."""

    def __init__(self, config: PredictorConfig) -> None:
        login = config.login.under(daemon.LOGIN)
        self._prometheus = Prometheus(config.prometheus, login, session=_CONNECTIONS)
        self._archive = Prometheus(config.prometheus, login, timeout=_HISTORY_TIMEOUT, session=_CONNECTIONS)
        self._prometheus.most_bytes = self._archive.most_bytes = _MOST_BYTES
        self.stated, self.mind = config, Mind(config)
        self.acts = config.acts
        """Whether anything follows it, if that is known."""
        self.latest = Prediction(time=time.time(), replicas=None, reason="nothing observed yet")
        self.published: int | None = None
        self.outcomes: Counter[str] = Counter()
        self.has_tried_history = not config.history
        self._next = self.mind
        """What takes over once it has its history. Until then the old one knows more."""
        self._recall_at, self._retry = -math.inf if config.history else math.inf, _FIRST_RETRY
        self._cpu: PodCpu | None = None
        self._cpu_checked = -math.inf
        self._swapping = threading.Lock()

    @property
    def is_resized(self) -> bool:
        stated = self.stated.service
        return self.stated.is_cpu_stated and self._cpu not in (None, (stated.cpu_request, stated.cpu_limit))

    def restate(self, config: PredictorConfig) -> None:
        sized = config
        if self._cpu:
            service = config.service._replace(cpu_request=self._cpu.request, cpu_limit=self._cpu.limit)
            if not config.is_concurrency_stated:
                service = service._replace(concurrency=self._cpu.threads)
            sized = config.model_copy(update={"service": service})
        if sized != self._next.config:
            fresh = Mind(sized)
            with self._swapping:
                self._next, self._recall_at = fresh, -math.inf if config.history else math.inf
                if self.latest.replicas is None or not config.history:
                    self.mind = fresh
        self.stated = config

    def predict(self, now: float) -> None:
        with predictor_metrics.SECONDS.time():
            latest, self.published = self._prediction(now)
        outcome = "failed" if latest.failed else "unknown" if latest.replicas is None else "known"
        is_news = not self.outcomes or (latest.replicas, latest.failed) != (self.latest.replicas, self.latest.failed)
        self.latest = latest
        self.outcomes[outcome] += 1
        if is_news:
            fields = latest.model_dump(include={"replicas", "scale_to"}) | {"outcome": outcome}
            self._log(logging.WARNING if latest.failed else logging.INFO, latest.reason, **fields)

    def wants_history(self, now: float) -> bool:
        """Not while even the present cannot be read, so that a bad query is in nobody's way."""
        return now >= self._recall_at and bool(self.outcomes) and not self.latest.failed

    def recall(self) -> None:
        """Up to the last prediction, so that the next one follows on."""
        wanted, self._recall_at = self._next, math.inf
        try:
            recalled = Mind(wanted.config)
            recalled.tell(self.acts)
            recalled.recall(self._archive, self.latest.time)
            self._log(logging.INFO, f"took {recalled.learnt / 3600:.1f} hours of history from Prometheus")
            retry_at = math.inf
        except Exception as error:  # a policy's own code may raise anything
            self._log(logging.WARNING, f"no history, so trying again in {self._retry} s: {error}")
            recalled, retry_at = wanted, time.time() + self._retry
            self._retry = min(2 * self._retry, _LAST_RETRY)
        with self._swapping:
            if self._next is wanted:
                self.mind = self._next = recalled
                self._recall_at = retry_at
        self.has_tried_history = True

    def _prediction(self, now: float) -> tuple[Prediction, int | None]:
        lasts = stale_after(self.mind.policy.interval)
        try:
            self._check_cpu(now)
            mind = self.mind
            mind.tell(self.acts)
            decision, held = mind.decide(mind.observer(self._prometheus).at(now))
        except Exception as error:
            reason = str(error) if isinstance(error, CapsimError) else f"The policy failed: {error!r:.300}"
            return Prediction(time=now, replicas=None, reason=reason, failed=True, stale_after=lasts), None
        counts = {"replicas": decision.floor, "scale_to": decision.replicas}
        return Prediction(time=now, reason=decision.reason, stale_after=lasts, **counts), held

    def _check_cpu(self, now: float) -> None:
        stated, sized = self.stated, self._next.config.service
        is_known = stated.is_cpu_stated or self._cpu is not None
        if stated.pods and (abs(now - self._cpu_checked) >= _CPU_CHECK or not is_known):
            self._cpu_checked, known = now, PodCpu(sized.cpu_request, sized.cpu_limit)
            try:
                self._cpu = stated.pods.cpu(self._prometheus, now, known) or self._cpu
            except CapsimError:
                if not is_known:
                    raise
            if self._cpu and self._cpu != known:
                self._log(
                    logging.INFO, f"the pods' CPU request is {self._cpu.request}, and its limit {self._cpu.limit}"
                )
                self.restate(stated)
        if not (stated.is_cpu_stated or self._cpu):
            raise CapsimError(
                "kube-state-metrics shows no Ready pod with one container, so the pod's CPU is unknown. In the policy, "
                "name the serving `container`, or state cpu_request and cpu_limit."
            )

    def _log(self, level: int, message: str, **fields: object) -> None:
        log.log(level, "%s", message, extra={"fields": fields | {"target": self.stated.target}})

    def shown(self) -> predictor_metrics.Shown:
        mind, config = self.mind, self.mind.config
        facts = {
            "policy": config.policy,
            "delivery": "metric" if config.publishing else "floor",
            "acts": {True: "true", False: "false", None: ""}[self.acts],
            "slo_latency": config.service.slo_latency,
            "slo_quantile": config.service.slo_quantile,
            "startup": "" if config.startup is None else config.startup,
            "concurrency": config.service.concurrency,
            "interval": mind.policy.interval,
            "down_delay": mind.down_delay,
            "direct": str(mind.policy.scales_directly).lower(),
        }
        return predictor_metrics.Shown(
            config.publishing.target if config.publishing else config.target,
            self.latest,
            self.outcomes,
            {name: str(value).encode(errors="replace").decode() for name, value in facts.items()},
            config.publishing is not None,
            self.published,
            mind.learnt,
            self.is_resized,
        )


def recall_in_turn(predictors: Callable[[], Iterable[Predictor]], patience: float = 10) -> None:
    """For ever. One at a time spares Prometheus and the predictions, and one that is slow is not waited for."""
    while True:
        for predictor in predictors():
            if predictor.wants_history(time.time()):
                daemon.in_background(predictor.recall).join(patience)
        time.sleep(1)


def main() -> None:
    config = daemon.start_up(PredictorConfig)
    predictor = Predictor(config)
    registry = predictor_metrics.registry_of(lambda: [predictor.shown()])
    watchdog = daemon.serve_in_background(registry, {"/predict": lambda: predictor.latest})
    daemon.in_background(lambda: recall_in_turn(lambda: [predictor]))
    for now in daemon.ticks(predictor.mind.policy.interval, config.observe_from):
        with watchdog.working():
            predictor.predict(now)


if __name__ == "__main__":
    main()
