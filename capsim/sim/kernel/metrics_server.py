"""From a container's CPU counter to the HPA: cAdvisor samples it, and metrics-server scrapes the latest sample."""

import math

import numpy as np

from capsim.kube.cluster import trusts_cpu_sample
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import FIRST_POD, Arrays, Record

FRESH_CONTAINER_AGE = 10.0
"""From this age one sample of a young container is enough: metrics-server pairs it with zero at its start."""
_ROUNDING = 1e-6

inlined(trusts_cpu_sample)


@compiled
def sample(rules: Record, pod: Record, cpu: float) -> None:
    """The counter is read. The next scrape is known, so what it will make of this sample is worked out now."""
    now = pod.next_sample
    _publish(pod, now)
    scrapes = math.ceil((now - _ROUNDING - rules.metrics_phase) / rules.metrics_resolution)
    scraped = rules.metrics_phase + scrapes * rules.metrics_resolution
    if now == pod.container_started:
        pod.cached_from = now + _gap(rules, pod)
    if now < pod.cached_from:
        # With one sample cAdvisor has no CPU rate, so the kubelet takes the container for ended (isContainerTerminated)
        # and asks the runtime instead, which reads the counter at each scrape.
        is_scrape = scraped < now + _ROUNDING
        pod.next_sample = min(pod.cached_from, scraped + rules.metrics_resolution if is_scrape else scraped)
        if not is_scrape:
            return
    else:
        pod.next_sample = now + _gap(rules, pod)
        if scraped > pod.next_sample:
            return  # replaced before metrics-server comes by

    earlier = pod.stored_sample
    if FRESH_CONTAINER_AGE <= now - pod.container_started < rules.metrics_resolution:
        earlier.time, earlier.cpu = pod.container_started, pod.earlier_cpu
    if not math.isnan(earlier.time):
        pod.next_metric.start, pod.next_metric.end = earlier.time, now
        pod.next_metric.cores = (cpu - earlier.cpu) / (now - earlier.time)
        pod.next_metric_from = scraped
    earlier.time, earlier.cpu = now, cpu


@inlined
def forget(pod: Record) -> None:
    """The container has been killed, and the next one's samples begin afresh."""
    pod.stored_sample.time = pod.metric.end = math.nan
    pod.next_metric_from, pod.next_sample = math.inf, pod.container_started


def cpu_census(arrays: Arrays) -> tuple[int, int, int, int]:
    """The fields of the HPA's `Census`, for the serving container's CPU."""
    rules, now = arrays.rules[0], arrays.progress[0].now
    ready = unready = missing = usage = 0
    for slot in range(FIRST_POD, arrays.progress[0].slots):
        pod = arrays.pods[slot]
        if not pod.created <= now < pod.deleted:
            continue
        _publish(pod, now)
        was_ready = pod.ready <= now
        if now < pod.started:
            unready += 1
        elif math.isnan(pod.metric.end):
            missing += 1
        elif trusts_cpu_sample(
            now,
            -math.inf if pod.is_old and pod.ready_changed > pod.ready else pod.bound,
            was_ready and not pod.is_failing,
            max(pod.ready, pod.ready_changed) if was_ready else pod.bound,
            pod.metric.start,
            rules.cpu_initialization_period,
            rules.initial_readiness_delay,
        ):
            ready += 1
            usage += math.ceil(pod.metric.cores * 1000 - 1e-4)  # rounded up, but not for the noise in the last bits
        else:
            unready += 1
    return ready, unready, missing, usage


@inlined
def _publish(pod: Record, now: float) -> None:
    if pod.next_metric_from <= now:
        served, scraped = pod.metric, pod.next_metric
        served.start, served.end, served.cores = scraped.start, scraped.end, scraped.cores
        pod.next_metric_from = math.inf


@inlined
def _gap(rules: Record, pod: Record) -> float:
    return float(rules.sample_gap_min + (rules.sample_gap_max - rules.sample_gap_min) * _uniform(pod))


@inlined
def _uniform(pod: Record) -> float:
    """The next number of the pod's own stream, which no other pod can disturb. It is Knuth's MMIX generator."""
    pod.jitter = pod.jitter * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(pod.jitter >> np.uint64(11)) / 2.0**53
