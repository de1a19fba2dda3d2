"""Gives each SLO miss of a run one cause. docs/method/comparison.md lists them."""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capsim.analysis.elasticity import Steps, supply_of
from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.proposal import Reason
from capsim.autoscalers.knative.spec import KnativeSpec
from capsim.control.queries import readable_window
from capsim.records.cost import PodTiming
from capsim.records.rows import ROW_SECONDS, Row, row_ends
from capsim.records.summary import CAUSES, Cause
from capsim.scenario.curve import Floats
from capsim.scenario.model import Scenario
from capsim.scenario.service import ServiceSpec

_Flags = NDArray[np.bool_]
_Codes = NDArray[np.int16]
"""Places in `CAUSES`, followed by those of the scenario's `services`."""
_NO_CAUSE = -1
_NOTICEABLE = 1.1
"""Retries, cold pods and slow calls count once they add a tenth to the work."""
_BUSIEST = 0.8
"""How busy enough pods are at most, where demand is unknown."""
_LIMITED = Reason.LIMITED_BY_POLICY.value
_ROWS_AT_ONCE = 20_000


class _Seen(NamedTuple):
    """Of each row. All are zero in one that is not logged, and where they are unknown."""

    miss_ratio: Floats
    attempts_a_request: Floats
    error_ratio: Floats
    imbalance: Floats
    failing: Floats
    failed_lately: Floats
    """Whether any pod was failing within the metric's delay."""
    in_calls: Floats
    dependency: Floats
    is_limited: Floats
    asked: Floats
    """By a policy that leads."""


class Blame(NamedTuple):
    causes: dict[Cause, int]
    services: dict[str, int]
    """The misses of `dependency`, by the service at fault."""


class MissLog:
    """The rows that have misses, or in which `behavior` held the autoscaler back, in 52 bytes each."""

    def __init__(self, scenario: Scenario, *, is_led: bool = False) -> None:
        """`is_led` if the autoscaler follows a policy's count, and its own rule is only the fallback."""
        self._scenario, self._is_led, self._rows = scenario, is_led, 0
        self._codes = {name: code for code, name in enumerate(scenario.services, len(CAUSES))}
        self._places, self._misses, self._seen = array("i"), array("q"), array("f")
        self._metric_delay, self._failed_at = metric_delay(scenario, is_led), -math.inf

    def add(self, row: Row) -> None:
        if row.failing_replicas:
            self._failed_at = row.elapsed_s
        if (is_limited := row.reason.startswith(_LIMITED)) or row.slo_misses:
            self._places.append(self._rows)
            self._misses.append(row.slo_misses)
            requests = row.requests or 1
            shares = row.slo_misses / requests, (row.attempts or 0) / requests, row.errors / requests
            calls = (row.dependency_ms or 0) / 1000, self._codes.get(row.dependency, 0)
            probes = row.failing_replicas or 0, row.elapsed_s - self._failed_at <= self._metric_delay
            asked = 0 if row.predicted_replicas is None else max(1, row.predicted_replicas)
            self._seen.fromlist([*shares, row.imbalance or 0, *probes, *calls, is_limited, asked * self._is_led])
        self._rows += 1

    def blame(
        self, duration: float, rates: Floats, demand: Floats | None, pods: Sequence[PodTiming], has_policy: bool
    ) -> Blame:
        """`rates` and `demand` are of each row, and demand is that of pods that share the load evenly."""
        counts: Counter[int] = Counter()
        if any(self._misses):
            places, misses = np.asarray(self._places), np.asarray(self._misses)
            seen = np.asarray(self._seen).reshape(len(places), -1)
            rule = _Rule(self._scenario, duration, rates, demand, pods, has_policy, self._is_led)
            codes, weights = np.empty(len(rates), np.int16), np.empty(len(rates), np.float32)
            for first in range(0, len(rates), _ROWS_AT_ONCE):
                rows = slice(first, min(first + _ROWS_AT_ONCE, len(rates)))
                own = slice(*np.searchsorted(places, (rows.start, rows.stop)))
                dense = np.zeros((rows.stop - first, len(_Seen._fields)))
                dense[places[own] - first] = seen[own]
                codes[rows], weights[rows] = rule.causes(rows, _Seen(*dense.T))
            slo = self._scenario.slo
            counts = _with_backlogs(codes, weights, places, misses, seen[:, 0] > slo.allowed_misses, slo.latency)
        services = {name: counts[code] for name, code in self._codes.items()}
        causes = {cause: counts[code] for code, cause in enumerate(CAUSES)}
        causes["dependency"] = sum(services.values())
        causes["work" if demand is None else "queueing"] = counts[_NO_CAUSE]
        return Blame(causes, services)


