"""How an attempt gets to a pod, for `ordered`: straight, or through a shared queue, a partition or an activator."""

import math

import numpy as np

from capsim.sim.kernel import chance, client, container, lists, routing, threads, timers
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import (
    BALANCER,
    CONNECT,
    ERROR,
    LEAST_REQUEST,
    NONE,
    SHARED_QUEUE,
    STICKY,
    TIMEOUT,
    Mesh,
    Record,
)

_FIRST_FREE_UP_TO = 3
"""With more slots than this, the activator takes its pods in turn."""


@inlined
def deliver(mesh: Mesh, index: int, now: float) -> int:
    """The next attempt of a call. Returns how that fails unless a pod says otherwise: TIMEOUT, if it is under way."""
    call = mesh.calls[index]
    service = call.service
    rules, progress, pods = mesh.rules[service], mesh.progress[service], mesh.pods[service]
    progress.arrivals += 1
    if rules.routing == SHARED_QUEUE or progress.is_activator_in_path:
        return _hold(mesh, index, now)
    endpoints = mesh.endpoints[service, : progress.endpoints]
    if not progress.endpoints and rules.routing != STICKY:
        return CONNECT
    if rules.routing == LEAST_REQUEST:
        one, other = routing.two_at_random(endpoints, call.draw)
        slot = routing.less_busy(pods, one, other)
    else:
        slot = routing.choose(rules, progress, pods, endpoints, mesh.connections[service], call.draw, now)
    if slot == BALANCER:
        return CONNECT
    _give(mesh, rules, pods[slot], slot, _new_attempt(mesh, index, now), now)
    return TIMEOUT


@inlined
def rouse(mesh: Mesh, rules: Record, pod: Record, now: float) -> None:
    """Sets the timer of a pod that has been served up to `now`."""
    if pod.left.length:
        time = now
    elif pod.gone < math.inf:
        time = math.inf
    else:
        time = min(threads.next_change(rules, mesh.pool, pod, now), container.next_timer(pod))
    timers.set_wake(mesh.wakes, pod.leaf, time)


@inlined
def forget(mesh: Mesh, index: int) -> None:
    lists.release(mesh.pool, index)
    mesh.order[0].attempts -= 1


@compiled
def abandon(mesh: Mesh, index: int, now: float) -> None:
    """An attempt's client has gone. An activator lets go of it at once, and a pod at best when it comes to it."""
    attempt = mesh.attempts[index]
    rules, waiting = mesh.rules[attempt.service], mesh.pods[attempt.service, BALANCER].waiting
    is_at_activator = attempt.slot == BALANCER and rules.routing != SHARED_QUEUE
    attempt.call, mesh.pool[index].dropped = NONE, is_at_activator or rules.drops_after < math.inf
    while is_at_activator and waiting.length and mesh.pool[waiting.head].dropped:
        _drop(mesh, lists.pop(mesh.pool, waiting), now)


@compiled
def hand_out(mesh: Mesh, service: int, now: float) -> None:
    """What is held, after the endpoints have changed."""
    waiting = mesh.pods[service, BALANCER].waiting
    if mesh.rules[service].partitions:
        for slot in mesh.endpoints[service, : mesh.progress[service].endpoints]:
            while take_one(mesh, service, slot, now):
                pass
    while waiting.length:
        draw = np.uint32(mesh.attempts[waiting.head].random >> np.uint64(32))  # leaves its calls' stream as it is
        slot = _pod_with_room(mesh, service, draw, now)
        if slot == BALANCER:
            return
        take_one(mesh, service, slot, now)


@compiled
def take_one(mesh: Mesh, service: int, slot: int, now: float) -> bool:
    """The pod takes the oldest request that it may, if it has room. Returns whether there was one."""
    rules, pool, pod, balancer = mesh.rules[service], mesh.pool, mesh.pods[service, slot], mesh.pods[service, BALANCER]
    if not _has_room(rules, pod, now):
        return False
    waiting = balancer.waiting
    for partition in range(pod.endpoint, rules.partitions, mesh.progress[service].endpoints):
        own = mesh.partitions[partition].waiting
        if own.length and (not waiting.length or pool[own.head].arrived < pool[waiting.head].arrived):
            waiting = own
    if not waiting.length:
        return False
    index = lists.pop(pool, waiting)
    if rules.partitions:
        balancer.partitioned -= 1
        balancer.partitioned_arrivals -= pool[index].arrived
    if pool[index].dropped:
        _drop(mesh, index, now)
        return True
    if rules.routing != SHARED_QUEUE:  # to the pod, and so to its probes, a request from the activator arrives now
        client.settle(mesh.tally[service], now - pool[index].arrived)
        pool[index].arrived = now
    _give(mesh, rules, pod, slot, index, now)
    pod.free_since = now if _has_room(rules, pod, now) else math.inf
    return True


