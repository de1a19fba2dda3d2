"""The predictor pod: runs a policy on what Prometheus shows, and publishes its answer."""

import logging
import math
import time
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from pydantic import BaseModel, field_serializer, model_validator

from capsim.clients.prometheus import Prometheus
from capsim.control.policy import Briefing, Observation, Service, decide
from capsim.control.publishing import AGE, TARGET, WANTED, Publisher
from capsim.control.queries import Queries, over_window, readable_window
from capsim.control.registry import create_policy
from capsim.errors import CapsimError
from capsim.services import daemon
from capsim.services.daemon import Prediction

log = logging.getLogger("predictor")


class Publishing(BaseModel, frozen=True):
    target: str
    """The label by which the autoscaler's query finds the count."""
    down_delay: float


class PredictorConfig(BaseModel, frozen=True):
    policy: str
    settings: dict[str, Any]
    service: Service
    startup: float | None
    prometheus: str
    queries: Queries
    observe_from: float = 0
    """The epoch second of the first observation. In an experiment, what came before belongs to another arm."""
    clock_offset: float = 0
    """Added to the time that the policy sees, so that an experiment runs on its scenario's calendar."""
    briefing: Briefing = Briefing()
    publishing: Publishing | None = None
    """Under metric delivery."""

    @model_validator(mode="before")
    @classmethod
    def _without_retired_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A ConfigMap in Git outlives the image that it was rendered for."""
        retired = {
            "service": ("saturated_cpu",),
            "settings": ("backstop", "stand_back") if data.get("policy") == "adaptive" else (),
        }
        return data | {
            part: {key: value for key, value in data[part].items() if key not in keys}
            for part, keys in retired.items()
            if isinstance(data.get(part), dict)
        }

    @field_serializer("service", "briefing")
    def _with_names(self, value: Service | Briefing) -> dict[str, Any]:
        """People review this in Git, and a named tuple would be written as a bare list."""
        return value._asdict() | ({"work": value.work._asdict()} if isinstance(value, Service) else {})


class Predictor:
    def __init__(self, config: PredictorConfig) -> None:
        self._config = config
        self._prometheus = Prometheus(config.prometheus)
        self.policy = create_policy(config.policy, config.service, config.settings, config.briefing)
        self.latest = Prediction(time=time.time(), replicas=None, reason="nothing observed yet")
        self.registry = registry = CollectorRegistry()
        gauge = Gauge("capsim_predicted_replicas", "Replicas the policy wants; NaN if unknown.", registry=registry)
        gauge.set_function(lambda: math.nan if self.latest.replicas is None else self.latest.replicas)
        age = Gauge("capsim_prediction_age_seconds", "Since the last prediction.", registry=registry)
        age.set_function(lambda: time.time() - self.latest.time)
        self._outcomes = Counter("capsim_predictions", "Predictions, by outcome.", ["outcome"], registry=registry)
        self._seconds = Histogram("capsim_prediction_seconds", "Time to query and decide.", registry=registry)
        for outcome in ("known", "unknown", "failed"):
            self._outcomes.labels(outcome)
        self._publisher: Publisher | None = None
        self._published: int | None = None
        if config.publishing:
            self._publish(config.publishing)

    def _publish(self, publishing: Publishing) -> None:
        service, registry = self._config.service, self.registry
        down_delay = 0 if self.policy.holds_floor else publishing.down_delay
        self._publisher = Publisher(down_delay, service.max_replicas)
        wanted = Gauge(WANTED, "Replicas for the autoscaler to run; NaN if unknown.", [TARGET], registry=registry)
        wanted.labels(publishing.target).set_function(lambda: math.nan if self._published is None else self._published)
        age = Gauge(AGE, "Since they were decided.", [TARGET], registry=registry)
        age.labels(publishing.target).set_function(lambda: time.time() - self.latest.time)

    def predict(self, now: float) -> None:
        with self._seconds.time():
            latest = self._prediction(now)
        if self._publisher:
            self._published = self._publisher.update(now, latest.replicas)
        self.latest = latest
        outcome = "failed" if latest.failed else "unknown" if latest.replicas is None else "known"
        self._outcomes.labels(outcome).inc()
        fields = latest.model_dump(include={"replicas", "scale_to"}) | {"outcome": outcome}
        log.log(logging.WARNING if latest.failed else logging.INFO, "%s", latest.reason, extra={"fields": fields})

    def _prediction(self, now: float) -> Prediction:
        config, windows = self._config, self.policy.rate_windows
        try:
            observation = observe(
                self._prometheus, config.queries, windows, config.service.scrape_interval, now, config.startup
            )
            decision = decide(self.policy, observation._replace(time=now + config.clock_offset))
        except CapsimError as error:
            return Prediction(time=now, replicas=None, reason=str(error), failed=True)
        return Prediction(time=now, replicas=decision.floor, reason=decision.reason, scale_to=decision.replicas)


def observe(
    prometheus: Prometheus,
    queries: Queries,
    windows: tuple[float, ...],
    scrape_interval: float,
    time: float,
    startup: float | None,
) -> Observation:
    def read(query: str | None, window: float = max(windows)) -> float | None:
        value = prometheus.value(over_window(query, readable_window(window, scrape_interval)), time) if query else None
        return None if value is None or value < 0 else value

    ready = read(queries.ready_replicas)
    return Observation(
        time=time,
        rates={window: read(queries.rate, window) for window in windows},
        cpu_per_request=read(queries.service_time),
        latency=read(queries.latency),
        backlog=read(queries.backlog),
        ready_replicas=None if ready is None else round(ready),
        startup=startup,
    )


def main() -> None:
    config = daemon.start_up(PredictorConfig)
    predictor = Predictor(config)
    watchdog = daemon.serve_in_background(predictor.registry, {"/predict": lambda: predictor.latest})
    for now in daemon.ticks(predictor.policy.interval, config.observe_from):
        with watchdog.working():
            predictor.predict(now)


if __name__ == "__main__":
    main()