def ceiling_of(service: ServiceSpec) -> int:
    """The most pods that can have work."""
    return min(service.autoscaler.max_replicas, (service.queue and service.queue.partitions) or 2**31)


def metric_delay(scenario: Scenario, is_led: bool = False) -> float:
    """How long the autoscaler's fastest metric takes to show a step in the load, on average."""
    service, cluster = scenario.service, scenario.cluster
    if is_led:  # the shortest rate that a policy can read, and then the scrape of its count
        interval = cluster.scrape_interval
        return readable_window(0, interval) + (interval + scenario.scaler.scrape_interval) / 2
    if isinstance(spec := service.autoscaler, KnativeSpec):
        return spec.window * spec.panic_window_percentage / 100
    delays = [window + cluster.scrape_interval / 2 for window in service.new_autoscaler().windows]
    if spec.cpu_target or (scenario.is_on_hpa and not delays and not service.queue):
        between_samples = (cluster.kubelet_sample_min + cluster.kubelet_sample_max) / 2
        delays.append(1.5 * max(between_samples, cluster.metrics_resolution) + cluster.metrics_resolution / 2)
    return min(delays, default=0 if service.queue else cluster.scrape_interval / 2)


def _standing_wait(scenario: Scenario) -> float:
    """How long messages wait before the autoscaler wants more pods, if it scales on their backlog alone."""
    target = scenario.service.scale_target
    if not (scenario.queue and (scenario.keda or scenario.is_on_hpa)):
        return 0
    hpa = scenario.measured_metrics
    backlogs = [(one.target.average_value or 0) * (hpa.signal(one) is Signal.BACKLOG) for one in hpa.spec.metrics]
    return min(backlogs, default=0) / target.workload.capacity