@compiled
def _hold(mesh: Mesh, index: int, now: float) -> int:
    service, draw = int(mesh.calls[index].service), mesh.calls[index].draw
    rules, endpoints, balancer = mesh.rules[service], mesh.progress[service].endpoints, mesh.pods[service, BALANCER]
    balancer.arrivals += 1
    waiting, slot = balancer.waiting, BALANCER
    if rules.partitions:
        partition = (int(draw) * rules.partitions) >> 32
        waiting, slot = mesh.partitions[partition].waiting, mesh.endpoints[service, partition % max(endpoints, 1)]
        balancer.partitioned += 1
        balancer.partitioned_arrivals += now
    elif not waiting.length:
        slot = _pod_with_room(mesh, service, draw, now)
    room = rules.holds + (rules.queue_limit * endpoints if rules.routing == SHARED_QUEUE else 0)
    if slot == BALANCER and waiting.length >= room:
        return ERROR
    lists.append(mesh.pool, waiting, _new_attempt(mesh, index, now))
    if endpoints and slot != BALANCER:
        take_one(mesh, service, slot, now)
    return TIMEOUT


@compiled
def _pod_with_room(mesh: Mesh, service: int, draw: np.uint32, now: float) -> int:
    """BALANCER if there is none."""
    rules, progress, pods = mesh.rules[service], mesh.progress[service], mesh.pods[service]
    endpoints, slot = mesh.endpoints[service, : progress.endpoints], BALANCER
    if rules.routing == SHARED_QUEUE:
        for other in endpoints:
            is_first = slot == BALANCER or pods[other].free_since < pods[slot].free_since
            slot = other if is_first and _has_room(rules, pods[other], now) else slot
        return slot
    if len(endpoints) and not rules.activator_slots:
        one, other = routing.two_at_random(endpoints, draw)
        slot = routing.less_busy(pods, one, other)
    in_turn, tried = rules.activator_slots > _FIRST_FREE_UP_TO, 0
    while not _has_room(rules, pods[slot], now):
        if tried == len(endpoints):
            return BALANCER
        slot = endpoints[routing.take_turn(progress, len(endpoints)) if in_turn else tried]
        tried += 1
    return slot


@inlined
def _has_room(rules: Record, pod: Record, now: float) -> bool:
    slots = rules.concurrency if rules.routing == SHARED_QUEUE else rules.activator_slots
    return bool(pod.endpoint >= 0 and container.is_listening(pod, now) and (lists.backlog(pod) < slots or not slots))


@inlined
def _new_attempt(mesh: Mesh, index: int, now: float) -> int:
    call = mesh.calls[index]
    call.attempt = made = lists.allocate(mesh.pool, now, call.work, now)
    attempt = mesh.attempts[made]
    attempt.call, attempt.service, attempt.slot, attempt.random = index, call.service, BALANCER, chance.bits(call)
    attempt.child, attempt.step, attempt.repeats = NONE, 0, 0
    mesh.order[0].attempts += 1
    return made


@inlined
def _give(mesh: Mesh, rules: Record, pod: Record, slot: int, index: int, now: float) -> None:
    request = mesh.pool[index]
    mesh.attempts[index].slot = slot
    if not container.is_listening(pod, now):
        request.fate = CONNECT
    else:
        threads.catch_up(rules, pod, now)
        if threads.take_in(rules, pod):
            request.work, request.due = container.with_warmup(rules, pod, request.work, now), pod.intake_until
        else:
            request.fate = ERROR
    lists.append(mesh.pool, pod.left if request.fate else pod.waiting, index)
    if pod.clock == now:  # as its timer would at once, unless it is stalled
        threads.start_waiting(rules, mesh.tally[mesh.attempts[index].service], mesh.pool, pod)
    rouse(mesh, rules, pod, now)


@inlined
def _drop(mesh: Mesh, index: int, now: float) -> None:
    client.settle(mesh.tally[mesh.attempts[index].service], now - mesh.pool[index].arrived)
    forget(mesh, index)
