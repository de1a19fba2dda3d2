"""Why a live run's numbers mean nothing, if they do not. docs/method/live.md gives the reason for each limit."""

import math
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from capsim.autoscalers.hpa.proposal import Reason
from capsim.clients.kubernetes import UNNAMED, Manifest, managers
from capsim.errors import CapsimError, first_few
from capsim.live.k6 import Delivery
from capsim.live.sampling import ClusterSnapshot, desired_replicas, hpa_reason, measured_window
from capsim.live.target import Target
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
_BLIND_AFTER_FAILING = 60
"""Seconds. The HPA ignores a young pod until it has a whole sample from after it last turned Ready."""
_MOST_NAMED = 3
_FEWEST_ROWS = {
    "capsim itself was too late to sample {} rows": 2,
    "the HPA could not be read for {} rows": 2,
    "Prometheus gave no request rate for {} rows": 2,
    "the predictor did not answer for {} rows": 2,
    "the predictor failed in {} rows": 2,
    "the scaler did not answer for {} rows": 2,
    "the scaler could not act for {} rows": 2,
    "the adapter did not answer for {} rows": 2,
    "the adapter could not evaluate its query for {} rows": 4,
    "the policy's count did not reach Prometheus for {} rows": 4,
    "the host was saturated for {} rows": 3,
    "a node was saturated for {} rows": 3,
    "the HPA had no metrics for {} rows": 4,
    "pods that the HPA asked for did not exist for {} rows": 7,
}
"""A fault, and how many rows of it spoil a run. One slow call, or one tick of the HPA, does not."""
LATE, NO_HPA, NO_RATE, NO_PREDICTOR, BAD_PREDICTOR, NO_SCALER, BAD_SCALER, *_OTHERS = _FEWEST_ROWS
NO_ADAPTER, BAD_ADAPTER, UNSCRAPED, HOST, NODE, NO_METRICS, UNMADE = _OTHERS

_WATCH_LAG = 5
"""Seconds by which the watch of the pods may be ahead of this one."""


