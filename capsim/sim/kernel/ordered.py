"""The kernel's main loop when requests affect each other's arrival: one event at a time, over all pods and services.

Retries, calls, partitions and an activator need it. The pods are those of `advance`, and here too a stop is no event.
"""

import math

import numpy as np

from capsim.sim.kernel import calls, container, delivery, lists, prometheus, routing, threads, timers
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import ANSWERED, BALANCER, FIRST_POD, NONE, SLACK, Mesh, Traffic

ARRIVED, NEEDS_REQUESTS, NEEDS_ROOM = range(3)
SPARE_ROOM = 2048
"""More calls and attempts than one event can begin, since the kernel cannot allocate."""


def advance(mesh: Mesh, traffic: Traffic, until: float) -> int:
    """Simulate up to `until`, or say what it needs to go on."""
    order = mesh.order[0]
    while True:
        stop = min(until, _look_around(mesh, order.now))
        need = _play(mesh, traffic, stop)
        if need:
            return need
        order.now = stop
        if stop == until:
            break
    _look_around(mesh, until)
    for service in range(len(mesh.rules)):
        for slot in range(FIRST_POD, mesh.progress[service].slots):
            pod = mesh.pods[service, slot]
            if pod.number and pod.gone == math.inf:
                threads.count_cpu(pod, until)
    return ARRIVED


@inlined
def _play(mesh: Mesh, traffic: Traffic, until: float) -> int:
    """A stretch of time over which the endpoints stay the same."""
    order, front, room = mesh.order[0], mesh.progress[0], len(mesh.pool) - SPARE_ROOM
    wake, deadline = mesh.wakes[1], mesh.deadlines[1]
    while max(order.calls, order.attempts) < room:
        request = front.next_request
        if request == len(traffic.arrived):
            return NEEDS_REQUESTS
        arrives = traffic.arrived[request]
        if wake.time <= min(arrives, deadline.time, until) + SLACK:
            _tend(mesh, traffic, wake.service, wake.owner, wake.time)
            continue
        if deadline.time <= min(arrives, until):
            index, now = deadline.owner, deadline.time
            call = mesh.calls[index]
            if call.fate != ANSWERED:
                if call.attempt != NONE:
                    delivery.abandon(mesh, call.attempt, now)
                calls.conclude(mesh, index, call.fate, now)
                continue
        elif arrives < until:
            order.requests += np.uint64(1)
            seed = (order.requests << np.uint64(32)) | np.uint64(traffic.draws[request])
            index, now = calls.begin(mesh, 0, arrives, NONE, seed), arrives
            mesh.calls[index].work, mesh.calls[index].draw = traffic.work[request], traffic.draws[request]
            front.next_request += 1
        else:
            return ARRIVED
        calls.send(mesh, index, now)
    return NEEDS_ROOM


@inlined
def _tend(mesh: Mesh, traffic: Traffic, service: int, slot: int, now: float) -> None:
    """Takes a pod to `now`, and passes on what came of it."""
    rules, pool, pod, balancer = mesh.rules[service], mesh.pool, mesh.pods[service, slot], mesh.pods[service, BALANCER]
    container.visit(rules, mesh.tally[service], pool, pod, mesh.scrapes[service, slot], traffic.inbox, 0, 0, now)
    while pod.left.length:
        index = lists.pop(pool, pod.left)
        attempt, fate = mesh.attempts[index], pool[index].fate
        if attempt.child != NONE:
            mesh.calls[attempt.child].caller = NONE
        delivery.forget(mesh, index)
        if attempt.call != NONE:
            calls.conclude(mesh, attempt.call, fate, now)
    while pod.unsent != NONE:
        index = pod.unsent
        pod.unsent, mesh.attempts[index].calling_since = pool[index].next, now
        calls.go_on(mesh, index, False, now, now)
    if pod.free_since == math.inf and lists.backlog(pod) < rules.concurrency:
        pod.free_since = now
    while (balancer.waiting.length or balancer.partitioned) and delivery.take_one(mesh, service, slot, now):
        pass
    delivery.rouse(mesh, rules, pod, now)


@compiled
def _look_around(mesh: Mesh, now: float) -> float:
    """Scrapes the proxies and follows the endpoints. Returns when that is next due."""
    due = math.inf
    for service in range(len(mesh.rules)):
        rules, progress, balancer = mesh.rules[service], mesh.progress[service], mesh.pods[service, BALANCER]
        progress.now = now
        if progress.first_scrape + progress.scrapes * rules.scrape_interval <= now:
            mesh.ingress[service, progress.scrapes & (mesh.ingress.shape[1] - 1)] = progress.arrivals
            progress.scrapes += 1
        if balancer.next_scrape <= now:
            prometheus.scrape(rules, balancer, mesh.scrapes[service, BALANCER], 0.0)
        if progress.endpoints_expire <= now:
            by_age = mesh.by_age[service, : progress.slots]
            routing.refresh_endpoints(rules, progress, mesh.pods[service], by_age, mesh.endpoints[service])
            _seat_pods(mesh, service, now)
            delivery.hand_out(mesh, service, now)
        next_scrape = progress.first_scrape + progress.scrapes * rules.scrape_interval
        due = min(due, next_scrape, balancer.next_scrape, progress.endpoints_expire)
    return due


@inlined
def _seat_pods(mesh: Mesh, service: int, now: float) -> None:
    """Their timers go in order of age, which then breaks ties. A pod's slot must not: see `Arrays.by_age`."""
    for rank in range(FIRST_POD, mesh.progress[service].slots):
        slot, leaf = mesh.by_age[service, rank], service * mesh.pods.shape[1] + rank
        pod, timer = mesh.pods[service, slot], mesh.wakes[len(mesh.wakes) // 2 + leaf]
        pod.leaf, timer.service, timer.owner, timer.time = leaf, service, slot, math.nan
        if pod.number:
            delivery.rouse(mesh, mesh.rules[service], pod, now)
        else:
            timers.set_wake(mesh.wakes, leaf, math.inf)
