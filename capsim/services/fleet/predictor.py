"""The chart's predictor. Both replicas decide and publish, since they write nothing and so need no leader."""

import logging
import math
import time
import zlib
from pathlib import Path

from capsim import plugins
from capsim.clients.kubernetes import KubeClient, Manifest
from capsim.control.publishing import FOLLOWS
from capsim.control.queries import matchers, ready_replicas_query
from capsim.errors import CapsimError, InputError
from capsim.services import daemon, hpa_marks, predictor_metrics
from capsim.services.daemon import Prediction, Predictions
from capsim.services.fleet.policy import ServicePolicy
from capsim.services.fleet.roster import Crew, FleetConfig, Roster, Store
from capsim.services.observing import Pods
from capsim.services.predictor import Predictor, recall_in_turn
from capsim.services.predictor_config import PredictorConfig, Publishing

_LOOK = 5
"""Seconds between looks at the HPA and its policy."""
_LONGEST_START = 240
"""Seconds that readiness waits for the histories, which is within what `helm --wait` allows."""

log = logging.getLogger("predictor")


def config_of(target: str, policy: ServicePolicy, hpa: Manifest, store: Store) -> PredictorConfig:
    namespace, _, deployment = target.partition("/")
    scope = matchers(store.labels | {"namespace": namespace})
    queries, most, delay = policy.queries, hpa["spec"]["maxReplicas"], policy.scaler.down_delay
    return PredictorConfig(
        policy=policy.policy,
        settings=policy.settings,
        service=policy.service(min(hpa_marks.base_of(hpa), most), most, hpa_marks.cpu_target_of(hpa)),
        startup=policy.startup,
        prometheus=store.url,
        login=store.login,
        queries=queries.changed(ready_replicas=queries.ready_replicas or ready_replicas_query(scope, deployment)),
        publishing=Publishing(target=target, down_delay=delay) if policy.is_followed else None,
        target=target,
        down_delay=delay,
        history=policy.history,
        pods=Pods(scope=scope, deployment=deployment, container=policy.container),
        is_cpu_stated=bool(policy.cpu_request or policy.cpu_limit),
        is_concurrency_stated=bool(policy.concurrency),
    )


class Predicting:
    """For one service."""

    def __init__(self, target: str, roster: Roster, store: Store) -> None:
        self.target, self._roster, self._store = target, roster, store
        self.predictor: Predictor | None = None
        self._fault: str | None = None
        self._due, self._is_off = -math.inf, False

    def step(self) -> float:
        try:
            predictor, self._fault = self._as_stated(), None
        except CapsimError as error:
            if str(error) != self._fault:
                log.warning("%s", error, extra={"fields": {"target": self.target}})
            self.predictor, self._fault, self._due = None, str(error), -math.inf
            return _LOOK
        # Each service has its own phase, to spread the queries. It is the same in both replicas, so that they agree.
        interval = predictor.mind.policy.interval
        phase = zlib.crc32(self.target.encode()) % 1000 / 1000 * interval
        if (due := phase + (time.time() - phase) // interval * interval) != self._due:
            predictor.predict(due)
            self._due = due
        return min(max(due + interval - time.time(), 0), _LOOK)

    def _as_stated(self) -> Predictor:
        hpa, policy = self._roster.members.get(self.target, (None, None))
        if hpa is None or not isinstance(policy, ServicePolicy):
            raise InputError(policy or "It has opted out.")
        config = config_of(self.target, policy, hpa, self._store)
        predictor = self.predictor = self.predictor or Predictor(config)
        if config != predictor.stated:
            predictor.restate(config)
        if policy.is_followed:
            self._is_off = hpa_marks.mark(hpa, hpa_marks.OFF) == "true"
            predictor.acts = bool(hpa_marks.mark(hpa, FOLLOWS)) and not self._is_off
        else:
            self._is_off = False
            predictor.acts = hpa_marks.mode_of(hpa) == "predictive" and not hpa_marks.other_writer(hpa)
        return predictor

    @property
    def has_settled(self) -> bool:
        predictor = self.predictor
        return bool(self._fault or (predictor and (predictor.has_tried_history or predictor.latest.failed)))

    def shown(self) -> predictor_metrics.Shown:
        if predictor := self.predictor:
            shown = predictor.shown()
            return shown._replace(published=None) if self._is_off else shown
        nothing = Prediction(
            time=time.time(), replicas=None, reason=self._fault or "starting", failed=bool(self._fault)
        )
        return predictor_metrics.Shown(self.target, nothing)


class Predictors:
    def __init__(self, config: FleetConfig, kube: KubeClient) -> None:
        store = config.prometheus
        assert store is not None
        self.roster = roster = Roster(config, kube)
        self.crew: Crew[str, Predicting] = Crew(lambda target: Predicting(target, roster, store))
        self.registry = predictor_metrics.registry_of(lambda: [one.shown() for one in self.crew])

    def start(self) -> None:
        self.roster.follow()
        daemon.in_background(lambda: recall_in_turn(lambda: filter(None, (one.predictor for one in self.crew))))

    def step(self) -> None:
        if self.roster.has_tried:
            self.roster.refresh()
            self.crew.keep([target for target, member in self.roster.members.items() if member.policy is not None])

    def predictions(self) -> Predictions:
        shown = (one.shown() for one in self.crew)
        return Predictions({one.target: one.latest.model_copy(update={"replicas": one.published}) for one in shown})


def main() -> None:
    fleet, began = Predictors(daemon.start_up(FleetConfig), KubeClient.in_cluster()), time.monotonic()
    plugins.only_from.append(Path.cwd())
    watchdog = daemon.serve_in_background(fleet.registry, {"/predictions": fleet.predictions}, is_ready=False)
    fleet.start()
    while True:
        with watchdog.working():
            has_tried = fleet.roster.has_tried
            fleet.step()
        # Until then the other replica knows more, and a rollout or a drain should wait.
        is_late = time.monotonic() - began > _LONGEST_START
        watchdog.is_ready |= has_tried and (is_late or all(one.has_settled for one in fleet.crew))
        time.sleep(1)


if __name__ == "__main__":
    main()
