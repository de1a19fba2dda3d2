"""Requests as their clients see them, counted into the row in which they end."""

import math

import numpy as np

from capsim.records.histogram import BUCKET_SHIFT, BUCKETS, FIRST_BUCKET
from capsim.sim.kernel import lists
from capsim.sim.kernel.jit import compiled, inlined
from capsim.sim.kernel.records import BALANCER, CONNECT, NONE, Arrays, Record, Records

_OCTAVE = 128


@inlined
def answer(rules: Record, tally: Record, arrived: float, now: float) -> None:
    """A pod has finished a request, whether or not its client is still there."""
    if now > arrived + rules.patience:
        fail(rules, tally, arrived)
    else:
        count_answer(rules, tally, arrived, now)


@inlined
def count_answer(rules: Record, tally: Record, arrived: float, now: float) -> None:
    if arrived >= rules.counted_from:
        latency = now - arrived + rules.network_latency
        bucket = (np.float64(latency).view(np.int64) >> BUCKET_SHIFT) - FIRST_BUCKET
        tally.row_latencies[np.uint64(max(bucket, np.int64(0)))] += 1
        tally.slow += latency > rules.slo_latency


@inlined
def fail(rules: Record, tally: Record, arrived: float) -> None:
    """A request has left unanswered. An earlier row has it already if its client had given up by then."""
    tally.failures += (arrived >= rules.counted_from) & (arrived + rules.patience > tally.opened)


@inlined
def lose(rules: Record, tally: Record, pool: Records, pod: Record, index: int, now: float) -> None:
    """A request that the pod held leaves it unserved."""
    settle(tally, now - pool[index].arrived)
    if rules.ordered:
        pool[index].fate = CONNECT
        lists.append(pool, pod.left, index)
    else:
        fail(rules, tally, pool[index].arrived)
        lists.release(pool, index)


@compiled
def lose_all(rules: Record, tally: Record, pool: Records, pod: Record, now: float) -> None:
    for requests in (pod.waiting, pod.working, pod.calling, pod.sleeping):
        while requests.length:
            lose(rules, tally, pool, pod, lists.pop(pool, requests), now)
    pod.unsent = NONE


@inlined
def settle(tally: Record, seconds: float) -> None:
    """Keeps the time in flight of a request that left unserved, or of all those of a pod that has gone."""
    tally.settled_microseconds += int(seconds * 1e6)


def seconds_in_flight(arrays: Arrays) -> float:
    """All that requests have spent waiting or being served, up to now."""
    now = arrays.progress[0].now
    total: float = arrays.tally[0].settled_microseconds / 1e6
    for slot in arrays.by_age:
        pod = arrays.pods[slot]
        if pod.gone == math.inf:
            total += pod.latency + (pod.partitioned * now - pod.partitioned_arrivals)
            for requests in (pod.waiting, pod.working, pod.calling, pod.sleeping):
                index = requests.head
                for _ in range(requests.length):
                    total += now - arrays.pool[index].arrived
                    index = arrays.pool[index].next
    return total


def unfinished(arrays: Arrays) -> int:
    """The requests that pods or the balancer hold now."""
    count: int = arrays.pods[BALANCER].partitioned
    for slot in arrays.by_age:
        count += lists.backlog(arrays.pods[slot])
    return count


def close_row(arrays: Arrays) -> tuple[int, int, int, int, int, int, int]:
    """The requests that ended since the last call, the failed and the slow among them, their retries, and the histogram
    buckets of their p50, p95 and p99. A percentile that falls on a failure has the bucket past the last."""
    rules, progress, tally = arrays.rules[0], arrays.progress[0], arrays.tally[0]
    for slot in range(0 if rules.ordered else progress.slots):  # there each timeout is an event
        pod = arrays.pods[slot]
        _count_timeouts(rules, tally, arrays.pool, pod.waiting, progress.now, True)
        _count_timeouts(rules, tally, arrays.pool, pod.working, progress.now, False)
        _count_timeouts(rules, tally, arrays.pool, pod.sleeping, progress.now, False)
    failures, slow, retries = tally.failures, tally.slow, tally.retries
    tally.failures = tally.slow = tally.retries = 0
    tally.opened = progress.now

    row, run = tally.row_latencies, tally.run_latencies
    requests = failures + _sum(row)
    rank50, rank95, rank99 = _rank(50, requests), _rank(95, requests), _rank(99, requests)
    p50 = p95 = p99 = BUCKETS
    seen = 0
    for octave in range(0, BUCKETS, _OCTAVE):
        if not _sum(row[octave : octave + _OCTAVE]):  # most are empty, and this test is a few vector instructions
            continue
        for bucket in range(octave, octave + _OCTAVE):
            before = seen
            seen += row[bucket]
            p50 = bucket if before < rank50 <= seen else p50
            p95 = bucket if before < rank95 <= seen else p95
            p99 = bucket if before < rank99 <= seen else p99
            run[bucket] += row[bucket]
            row[bucket] = 0
    return requests, failures, slow, retries, p50, p95, p99


@inlined
def _count_timeouts(rules: Record, tally: Record, pool: Records, requests: Record, now: float, fifo: bool) -> None:
    index = requests.head
    while index != NONE:
        if pool[index].arrived + rules.patience <= now:
            fail(rules, tally, pool[index].arrived)
        elif fifo:
            return
        index = pool[index].next


@inlined
def _sum(counts: Records) -> int:
    total = 0
    for index in range(len(counts)):
        total += counts[index]
    return total


@compiled
def _rank(percent: int, requests: int) -> int:
    return math.ceil(percent * requests / 100)
