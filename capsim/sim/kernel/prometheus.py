"""Prometheus: each pod's counters, scraped on its own phase, and `rate()` over them as in promql/functions.go."""

import math

from capsim.sim.kernel import lists
from capsim.sim.kernel.jit import inlined
from capsim.sim.kernel.records import BALANCER, FIRST_POD, SHARED_QUEUE, Arrays, Record, Records


@inlined
def scrape(rules: Record, pod: Record, scrapes: Records, cpu: float) -> None:
    sample = scrapes[pod.scrapes & (len(scrapes) - 1)]
    sample.arrivals, sample.cpu, sample.completed, sample.latency = pod.arrivals, cpu, pod.completed, pod.latency
    sample.in_flight = pod.scraped_backlog = lists.backlog(pod) + pod.partitioned
    sample.waiting = (
        max(pod.waiting.length - rules.serial, 0) + pod.partitioned
    )  # `serial` lists the one being served too
    pod.scrapes += 1
    pod.next_scrape = pod.first_scrape + pod.scrapes * rules.scrape_interval


def query(arrays: Arrays, window: float) -> tuple[float, float, float, float, int, float, int, int, int, float]:
    """The fields of `Scraped`."""
    rules, now = arrays.rules[0], arrays.progress[0].now
    arrivals = cpu = completed = latency = backlog = taken = busiest = 0.0
    fronts = series = gauges = ready = leaving = failing = 0
    for slot in arrays.by_age:
        pod = arrays.pods[slot]
        if pod.is_failing:
            failing += now < pod.deleted
        else:
            ready += pod.ready <= now < pod.deleted
            leaving += max(pod.ready, pod.deleted) <= now < pod.gone
        if pod.scrapes and now < pod.gone:
            gauges += 1
            backlog += pod.scraped_backlog
        oldest, newest, span, before, after = _select(rules, pod, arrays.scrapes.shape[1], now, window)
        first, last = arrays.scrapes[slot, oldest], arrays.scrapes[slot, newest]
        if span <= 0:
            continue
        arrived = _increase(first.arrivals, last.arrivals, span, before, after)
        if pod.ready <= now < pod.deleted and not pod.is_failing:
            taken, busiest = taken + arrived, max(busiest, arrived)
        # Behind a shared queue pods see only what they can take, so arrivals are counted at the queue.
        if slot == BALANCER or rules.routing != SHARED_QUEUE:
            fronts += 1
            arrivals += arrived
        if slot != BALANCER:
            series += 1
            cpu += _increase(first.cpu, last.cpu, span, before, after)
            completed += _increase(first.completed, last.completed, span, before, after)
            latency += _increase(first.latency, last.latency, span, before, after)
    rate = arrivals / window if fronts else math.nan
    gauge = backlog if gauges else math.nan
    imbalance = busiest * ready / taken if taken else math.nan
    return rate, cpu / window, completed / window, latency / window, series, gauge, ready, leaving, failing, imbalance


def rate_census(arrays: Arrays, window: float) -> tuple[int, int, int, int]:
    """The fields of a `Census`, for each pod's arrival rate. Readiness matters only to a CPU metric."""
    rules, now = arrays.rules[0], arrays.progress[0].now
    ready = unready = missing = usage = 0
    for slot in range(FIRST_POD, arrays.progress[0].slots):
        pod = arrays.pods[slot]
        if not pod.created <= now < pod.deleted:
            continue
        oldest, newest, span, before, after = _select(rules, pod, arrays.scrapes.shape[1], now, window)
        first, last = arrays.scrapes[slot, oldest], arrays.scrapes[slot, newest]
        if now < pod.started:
            unready += 1
        elif span <= 0:
            missing += 1
        else:
            ready += 1
            usage += int(_increase(first.arrivals, last.arrivals, span, before, after) / window * 1000 + 0.5)
    return ready, unready, missing, usage


def ingress_rate(arrays: Arrays, window: float) -> float:
    """The rate of arrivals at a proxy in front of the pods. NaN is no result."""
    proxy, ring = arrays.progress[0], arrays.ingress
    oldest, newest, span, before, after = _select(arrays.rules[0], proxy, len(ring), proxy.now, window)
    return _increase(ring[oldest], ring[newest], span, before, after) / window if span > 0 else math.nan


def gauge_census(arrays: Arrays, window: float, only_waiting: bool) -> tuple[int, int, int, int]:
    """The fields of a `Census`, for each pod's requests in flight."""
    rules, now = arrays.rules[0], arrays.progress[0].now
    ready = unready = missing = usage = 0
    for slot in range(FIRST_POD, arrays.progress[0].slots):
        pod = arrays.pods[slot]
        if not pod.created <= now < pod.deleted:
            continue
        if now < pod.started:
            unready += 1
        elif not pod.scrapes:
            missing += 1
        else:
            ready += 1
            usage += round(1000 * _mean(rules, pod, arrays.scrapes[slot], now, window, only_waiting))
    return ready, unready, missing, usage


def gauge_total(arrays: Arrays, window: float, only_waiting: bool) -> float:
    """The same over all that is scraped, with terminating pods and a shared queue. NaN is no result."""
    rules, now = arrays.rules[0], arrays.progress[0].now
    total, series = 0.0, 0
    for slot in arrays.by_age:
        pod = arrays.pods[slot]
        if pod.scrapes and now < pod.gone:
            series += 1
            total += _mean(rules, pod, arrays.scrapes[slot], now, window, only_waiting)
    return total if series else math.nan


@inlined
def _mean(rules: Record, pod: Record, ring: Records, now: float, window: float, only_waiting: bool) -> float:
    """`avg_over_time` of a gauge, or its latest sample if the window holds none."""
    first = math.floor((now - window - pod.first_scrape) / rules.scrape_interval) + 1
    first, total = min(max(first, 0), pod.scrapes - 1), 0.0
    for index in range(first, pod.scrapes):
        sample = ring[index & (len(ring) - 1)]
        total += sample.waiting if only_waiting else sample.in_flight
    mean: float = total / (pod.scrapes - first)
    return mean


@inlined
def _select(rules: Record, pod: Record, ring: int, now: float, window: float) -> tuple[int, int, float, float, float]:
    """Where the ring has the first and last samples in (now − window, now], the time between them, and how far to
    extrapolate before and after them. The time between is 0 if there are fewer than two."""
    interval, last = rules.scrape_interval, pod.scrapes - 1
    first = max(0, math.floor((now - window - pod.first_scrape) / interval) + 1) if pod.scrapes else 0
    before = pod.first_scrape + first * interval - (now - window)
    after = now - (pod.first_scrape + last * interval)
    return (
        first & (ring - 1),
        last & (ring - 1),
        max(0, last - first) * interval,
        before if before < 1.1 * interval else interval / 2,  # a longer gap means that the series began in the window
        after if after < 1.1 * interval else interval / 2,
    )


@inlined
def _increase(first: float, last: float, span: float, before: float, after: float) -> float:
    slope = (last - first) / span
    return slope * (span + after) + min(slope * before, first)  # a counter is never extrapolated back past zero