class Validity:
    def __init__(self, arm: Arm) -> None:
        self._scenario, self._curve, self._acts = arm.scenario, arm.curve, arm.mode.acts
        self._is_followed, self._had_answer = arm.is_followed, False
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
        self._probes_explain_until = -math.inf

    def see(
        self,
        end: float,
        snapshot: ClusterSnapshot,
        pods: Sequence[PodTiming],
        nodes: Iterable[str],
        host_is_saturated: bool,
    ) -> None:
        """`nodes` are those that run the pods or the load."""
        self._end = end
        if snapshot.failing and (self._scenario.workload.readiness or self._scenario.workload.liveness):
            self._probes_explain_until = end + _BLIND_AFTER_FAILING
        busy = snapshot.node_busy or {}
        full = sorted(node for node in nodes if busy.get(node, 0) >= _SATURATED_NODE)
        self._count(HOST, host_is_saturated)
        self._count(NODE, bool(full), ", ".join(full))
        self._count(NO_RATE, snapshot.rps is None and self._offered(end) >= 1 and end > self._probes_explain_until)
        self._count(LATE, snapshot.is_late)
        self._see_traffic(end, snapshot)
        if snapshot.is_late:
            return
        self._count(NO_HPA, snapshot.hpa is None)
        if snapshot.hpa:
            self._see_hpa(end, snapshot.hpa, pods)
        if self._acts:
            self._count(NO_PREDICTOR, snapshot.prediction is None)
            if prediction := snapshot.prediction:
                self._count(BAD_PREDICTOR, prediction.failed, prediction.reason)
            (self._see_metric if self._is_followed else self._see_scaler)(end, snapshot)

    def problems(
        self, delivery: Delivery | None, pods: Sequence[PodTiming], disturbed: Sequence[str], replaced: Iterable[str]
    ) -> list[str]:
        """`disturbed` are the workload's pods, and `replaced` capsim's own parts, that did not last the run."""
        found = list(_of_the_load(delivery)) if delivery else []
        for fault, fewest in _FEWEST_ROWS.items():
            if (rows := self._rows[fault]) >= fewest:
                found.append(fault.format(rows) + (f" ({detail})" if (detail := self._details[fault]) else ""))
        limit = max(service.workload.startup for service in self._scenario.all_services) + _PENDING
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

    def _see_scaler(self, end: float, snapshot: ClusterSnapshot) -> None:
        prediction, scaler = snapshot.prediction, snapshot.scaler
        self._count(NO_SCALER, scaler is None)
        if scaler:
            self._count(BAD_SCALER, scaler.state == "failing", scaler.detail)
            self._has_followed |= scaler.state == "following"
            if scaler.state == "unknown" and self._offered(end) >= 1:
                self._silences.append(prediction.reason if prediction else scaler.detail)

    def _see_metric(self, end: float, snapshot: ClusterSnapshot) -> None:
        prediction, adapter, is_published = snapshot.prediction, snapshot.adapter, snapshot.published is not None
        self._count(NO_ADAPTER, adapter is None)
        if adapter and end > self._probes_explain_until:
            self._count(BAD_ADAPTER, adapter.state != "answering", adapter.detail)
        has_answer = prediction is not None and prediction.replicas is not None
        self._count(UNSCRAPED, has_answer and self._had_answer and not is_published)  # a new one awaits its scrape
        self._had_answer = has_answer
        self._has_followed |= is_published
        if prediction and not has_answer and self._offered(end) >= 1:
            self._silences.append(prediction.reason)

    def _see_hpa(self, end: float, hpa: Manifest, pods: Sequence[PodTiming]) -> None:
        self.autoscalers.update(managers(hpa, "status", "conditions"))  # a distribution may rename the controller
        reason = hpa_reason(hpa)
        is_overdue = reason is Reason.NOT_YET and end > self._scenario.cluster.hpa_period
        self._count(NO_METRICS, (reason is Reason.NO_METRICS and end > self._probes_explain_until) or is_overdue)
        self._count(UNMADE, (desired_replicas(hpa) or 0) > sum(pod.gone is None for pod in pods))
        self._meddling = self._meddling or self._meddling_with(hpa, self.planned_hpa or hpa)

    def _meddling_with(self, hpa: Manifest, planned: Manifest) -> str | None:
        spec, own = self._scenario.hpa, hpa["spec"]
        if writer := hpa_marks.other_writer(hpa):
            return f"something else changed the floor: {writer}"
        mode = "predictive" if self._acts and not self._is_followed else "reactive"
        as_planned = {
            "replaced the HPA": hpa["metadata"]["uid"] == planned["metadata"]["uid"],
            "changed the mode": hpa_marks.mode_of(hpa) == mode,
            "changed the base floor": hpa_marks.mark(hpa, hpa_marks.BASE) == str(spec.min_replicas),
            "changed maxReplicas": hpa["spec"]["maxReplicas"] == spec.max_replicas,
            "changed the HPA's metrics": own.get("metrics") == planned["spec"].get("metrics"),
            "changed the HPA's behavior": own.get("behavior") == planned["spec"].get("behavior"),
        }
        return next((f"something else {what}" for what, is_so in as_planned.items() if not is_so), None)

    def _see_traffic(self, end: float, snapshot: ClusterSnapshot) -> None:
        """Only pods that were Ready for a whole window, and long enough before it for Prometheus to find them."""
        if self._scenario.workload.routing == "sticky":
            return  # a pod that no connection has picked is the very effect
        since = end - measured_window(self._scenario) - 2 * self._scenario.cluster.scrape_interval - ROW_SECONDS
        ready = snapshot.ready_since
        if snapshot.rate_by_pod and ready and self._offered(end) / len(ready) >= _FAIR_SHARE:
            self._starved.update(
                pod for pod, when in ready.items() if when < since and not snapshot.rate_by_pod.get(pod)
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


class DeploymentHistory:
    """What happened to a Deployment. Times are on the clock of `see`."""

    def __init__(self, first: Manifest) -> None:
        self._last = first
        self._edits: list[str] = []
        self._scalings: list[tuple[str, int, int]] = []
        self._removals: list[float] = []  # one for each replica that a scale-down took

    def see(self, when: float, deployment: Manifest | None) -> None:
        if deployment is None or deployment["metadata"]["uid"] != self._last["metadata"]["uid"]:
            self._edits.append("something else deleted the Deployment")
            return
        old, new, self._last = self._last["spec"], deployment["spec"], deployment
        for key in (key for key in old | new if old.get(key) != new.get(key)):
            if key == "replicas":
                self._scalings.append((next(managers(deployment, "spec", key), UNNAMED), old[key], new[key]))
                self._removals += [when] * (old[key] - new[key])
            elif key == "template":
                self._edits.append("the Deployment was rolled out in mid-run")
            else:
                self._edits.append(f"something else changed the Deployment's {key}")

    def faults(self, autoscalers: Collection[str], left: Sequence[PodTiming], zero: float) -> Iterator[str]:
        """`autoscalers` are the field managers that may scale it. `left` are the pods that went, timed from `zero`."""
        yield from dict.fromkeys(self._edits)
        if foreign := next((one for one in self._scalings if one[0] not in autoscalers), None):
            yield "something else scaled the Deployment from {1} to {2} replicas: {0}".format(*foreign)
        # The API does not say who deleted a pod. An edit, named already, may have.
        if not self._edits and (deleted := list(self._unexplained(left, zero))):
            yield f"something else deleted pods: {first_few(deleted, 3)}"

    def _unexplained(self, left: Sequence[PodTiming], zero: float) -> Iterator[str]:
        """A scale-down explains as many deletions as it took replicas, however long its ReplicaSet needs."""
        removals = [when - zero for when in self._removals]
        for when, name in sorted((pod.left, pod.name) for pod in left if pod.left is not None):
            if removals and removals[0] <= when + _WATCH_LAG:
                removals.pop(0)
            else:
                yield name


class DeploymentWatch:
    """Follows the workload's Deployment, to tell the autoscalers' changes from anyone else's."""

    def __init__(self, target: Target) -> None:
        self._kube, self._ref = target.kube, target.deployment()
        self.history = DeploymentHistory(self._kube.data(self._ref.path))
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _follow(self) -> None:
        deployments, selector = self._ref._replace(name=None), f"metadata.name={self._ref.name}"
        while not self._stopped.is_set():
            try:
                for event, deployment in self._kube.watch(deployments, seconds=30, fieldSelector=selector):
                    if self._stopped.is_set():
                        return
                    if event != "ERROR":
                        self.history.see(time.time(), None if event == "DELETED" else deployment)
            except CapsimError:
                self._stopped.wait(1)  # the sampler reports an API that stays away