class _Rule:
    """What held in each row, whether or not it has misses: with a long SLO they come after their cause."""

    def __init__(
        self,
        scenario: Scenario,
        duration: float,
        rates: Floats,
        demand: Floats | None,
        pods: Sequence[PodTiming],
        has_policy: bool,
        is_led: bool,
    ) -> None:
        self._service = service = scenario.service
        self._ends, self._rates, self._has_policy = row_ends(duration), rates, has_policy
        self._pods_a_request = service.alone.cpu_per_request / service.alone.serving_cores
        self._demand = np.ceil(rates * self._pods_a_request / _BUSIEST) if demand is None else demand * (rates > 0)
        self._shown = self._demand.copy()
        """The least demand within the metric's delay, which is what the autoscaler is sure to have seen."""
        for back in range(1, round((delay := metric_delay(scenario, is_led)) / ROW_SECONDS) + 1):
            np.minimum(self._shown[back:], self._demand[:-back], out=self._shown[back:])

        autoscaler = service.new_autoscaler()
        self._time_to_wake = 0 if autoscaler.activator_slots is not None else delay + autoscaler.floor_period
        self._lets_messages_wait = not is_led and _standing_wait(scenario) > scenario.slo.latency / 2
        # The HPA goes on counting an old pod that is merely unready.
        self._probes_hide_load = service.cluster.opens_with_new_pods or service.probes[1] is not None
        self._some_rates = np.linspace(0, rates.max(), 17)
        self._targeted = np.array([autoscaler.replicas_at(rate) for rate in self._some_rates.tolist()])
        self._targeted *= not is_led

        self._ready = supply_of(pods)
        self._ordered = self._placed = Steps.counting([(pod.created, pod.left) for pod in pods])
        if scenario.has_nodes:
            self._placed = Steps.counting([(pod.bound, pod.left) for pod in pods if pod.bound is not None])
        self._creations = np.r_[np.sort([pod.created for pod in pods]), math.inf]
        self._newcomers = np.r_[-math.inf, np.sort([pod.ready for pod in pods if pod.served and pod.created >= 0])]

    def causes(self, rows: slice, seen: _Seen) -> tuple[_Codes, Floats]:
        """The first that holds in each row, and its weight in a backlog: the work that the Ready pods left undone."""
        ends, demand, ceiling = self._ends[rows], self._demand[rows], ceiling_of(self._service)
        starts, busy = np.arange(rows.start, rows.stop) * ROW_SECONDS, self._rates[rows] * self._pods_a_request
        next_pod = self._creations[np.searchsorted(self._creations, starts)]
        # A start from zero may be over within half a row.
        times = np.where((self._ordered.at(starts) == 0) & (next_pod < ends), next_pod, (starts + ends) / 2)
        ready, ordered = np.minimum(self._ready.at(times), ceiling), self._ordered.at(times)

        is_asleep = (ordered == 0) & (next_pod > times + self._time_to_wake) & (seen.miss_ratio == 0)
        short = (ready < demand) & ~is_asleep
        is_starting = short & (ready < np.minimum(ordered, ceiling))
        settled = np.where(seen.asked > 0, np.maximum(seen.asked, ordered), self._settled(self._rates[rows], ordered))
        needed = np.minimum(demand, np.minimum(ceiling, settled))
        unseen = (ordered < np.minimum(demand, ceiling)) & (self._shown[rows] <= ordered)
        on_target = short & (settled < demand) & ((ready >= settled) | (settled <= busy))
        slow_calls, very_slow_calls = self._slow_calls(seen)
        uneven, very_uneven = self._uneven(seen, ready, demand)
        strained = seen.attempts_a_request > _NOTICEABLE
        found: list[tuple[_Flags, Cause]] = [
            (short & (ceiling <= busy), "ceiling"),
            ((seen.miss_ratio > 0) & self._lets_messages_wait, "target"),
            (short & unseen & (self._has_policy | ~on_target), "metric"),
            # These three leave pods idle, which hides the load from the autoscaler.
            (very_slow_calls & ~is_starting, "dependency"),
            (short & very_uneven & ~is_starting, "imbalance"),
            (short & (seen.failed_lately > 0) & ~is_starting & self._probes_hide_load, "probes"),
            (short & (ready >= ceiling), "ceiling"),
            (on_target, "target"),
            # While pods start, an HPA on their CPU waits for them before it takes its next step.
            (short & (ordered < needed) & (~is_starting | (seen.is_limited > 0)), "autoscaler"),
            (short & (self._placed.at(times) < np.minimum(needed, ordered)), "no_node"),
            (short, "startup"),
            (self._too_cold(times, ready, demand), "warmup"),
            ((seen.failing > 0) & (ready - seen.failing < demand), "probes"),
            (strained & ((demand * seen.attempts_a_request > ready) | self._service.serves_abandoned), "retries"),
            (slow_calls, "dependency"),
            (uneven, "imbalance"),
            (seen.failing > 0, "probes"),
        ]
        codes = [seen.dependency if cause == "dependency" else CAUSES.index(cause) for _, cause in found]
        chosen = np.select([holds for holds, _ in found], codes, _NO_CAUSE)
        return chosen.astype(np.int16), np.maximum(busy - ready, busy / 10) + 1e-9

    def _settled(self, rates: Floats, ordered: Floats) -> Floats:
        """Where the autoscaler's target leaves the pods. Infinite if it does not say."""
        if not self._targeted[-1]:
            return np.full(len(rates), math.inf)
        targeted = np.interp(rates, self._some_rates, self._targeted).round(6)
        is_content = ordered * (1 + self._service.cluster.hpa_tolerance) >= targeted
        return np.asarray(np.where(is_content & (ordered > 0), ordered, np.maximum(1, np.ceil(targeted))))

    def _slow_calls(self, seen: _Seen) -> tuple[_Flags, _Flags]:
        """Enough to explain a row out of SLO, and so slow that more pods would only wait too."""
        unqueued, slo = self._service.alone.unqueued_time, self._service.slo
        is_named, room = seen.dependency > 0, max(slo.latency - unqueued, slo.latency / 10)
        is_felt = (seen.in_calls > unqueued * (_NOTICEABLE - 1)) | (seen.error_ratio > seen.miss_ratio / 2)
        is_out = seen.miss_ratio > slo.allowed_misses
        return is_named & is_out & is_felt, is_named & (seen.in_calls > min(room / 4, unqueued / 2))

    def _uneven(self, seen: _Seen, ready: Floats, demand: Floats) -> tuple[_Flags, _Flags]:
        """Enough to overload the busiest pod, and more than chance would: then idle pods hide the load."""
        service, never = self._service, np.zeros(len(ready), bool)
        overloads = (seen.imbalance > _NOTICEABLE) & (demand * seen.imbalance > ready)
        if service.queue or service.workload.routing != "sticky":
            return overloads if service.queue and service.queue.partitions else never, never
        by_chance = 1 + 2 * np.sqrt(np.maximum(ready - 1, 0) / service.workload.connections)
        return overloads, overloads & (seen.imbalance > by_chance)

    def _too_cold(self, times: Floats, ready: Floats, demand: Floats) -> _Flags:
        """Whether the youngest pod is too slow for its share of the load, or for the SLO."""
        workload = self._service.alone
        if (warmup := workload.warmup) is None:
            return np.zeros(len(times), bool)
        ages = times - self._newcomers[np.searchsorted(self._newcomers, times, "right") - 1]
        slowdown = 1 + (warmup.factor - 1) * np.exp(-ages / warmup.time)
        is_late = workload.unqueued_time + workload.service_time * (slowdown - 1) > self._service.slo.latency / 2
        return np.asarray((slowdown > _NOTICEABLE) & ((demand * slowdown > ready) | is_late))


