"""A pod's serving container through time: its requests, the samples taken of it, and its shutdown."""

import math

from capsim.sim.kernel import client, lists, metrics_server, prometheus, serial, threads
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
    while first < last and inbox[last - 1].arrived >= pod.terminated:
        last -= 1
        client.fail(rules, tally, inbox[last].arrived)
    while pod.gone == math.inf:
        now = min(pod.next_scrape, pod.next_sample, pod.next_signal, until)
        if rules.serial:
            first = serial.serve(rules, tally, pool, pod, inbox, first, last, now)
        else:
            first = threads.serve(rules, tally, pool, pod, inbox, first, last, now)
        if now >= pod.terminated:
            _drain(rules, tally, pool, pod, now)
        if now >= pod.next_scrape:
            prometheus.scrape(rules, pod, scrapes, _cpu_used(rules, pod, now))
        if now >= pod.next_sample:
            metrics_server.sample(rules, pod, _cpu_used(rules, pod, now))
        if now == until:
            break


@inlined
def _cpu_used(rules: Record, pod: Record, now: float) -> float:
    age = now - pod.started
    booted = age / rules.boot_time if age < rules.boot_time else 1.0
    used: float = pod.request_cpu + rules.idle_cpu * age + rules.startup_cpu * booted
    return used


@compiled
def _drain(rules: Record, tally: Record, pool: Records, pod: Record, now: float) -> None:
    pod.next_signal = pod.killed
    if not lists.backlog(pod):
        pod.gone = min(max(pod.terminated, pod.busy_until), pod.killed)
    elif now >= pod.killed:
        pod.gone = pod.killed
        for requests in (pod.waiting, pod.working, pod.sleeping):
            while requests.length:
                index = lists.pop(pool, requests)
                client.settle(tally, pod.killed - pool[index].arrived)
                client.fail(rules, tally, pool[index].arrived)
                lists.release(pool, index)
    else:
        return
    client.settle(tally, pod.latency)
    pod.next_scrape = pod.next_sample = pod.next_signal = math.inf
