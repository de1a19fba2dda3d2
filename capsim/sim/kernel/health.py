"""The kubelet's probes of one pod, and what follows when they fail.

A probe costs no work, so it needs no place in the queue: a worker has reached it once fewer requests from before it are
left than there are workers.
"""

import math

from capsim.sim.kernel import lists
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import Record, Records

FIRST_BACKOFF, LONGEST_BACKOFF = 10.0, 300.0
"""CrashLoopBackOff. The first restart has none, and nor has that of a container that ran for twice the longest."""


@compiled
def check(rules: Record, pool: Records, pod: Record, now: float) -> bool:
    """Does what is due at `now`. Returns whether the container is to be killed."""
    readiness, liveness = pod.readiness, pod.liveness
    if now >= pod.dies:
        return True
    if now >= pod.revives:
        pod.revives, pod.serving_since = math.inf, now
        _set_failing(rules, pod, False, now)
        if rules.readiness.period:
            readiness.due = now + rules.readiness.period
        if rules.liveness.period:
            liveness.due = max(now + rules.liveness.period, pod.container_started + rules.liveness.initial_delay)
    while now >= readiness.due:
        if _turns(rules, rules.readiness, readiness, not pod.is_failing, pool, pod, now):
            _set_failing(rules, pod, not pod.is_failing, now)
    while now >= liveness.due:
        if _turns(rules, rules.liveness, liveness, True, pool, pod, now):
            liveness.due, pod.dies = math.inf, now + rules.shutdown_time
    pod.next_check = min(readiness.due, liveness.due, pod.dies)
    dies: bool = now >= pod.dies
    return dies


@inlined
def back_off(rules: Record, pod: Record, now: float) -> None:
    """The container has been killed. Sets when the next one starts, and is Ready."""
    wait = pod.restart_backoff if now - pod.container_started <= 2 * LONGEST_BACKOFF else 0.0
    pod.restart_backoff = min(max(2 * wait, FIRST_BACKOFF), LONGEST_BACKOFF)
    pod.container_started = now + wait + rules.pending_time
    pod.next_check = pod.revives = now + wait + rules.startup_time
    pod.dies = pod.serving_since = math.inf
    for probe in (pod.readiness, pod.liveness):
        probe.due, probe.sent, probe.streak = math.inf, math.inf, 0
    _set_failing(rules, pod, True, now)


@inlined
def earliest_change(rules: Record, pod: Record) -> float:
    """Up to this time its probes cannot alter where requests go, so the pods can be run each on its own."""
    if pod.next_check == math.inf:
        return math.inf
    readiness = _earliest_turn(rules.readiness, pod.readiness, not pod.is_failing)
    time: float = min(readiness, _earliest_turn(rules.liveness, pod.liveness, True), pod.dies, pod.revives)
    return time


@inlined
def _earliest_turn(settings: Record, probe: Record, is_passing: bool) -> float:
    further = (settings.failures if is_passing else settings.successes) - probe.streak - 1
    time: float = max(probe.due, min(probe.due, probe.sent) + further * settings.period)
    return time


@compiled
def _turns(
    rules: Record, settings: Record, probe: Record, is_passing: bool, pool: Records, pod: Record, now: float
) -> bool:
    """Sends the probe, or takes its result. Returns whether enough in a row have gone against `is_passing`."""
    if probe.sent == math.inf:
        probe.sent = now
        passes = lists.backlog(pod) < rules.concurrency
        if not passes and lists.backlog(pod) < rules.concurrency + rules.queue_limit:
            probe.due = now + settings.timeout
            return False
    else:
        passes = _has_reached_a_worker(rules, pool, pod, probe.sent)
    probe.due, probe.sent = max(now, probe.sent + settings.period), math.inf
    probe.streak = 0 if passes == is_passing else probe.streak + 1
    if probe.streak < (settings.failures if is_passing else settings.successes):
        return False
    probe.streak = 0
    return True


@inlined
def _has_reached_a_worker(rules: Record, pool: Records, pod: Record, sent: float) -> bool:
    if pod.waiting.length and pool[pod.waiting.head].arrived <= sent:
        return False
    ahead = 0
    for requests in (pod.working, pod.calling, pod.sleeping):
        index = requests.head
        for _ in range(requests.length):
            ahead += pool[index].arrived <= sent
            index = pool[index].next
    has_reached: bool = ahead < rules.concurrency
    return has_reached


@inlined
def _set_failing(rules: Record, pod: Record, is_failing: bool, now: float) -> None:
    if is_failing == pod.is_failing:
        return
    pod.is_failing, pod.ready_changed = is_failing, now
    if not is_failing:
        pod.unrouted_until = now + rules.endpoint_delay
        return
    if not pod.unrouted_from <= now < pod.unrouted_until:  # else kube-proxy has yet to take it back
        pod.unrouted_from = now + rules.endpoint_delay
    pod.unrouted_until = math.inf
