"""Which pod gets each request."""

import math

import numpy as np

from capsim.sim.kernel import health, lists
from capsim.sim.kernel.container import visit
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import BALANCER, FIRST_POD, RANDOM, ROUND_ROBIN, Arrays, Record, Records, Traffic

_DRAW_BITS = np.uint64(32)


@compiled
def refresh_endpoints(rules: Record, progress: Record, pods: Records, by_age: Records, endpoints: Records) -> None:
    now, expire = progress.now, math.inf
    progress.endpoints = progress.opening_endpoints = 0
    for slot in by_age[FIRST_POD:]:
        pod = pods[slot]
        pod.endpoint = -1
        if now < pod.routed_from:
            expire = min(expire, pod.routed_from)
        elif now < pod.routed_until:
            is_unrouted = pod.unrouted_from <= now < pod.unrouted_until
            turns = pod.unrouted_until if is_unrouted else pod.unrouted_from if now < pod.unrouted_from else math.inf
            expire = min(expire, pod.routed_until, turns, health.earliest_change(rules, pod))
            if not is_unrouted:
                pod.endpoint = progress.endpoints
                endpoints[progress.endpoints] = slot
                progress.opening_endpoints += (
                    progress.opening_endpoints == pod.endpoint and pod.serving_since == -math.inf
                )
                progress.endpoints += 1
    progress.endpoints_expire = expire


@inlined
def choose(
    rules: Record,
    progress: Record,
    pods: Records,
    endpoints: Records,
    connections: Records,
    draw: np.uint32,
    now: float,
) -> int:
    """For the routings that are blind to load. Only a sticky one may have no endpoints, and then get BALANCER."""
    if rules.routing == RANDOM:
        return _pick(endpoints, draw)
    if rules.routing == ROUND_ROBIN:
        slot: int = endpoints[take_turn(progress, len(endpoints))]
        return slot
    turn = take_turn(progress, rules.connections)
    connection = connections[turn]
    pod = pods[connection.slot]
    # kube-proxy leaves an open connection with a pod that turns unready.
    if not (pod.serving_since <= connection.opened and now < min(pod.routed_until, connection.expires)):
        if not len(endpoints):
            return BALANCER
        share = (turn + 1) / rules.connections if connection.slot == BALANCER else 1.0  # the first are of all ages
        is_from_before = connection.slot == BALANCER and progress.opening_endpoints > 0
        if is_from_before and now < pods[endpoints[0]].routed_from + share * rules.connection_age:
            endpoints = endpoints[: progress.opening_endpoints]  # it has been open, and idle, since before the run
        connection.slot, connection.opened = _pick(endpoints, draw), now
        connection.expires = now + share * rules.connection_age
    return int(connection.slot)


@inlined
def two_at_random(endpoints: Records, draw: np.uint32) -> tuple[int, int]:
    unused_bits = np.uint32(np.uint64(draw) * np.uint64(len(endpoints)))
    return _pick(endpoints, draw), _pick(endpoints, unused_bits)


@inlined
def less_busy(pods: Records, one: int, other: int) -> int:
    return other if lists.backlog(pods[other]) < lists.backlog(pods[one]) else one


@inlined
def sort_into_inboxes(arrays: Arrays, traffic: Traffic, first: int, last: int) -> None:
    """Route every request first, so that each pod can then run in one go."""
    rules, progress = arrays.rules[0], arrays.progress[0]
    arrived, work, draws = traffic.arrived[first:last], traffic.work[first:last], traffic.draws[first:last]
    endpoints, routes, ends = traffic.endpoints[: progress.endpoints], traffic.routes, traffic.inbox_ends
    for request in range(len(draws)):
        slot = choose(rules, progress, arrays.pods, endpoints, traffic.connections, draws[request], arrived[request])
        routes[request] = slot
        ends[slot] += 1

    start = 0
    for slot in range(progress.slots):
        start, ends[slot] = start + ends[slot], start
    for request in range(len(draws)):
        slot = routes[request]
        entry = traffic.inbox[ends[slot]]
        ends[slot] += 1
        entry.arrived, entry.work = arrived[request], work[request]


@inlined
def send_to_least_busy(arrays: Arrays, traffic: Traffic, first: int, last: int) -> None:
    """Envoy's least-request: of two pods drawn at random, the one that holds fewer requests."""
    rules, tally, pods, pool, inbox = arrays.rules[0], arrays.tally[0], arrays.pods, arrays.pool, traffic.inbox
    endpoints = traffic.endpoints[: arrays.progress[0].endpoints]
    for request in range(first, last):
        now = traffic.arrived[request]
        one, other = two_at_random(endpoints, traffic.draws[request])
        for slot in (one, other):
            visit(rules, tally, pool, pods[slot], arrays.scrapes[slot], inbox, 0, 0, now)
        slot = less_busy(pods, one, other)
        inbox[0].arrived, inbox[0].work = now, traffic.work[request]
        visit(rules, tally, pool, pods[slot], arrays.scrapes[slot], inbox, 0, 1, now)


@inlined
def _pick(endpoints: Records, draw: np.uint32) -> int:
    slot: int = endpoints[(np.uint64(draw) * np.uint64(len(endpoints))) >> _DRAW_BITS]
    return slot


@inlined
def take_turn(progress: Record, count: int) -> int:
    turn: int = progress.turn if progress.turn < count else 0
    progress.turn = turn + 1
    return turn
