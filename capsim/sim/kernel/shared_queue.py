"""One queue before all pods, as M/M/c assumes: a request waits there, then goes to the pod that has been free longest.

A pod with no free worker gets no request, so it can be run ahead until it has one. The endpoints are kept as a heap on
that time.
"""

import math

from capsim.sim.kernel import client, lists, prometheus, threads
from capsim.sim.kernel.container import slowdown, visit
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import BALANCER, Arrays, Record, Records, Traffic


@inlined
def share(arrays: Arrays, traffic: Traffic, first: int, last: int, until: float) -> None:
    rules, progress, tally, pods, pool = arrays.rules[0], arrays.progress[0], arrays.tally[0], arrays.pods, arrays.pool
    balancer, heap = pods[BALANCER], traffic.endpoints[: progress.endpoints]
    for slot in heap:
        if pods[slot].free_since == math.inf:
            _run_until_free(rules, tally, pool, pods[slot], arrays.scrapes[slot], traffic.inbox, progress.now, until)
    for position in range(len(heap) // 2 - 1, -1, -1):
        _sift_down(heap, pods, position)

    for request in range(first, last + 1):
        now = traffic.arrived[request] if request < last else until
        while balancer.waiting.length and len(heap) and pods[heap[0]].free_since <= now:
            pod, scrapes = pods[heap[0]], arrays.scrapes[heap[0]]
            index = lists.pop(pool, balancer.waiting)
            arrived, work = pool[index].arrived, pool[index].work
            lists.release(pool, index)
            taken = max(arrived, pod.free_since, pod.routed_from)
            if taken > arrived + rules.drops_after:
                client.settle(tally, taken - arrived)
                client.fail(rules, tally, arrived)
                continue
            visit(rules, tally, pool, pod, scrapes, traffic.inbox, 0, 0, taken)
            threads.catch_up(rules, pod, taken)
            threads.accept(rules, tally, pool, pod, arrived, work * slowdown(rules, pod, taken))
            pod.free_since = taken
            if lists.backlog(pod) >= rules.concurrency:
                _run_until_free(rules, tally, pool, pod, scrapes, traffic.inbox, taken, until)
            _sift_down(heap, pods, 0)
        if request == last:
            break
        balancer.arrivals += 1
        has_free_pod = len(heap) > 0 and pods[heap[0]].free_since <= now
        if has_free_pod or balancer.waiting.length < rules.queue_limit * len(heap) + rules.holds:
            lists.append(pool, balancer.waiting, lists.allocate(pool, now, traffic.work[request], now))
        else:
            client.fail(rules, tally, now)
    if balancer.next_scrape <= until:
        prometheus.scrape(rules, balancer, arrays.scrapes[BALANCER], 0.0)


@compiled
def _run_until_free(
    rules: Record, tally: Record, pool: Records, pod: Record, scrapes: Records, inbox: Records, now: float, until: float
) -> None:
    while lists.backlog(pod) >= rules.concurrency:
        now = threads.next_change(rules, pool, pod, now)
        if now > until:
            pod.free_since = math.inf
            return
        visit(rules, tally, pool, pod, scrapes, inbox, 0, 0, now)
    pod.free_since = pod.busy_until


@compiled
def _sift_down(heap: Records, pods: Records, position: int) -> None:
    slot = heap[position]
    while 2 * position + 1 < len(heap):
        child = 2 * position + 1
        if child + 1 < len(heap) and _goes_first(pods[heap[child + 1]], pods[heap[child]]):
            child += 1
        if _goes_first(pods[slot], pods[heap[child]]):
            break
        heap[position] = heap[child]
        position = child
    heap[position] = slot


@inlined
def _goes_first(pod: Record, other: Record) -> bool:
    """Age breaks a tie, which the heap's layout must not: that depends on where the kernel has stopped."""
    first: bool = (pod.free_since < other.free_since) | (
        (pod.free_since == other.free_since) & (pod.number < other.number)
    )
    return first
