"""Why a live run's numbers mean nothing, if they do not. docs/validity.md gives the reason for each limit."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from capsim.autoscalers.hpa.reasons import Reason
from capsim.clients.kubernetes import Manifest, managers
from capsim.errors import first_few
from capsim.live import hpa_status
from capsim.live.k6 import Delivery
from capsim.live.sampling import Reading, measured_window
from capsim.records.cost import PodTiming
from capsim.records.rows import ROW_SECONDS
from capsim.scenario.arms import Arm
from capsim.services import hpa_marks

_SATURATED_NODE = 0.95
_PENDING = 30
"""Seconds, beyond the stated start-up."""
_FAIR_SHARE = 20
"""Requests. With random routing, a pod that is due this many gets none twice in a billion times."""
_LATE_SHARE = 0.01
_MOST_NAMED = 3
_FEWEST_ROWS = {
    "capsim itself was too late to sample {} rows": 2,
    "the HPA could not be read for {} rows": 2,
    "Prometheus gave no request rate for {} rows": 2,
    "the predictor did not answer for {} rows": 2,
    "the predictor failed in {} rows": 2,
    "the scaler did not answer for {} rows": 2,
    "the scaler could not act for {} rows": 2,
    "the host was saturated for {} rows": 3,
    "a node was saturated for {} rows": 3,
    "the HPA had no metrics for {} rows": 4,
    "pods that the HPA asked for did not exist for {} rows": 7,
}
"""A fault, and how many rows of it spoil a run. One slow call, or one tick of the HPA, does not."""
LATE, NO_HPA, NO_RATE, NO_PREDICTOR, BAD_PREDICTOR, NO_SCALER, BAD_SCALER, HOST, NODE, NO_METRICS, UNMADE = _FEWEST_ROWS


class Validity:
    def __init__(self, arm: Arm) -> None:
        self._scenario, self._curve, self._acts = arm.scenario, arm.curve, arm.mode.acts
        self._rows = Counter[str]()
        self._details: dict[str, str] = {}
        self._starved = Counter[str]()
        self._meddling: str | None = None
        self._silences: list[str] = []
        self._has_followed = False
        self.planned_hpa: Manifest | None = None
        self.autoscalers = {hpa_marks.SCALER, "kube-controller-manager"}
        """The field managers that may scale the Deployment."""
        self._end = 0.0

    def see(
        self, end: float, reading: Reading, pods: Sequence[PodTiming], nodes: Iterable[str], host_is_saturated: bool
    ) -> None:
        """`nodes` are those that run the pods or the load."""
        self._end = end
        busy = reading.node_busy or {}
        full = sorted(node for node in nodes if busy.get(node, 0) >= _SATURATED_NODE)
        self._count(HOST, host_is_saturated)
        self._count(NODE, bool(full), ", ".join(full))
        self._count(NO_RATE, reading.rps is None and self._offered(end) >= 1)
        self._count(LATE, reading.is_late)
        self._see_traffic(end, reading)
        if reading.is_late:
            return
        self._count(NO_HPA, reading.hpa is None)
        if reading.hpa:
            self._see_hpa(end, reading.hpa, pods)
        if self._acts:
            prediction, scaler = reading.prediction, reading.scaler
            self._count(NO_PREDICTOR, prediction is None)
            self._count(NO_SCALER, scaler is None)
            if prediction:
                self._count(BAD_PREDICTOR, prediction.failed, prediction.reason)
            if scaler:
                self._count(BAD_SCALER, scaler.state == "failing", scaler.detail)
                self._has_followed |= scaler.state == "following"
                if scaler.state == "unknown" and self._offered(end) >= 1:
                    self._silences.append(prediction.reason if prediction else scaler.detail)

    def problems(
        self, delivery: Delivery | None, pods: Sequence[PodTiming], disturbed: Sequence[str], replaced: Iterable[str]
    ) -> list[str]:
        """`disturbed` are the workload's pods, and `replaced` capsim's own parts, that did not last the run."""
        found = list(_of_the_load(delivery)) if delivery else []
        for fault, fewest in _FEWEST_ROWS.items():
            if (rows := self._rows[fault]) >= fewest:
                found.append(fault.format(rows) + (f" ({detail})" if (detail := self._details[fault]) else ""))
        limit = self._scenario.workload.startup + _PENDING
        pending = [pod.name for pod in pods if self._seconds_pending(pod) > limit]
        starved = [name for name, rows in self._starved.items() if rows >= 2]
        for what, names in (
            (f"pods stayed Pending for over {limit:g} s", pending),
            ("pods restarted or were evicted", disturbed),
            ("ready pods got no traffic", starved),
        ):
            found += [f"{what}: {first_few(names, _MOST_NAMED)}"] if names else []
        if self._silences and not self._has_followed:
            found.append(f"the policy never gave an answer ({self._silences[-1].rstrip('.')})")
        found += [f"{part} was stopped in mid-run" for part in replaced if self._acts or part == "Prometheus"]
        return found + ([self._meddling] if self._meddling else [])

    def _count(self, fault: str, happened: bool, detail: str = "") -> None:
        if happened:
            self._rows[fault] += 1
            self._details[fault] = detail.rstrip(".")

    def _offered(self, end: float) -> float:
        """Requests in the window of the rates that are read at `end`."""
        start = end - measured_window(self._scenario)
        before_zero = min(max(0.0, -start), self._scenario.load.warmup) * self._curve.opening_rps
        return before_zero + float(self._curve.requests_until(end) - self._curve.requests_until(start))

    def _see_hpa(self, end: float, hpa: Manifest, pods: Sequence[PodTiming]) -> None:
        self.autoscalers.update(managers(hpa, "status", "conditions"))  # a distribution may rename the controller
        reason = hpa_status.reason(hpa)
        is_overdue = reason is Reason.NOT_YET and end > self._scenario.cluster.hpa_period
        self._count(NO_METRICS, reason is Reason.NO_METRICS or is_overdue)
        self._count(UNMADE, (hpa_status.desired_replicas(hpa) or 0) > sum(pod.gone is None for pod in pods))
        self._meddling = self._meddling or self._meddling_with(hpa, self.planned_hpa or hpa)

    def _meddling_with(self, hpa: Manifest, planned: Manifest) -> str | None:
        spec, own = self._scenario.hpa, hpa["spec"]
        if writer := hpa_marks.other_writer(hpa):
            return f"something else changed the floor: {writer}"
        as_planned = {
            "replaced the HPA": hpa["metadata"]["uid"] == planned["metadata"]["uid"],
            "changed the mode": hpa_marks.mode_of(hpa) == ("predictive" if self._acts else "reactive"),
            "changed the base floor": hpa_marks.mark(hpa, hpa_marks.BASE) == str(spec.min_replicas),
            "changed maxReplicas": hpa["spec"]["maxReplicas"] == spec.max_replicas,
            "changed the HPA's metrics": own.get("metrics") == planned["spec"].get("metrics"),
            "changed the HPA's behavior": own.get("behavior") == planned["spec"].get("behavior"),
        }
        return next((f"something else {what}" for what, is_so in as_planned.items() if not is_so), None)

    def _see_traffic(self, end: float, reading: Reading) -> None:
        """Only pods that were Ready for a whole window, and long enough before it for Prometheus to find them."""
        since = end - measured_window(self._scenario) - 2 * self._scenario.cluster.scrape_interval - ROW_SECONDS
        ready = reading.ready_since
        if reading.rate_by_pod and ready and self._offered(end) / len(ready) >= _FAIR_SHARE:
            self._starved.update(
                pod for pod, when in ready.items() if when < since and not reading.rate_by_pod.get(pod)
            )

    def _seconds_pending(self, pod: PodTiming) -> float:
        over = min(math.inf if moment is None else moment for moment in (pod.started, pod.left, self._end))
        return over - pod.created if over > 0 else 0


def _of_the_load(delivery: Delivery) -> Iterator[str]:
    if delivery.dropped:
        yield f"k6 dropped {delivery.dropped:,} iterations, so the load was lighter than planned"
    if delivery.lost:
        yield f"k6 lost {delivery.lost:,} requests, which it never sent or never finished"
    if delivery.late > _LATE_SHARE * delivery.planned:
        yield f"k6 sent {delivery.late:,} requests over a second late"