def _with_backlogs(
    codes: _Codes,
    weights: NDArray[np.float32],
    places: NDArray[np.int32],
    misses: NDArray[np.int64],
    is_out: _Flags,
    latency: float,
) -> Counter[int]:
    """The misses by code. `places` are the rows that have any, and `is_out` tells which of those are out of SLO.

    One that is, with no cause of its own, is shared among the causes of the trouble that it continues.
    """
    is_troubled = codes != _NO_CAUSE
    is_troubled[places[is_out]] = True
    troubled = np.flatnonzero(is_troubled)
    # A request is late only once the SLO's latency has passed, so that much calm does not end the trouble.
    beginnings = troubled[np.diff(troubled, prepend=-math.inf) > 1 + round(latency / ROW_SECONDS)]
    is_left = is_out & (codes[places] == _NO_CAUSE)
    left, left_misses = places[is_left], misses[is_left]
    began = beginnings[np.searchsorted(beginnings, left, "right") - 1]

    def weight_of(code: int) -> Floats:
        so_far = np.cumsum(np.where(codes == code, weights, 0), dtype=np.float64)
        return np.asarray(so_far[left] - np.where(began > 0, so_far[began - 1], 0))

    present = [code for code in np.unique(codes).tolist() if code != _NO_CAUSE]
    whole = sum(map(weight_of, present), np.zeros(len(left)))
    shares = {code: float(left_misses[whole > 0] @ (weight_of(code)[whole > 0] / whole[whole > 0])) for code in present}
    counts = Counter({code: int(misses[codes[places] == code].sum()) for code in present})
    running = 0.0
    for code, share in shares.items():  # rounding the running sum keeps the total whole
        counts[code] += round(running + share) - round(running)
        running += share
    counts[_NO_CAUSE] = int(misses.sum()) - counts.total()
    return counts
