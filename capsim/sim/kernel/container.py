"""A pod's serving container through time: its requests, its probes, the samples taken of it, and its shutdown."""

import math

from capsim.sim.kernel import client, health, lists, metrics_server, prometheus, serial, threads
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import Record, Records


@compiled
def visit(
    rules: Record,
    tally: Record,
    pool: Records,
    pod: Record,
    scrapes: Records,
    inbox: Records,
    first: int,
    last: int,
    until: float,
) -> None:
    """Take one pod to `until`, with the arrivals `inbox[first:last]`. Pods share nothing, so each can go on its own."""
    while first < last and not is_listening(pod, inbox[last - 1].arrived):
        last -= 1
        client.fail(rules, tally, inbox[last].arrived)
    for request in range(first, last if rules.warmup_excess else first):
        inbox[request].work *= slowdown(rules, pod, inbox[request].arrived)
    while pod.gone == math.inf:
        now = min(next_timer(pod), until)
        if rules.serial:
            first = serial.serve(rules, tally, pool, pod, inbox, first, last, now)
        else:
            first = threads.serve(rules, tally, pool, pod, inbox, first, last, now)
        if now >= pod.terminated:
            _drain(rules, tally, pool, pod, now)
        if now >= pod.next_check and health.check(rules, pool, pod, now):
            _restart(rules, tally, pool, pod, now)
        if now >= pod.next_scrape:
            prometheus.scrape(rules, pod, scrapes, _cpu_used(rules, pod, now))
        if now >= pod.next_sample:
            metrics_server.sample(rules, pod, _cpu_used(rules, pod, now))
        if now == until:
            break


@inlined
def is_listening(pod: Record, now: float) -> bool:
    listens: bool = pod.serving_since <= now < pod.terminated
    return listens


@inlined
def next_timer(pod: Record) -> float:
    time: float = min(pod.next_scrape, pod.next_sample, pod.next_signal, pod.next_check)
    return time


@inlined
def slowdown(rules: Record, pod: Record, now: float) -> float:
    """How many times a warm pod's work a request costs that arrives at `now`."""
    if not rules.warmup_excess:
        return 1.0
    factor: float = 1 + rules.warmup_excess * math.exp((pod.serving_since - now) / rules.warmup_time)
    return factor


@inlined
def _cpu_used(rules: Record, pod: Record, now: float) -> float:
    age = max(0.0, now - pod.container_started)
    booted = age / rules.boot_time if age < rules.boot_time else 1.0 * (now >= pod.container_started)
    used: float = pod.request_cpu + rules.idle_cpu * age + rules.startup_cpu * booted + pod.earlier_background_cpu
    return used


@compiled
def _restart(rules: Record, tally: Record, pool: Records, pod: Record, now: float) -> None:
    """Its counters run on, since `rate()` sees through a reset."""
    if rules.serial:
        serial.interrupt(rules, pod, now)
    else:
        threads.interrupt(rules, pod, now)
    client.lose_all(rules, tally, pool, pod, now)
    tally.restarts += now >= 0
    pod.earlier_cpu = _cpu_used(rules, pod, now)
    pod.earlier_background_cpu = pod.earlier_cpu - pod.request_cpu
    health.back_off(rules, pod, now)
    metrics_server.forget(pod)


@compiled
def _drain(rules: Record, tally: Record, pool: Records, pod: Record, now: float) -> None:
    pod.next_signal = pod.killed
    if not lists.backlog(pod):
        pod.gone = min(max(pod.terminated, pod.busy_until), pod.killed)
    elif now >= pod.killed:
        pod.gone = pod.killed
        client.lose_all(rules, tally, pool, pod, pod.killed)
    else:
        return
    client.settle(tally, pod.latency)
    pod.next_scrape = pod.next_sample = pod.next_signal = math.inf
