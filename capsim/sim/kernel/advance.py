"""The kernel's main loop while no request can affect another's arrival: from one control event to the next.

Where it stops changes nothing, to the last bit: a stop is no event, and no pod's arithmetic is split at one.
"""

import math

from capsim.scenario.curve import Floats
from capsim.sim.kernel import client, routing, shared_queue
from capsim.sim.kernel.container import visit
from capsim.sim.kernel.jit import inlined
from capsim.sim.kernel.records import BALANCER, FIRST_POD, LEAST_REQUEST, SHARED_QUEUE, STICKY, Arrays, Records, Traffic


def place(gaps: Floats, mark: float, segment: int, times: Floats, rates: Floats, totals: Floats) -> tuple[float, int]:
    """Overwrite `gaps`, the distances between the marks after `mark`, with arrival times; infinite past the curve.

    `totals` is the integral up to each of the curve's points. Returns the `mark` and `segment` to go on from.
    """
    done = 0
    while done < len(gaps) and segment < len(times) - 1:
        rest, count, last_mark = gaps[done:], 0, totals[segment + 1]
        while count < len(rest) and mark + rest[count] <= last_mark:
            mark += rest[count]
            rest[count] = mark
            count += 1

        start, end, rate, total = times[segment], times[segment + 1], rates[segment], totals[segment]
        slope = (rates[segment + 1] - rate) / (end - start)
        for index in range(count):
            # The root of rate·t + slope·t²/2 = area, in the form that holds as the slope goes to zero.
            area = rest[index] - total
            time = start + 2 * area / (rate + math.sqrt(max(0.0, rate * rate + 2 * slope * area)))
            rest[index] = time if time < end else end
        done += count
        if done < len(gaps):
            segment += 1
    for index in range(done, len(gaps)):
        gaps[index] = math.inf
    return mark, segment


def advance(arrays: Arrays, traffic: Traffic, until: float) -> bool:
    """Simulate up to `until`. Returns False, having gone as far as it could, if it needs the next block of requests."""
    progress = arrays.progress[0]
    while True:
        if progress.endpoints_expire <= progress.now:
            routing.refresh_endpoints(arrays.rules[0], progress, arrays.pods, arrays.by_age, traffic.endpoints)
        stop = min(until, progress.endpoints_expire, arrays.pods[BALANCER].next_scrape)
        first = progress.next_request
        last = _first_at_or_after(traffic.arrived, first, stop)
        exhausted = last == len(traffic.arrived)
        if exhausted:
            stop = max(traffic.arrived[last - 1], progress.now)
        _play(arrays, traffic, first, last, stop)
        _count_at_ingress(arrays, traffic, first, last, stop)
        progress.next_request, progress.now = last, stop
        if exhausted or stop == until:
            return not exhausted


def replica_seconds(arrays: Arrays, start: float, end: float) -> float:
    total = 0.0
    for slot in arrays.by_age[FIRST_POD:]:
        pod = arrays.pods[slot]
        total += max(0.0, min(end, pod.gone) - max(start, pod.created))
    return total


@inlined
def _play(arrays: Arrays, traffic: Traffic, first: int, last: int, until: float) -> None:
    """A stretch of time over which the endpoints stay the same."""
    rules, progress, tally = arrays.rules[0], arrays.progress[0], arrays.tally[0]
    if rules.routing == SHARED_QUEUE:
        shared_queue.share(arrays, traffic, first, last, until)
    elif not progress.endpoints and rules.routing != STICKY:
        for request in range(first, last):
            client.fail(rules, tally, traffic.arrived[request])
    elif rules.routing == LEAST_REQUEST:
        routing.send_to_least_busy(arrays, traffic, first, last)
    else:
        routing.sort_into_inboxes(arrays, traffic, first, last)

    start, traffic.inbox_ends[BALANCER] = int(traffic.inbox_ends[BALANCER]), 0
    for request in range(start):  # they found no pod to connect to
        client.fail(rules, tally, traffic.inbox[request].arrived)
    for slot in range(FIRST_POD, progress.slots):
        pod, end = arrays.pods[slot], int(traffic.inbox_ends[slot])
        traffic.inbox_ends[slot] = 0
        if pod.number:
            visit(rules, tally, arrays.pool, pod, arrays.scrapes[slot], traffic.inbox, start, end, until)
        start = end


@inlined
def _count_at_ingress(arrays: Arrays, traffic: Traffic, first: int, last: int, until: float) -> None:
    """Its scrapes are read off the arrival times, so they cost a request nothing."""
    proxy, interval, ring = arrays.progress[0], arrays.rules[0].scrape_interval, arrays.ingress
    while proxy.first_scrape + proxy.scrapes * interval <= until:
        since = _first_at_or_after(traffic.arrived, first, proxy.first_scrape + proxy.scrapes * interval) - first
        ring[proxy.scrapes & (len(ring) - 1)] = proxy.arrivals + since
        proxy.scrapes += 1
    proxy.arrivals += last - first


@inlined
def _first_at_or_after(times: Records, low: int, time: float) -> int:
    high = len(times)
    while low < high:
        middle = (low + high) >> 1
        if times[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low
