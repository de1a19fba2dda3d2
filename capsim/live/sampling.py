"""One row of a live run: latency and errors from k6, the rest from Prometheus and the API."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from capsim.clients.kubernetes import Manifest
from capsim.control.queries import over_window
from capsim.errors import CapsimError
from capsim.live import hpa_status
from capsim.live.k6 import Sample
from capsim.live.nodes import NodeCpu
from capsim.live.pod_watch import PodWatch
from capsim.live.target import PATIENCE, Target
from capsim.records.histogram import LatencyHistogram
from capsim.records.rows import ROW_SECONDS, Row, measured_rate_window
from capsim.scenario.model import Scenario
from capsim.services.cpu_target import cpu_target_of
from capsim.services.hpa_marks import floor_of
from capsim.services.prediction import Prediction
from capsim.services.scaler_status import Status


class Reading(NamedTuple):
    """The cluster as a row ends. None is what could not be read, or not in time."""

    is_late: bool = False
    hpa: Manifest | None = None
    prediction: Prediction | None = None
    scaler: Status | None = None
    node_busy: dict[str, float] | None = None
    rps: float | None = None
    cpu: float | None = None
    rate_by_pod: dict[str, float] | None = None
    ready_since: dict[str, float] | None = None


def measured_window(scenario: Scenario) -> float:
    return measured_rate_window(scenario.cluster.scrape_interval)


class Sampler:
    def __init__(self, target: Target, scenario: Scenario, pods: PodWatch, zero: float, threads: Executor) -> None:
        self._target, self._scenario, self._pods, self._zero, self._threads = target, scenario, pods, zero, threads
        self._nodes = NodeCpu(target)
        self._previous_end = 0.0
        self._initial_replicas = pods.ready_count
        self.latencies = LatencyHistogram(scenario.workload.timeout)

    def read(self, end: float) -> Reading:
        """All at once, so that one part that is down does not make the others late."""
        target, queries, moment = self._target, self._target.queries, self._zero + end
        ready = self._pods.ready_since(self._zero)
        past = {
            "rps": lambda: self._measure(queries.rate, moment),
            "cpu": lambda: self._measure(queries.cpu_per_pod, moment),
            "rate_by_pod": lambda: self._measure_by_pod(queries.rate_by_pod, moment),
        }
        present = {
            "hpa": lambda: target.kube.get(target.hpa, PATIENCE),
            # From the predictor itself: Prometheus' copy is up to a scrape old.
            "prediction": lambda: Prediction.model_validate_json(target.ask("predictor", "/predict")),
            "scaler": lambda: Status.model_validate_json(target.ask("scaler", "/status")),
            "node_busy": self._nodes.busy,
        }
        is_late = time.time() > moment + ROW_SECONDS / 2  # the API's present would pass for that moment
        questions = past if is_late else past | present
        asked = {name: self._threads.submit(_or_none, ask) for name, ask in questions.items()}
        reading = Reading(is_late, **{name: answer.result() for name, answer in asked.items()})
        return reading._replace(ready_since=ready if reading.hpa else None)

    def row(self, end: float, offered_rps: float, reading: Reading, samples: list[Sample]) -> Row:
        hpa, prediction, request = reading.hpa, reading.prediction, self._scenario.workload.cpu_requested()
        start, self._previous_end = self._previous_end, end
        pods = self._pods.timings(self._zero)
        succeeded = [sample.latency for sample in samples if sample.succeeded]
        errors = len(samples) - len(succeeded)
        in_row = LatencyHistogram(self.latencies.timeout)
        for histogram in (in_row, self.latencies):
            histogram.add(succeeded, errors)
        return Row(
            elapsed_s=end,
            offered_rps=offered_rps,
            rps=reading.rps,
            p50_ms=in_row.quantile_ms(0.5),
            p95_ms=in_row.quantile_ms(0.95),
            p99_ms=in_row.quantile_ms(0.99),
            error_ratio=errors / len(samples) if samples else None,
            cpu_utilization=None if reading.cpu is None or not request else reading.cpu / request,
            predicted_replicas=prediction.replicas if prediction else None,
            floor_replicas=floor_of(hpa) if hpa else None,
            desired_replicas=(hpa_status.desired_replicas(hpa) or self._initial_replicas) if hpa else None,
            ready_replicas=None if reading.ready_since is None else len(reading.ready_since),
            requests=len(samples),
            errors=errors,
            slo_misses=errors + sum(latency > self._scenario.slo.latency for latency in succeeded),
            replica_seconds=sum(pod.seconds_alive(start, end) for pod in pods),
            reason=hpa_status.reason(hpa).value if hpa else "",
            policy_reason=prediction.reason if prediction else "",
            cpu_target_percent=cpu_target_of(hpa) if hpa else None,
            pending_replicas=None if reading.ready_since is None else sum(pod.is_pending(end) for pod in pods),
        )

    def _measure(self, query: str | None, moment: float) -> float | None:
        return self._target.prometheus.value(self._windowed(query), moment) if query else None

    def _measure_by_pod(self, query: str | None, moment: float) -> dict[str, float] | None:
        found = self._target.prometheus.series(self._windowed(query), moment) if query else []
        return {one["metric"]["pod"]: float(one["value"][1]) for one in found if "pod" in one["metric"]} or None

    def _windowed(self, query: str) -> str:
        return over_window(query, measured_window(self._scenario))


def _or_none(ask: Callable[[], object]) -> Any:
    with suppress(CapsimError, ValidationError):
        return ask()
    return None
