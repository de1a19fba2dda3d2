"""What metrics-server and Prometheus make of cohorts: each pod is sampled on its own phase, so a sum over many is a
mean over a stretch of the past, and a young cohort shows a part at a time."""

import math

from capsim.sim.kernel.cohorts import Model
from capsim.sim.kernel.jit import inlined
from capsim.sim.kernel.metrics_server import FRESH_CONTAINER_AGE
from capsim.sim.kernel.records import Record, Records


def cpu_census(model: Model) -> tuple[int, int, int, int]:
    rules, progress = model.rules[0], model.progress[0]
    now, period = progress.now, rules.metrics_resolution
    scraped = now - (now - rules.metrics_phase) % period
    ready = unready = missing = 0
    for index in range(progress.cohorts):
        cohort = model.cohorts[index]
        started, ready_at = cohort.created + rules.pending_time, cohort.created + rules.startup_time
        if now < started:
            unready += cohort.pods
        elif scraped < started + min(FRESH_CONTAINER_AGE, period):
            missing += cohort.pods
        else:
            # Its sample has to begin after it turned Ready, unless it is past the initialization period.
            trusted = _some(cohort, (scraped - period - ready_at) / (2 * rules.sample_age))
            if now >= max(ready_at, cohort.created + rules.cpu_initialization_period):
                trusted = cohort.pods
            ready, unready = ready + trusted, unready + cohort.pods - trusted
    end = scraped - rules.sample_age
    cores = min(max(_mean(model, model.counters["cpu_a_pod"], end - period, end), 0.0), rules.most_cpu) + rules.idle_cpu
    return ready, unready, missing, int(ready * (cores * 1000 + 0.5))


def rate_census(model: Model, window: float) -> tuple[int, int, int, int]:
    ready, unready, missing = _scraped_pods(model, 2)
    start, end = _between_scrapes(model, window)
    of_those_left = ready * _mean(model, model.counters["arrivals_a_pod"], start, end)
    return ready, unready, missing, int(min(_rate(model, window), of_those_left) * 1000 + 0.5)


def in_flight_census(model: Model, window: float) -> tuple[int, int, int, int]:
    ready, unready, missing = _scraped_pods(model, 1)
    return ready, unready, missing, int(_in_flight(model, window) * 1000 + 0.5)


def query(model: Model, window: float) -> tuple[float, float, float, float, int, float, int, int]:
    """The fields of `Scraped`."""
    rules, progress, counters = model.rules[0], model.progress[0], model.counters
    start, end = _between_scrapes(model, window)
    ready = 0
    for index in range(progress.cohorts):
        ready += model.cohorts[index].pods * (progress.now >= model.cohorts[index].created + rules.startup_time)
    series = _scraped_pods(model, 2)[0]
    return (
        _rate(model, window) if series else math.nan,
        _mean(model, counters["cpu"], start, end),
        _mean(model, counters["completed"], start, end),
        _mean(model, counters["held"], start, end),
        series,
        _in_flight(model, 0.0) if _scraped_pods(model, 1)[0] else math.nan,
        ready,
        0,
    )


def at_ingress(model: Model, window: float) -> float:
    start, end = _between_scrapes(model, window)
    return _mean(model, model.counters["arrivals"], start, end)


def counted(model: Model) -> tuple[float, float]:
    """The requests so far, and the seconds that they have spent."""
    time = model.progress[0].now - 1  # the last second that is whole
    return _at(model, model.counters["arrivals"], time), _at(model, model.counters["spent"], time)


@inlined
def _rate(model: Model, window: float) -> float:
    """Less what goes to the pods that have no two scrapes yet."""
    rules, counters = model.rules[0], model.counters
    start, end = _between_scrapes(model, window)
    rate = _mean(model, counters["arrivals"], start, end)
    for index in range(model.progress[0].cohorts):
        cohort = model.cohorts[index]
        routed = max(start, cohort.created + rules.startup_time + rules.endpoint_delay)
        unseen = cohort.pods - _scraped(model, cohort, 2)
        if routed < end and unseen:
            rate -= unseen * _mean(model, counters["arrivals_a_pod"], routed, end) * (end - routed) / (end - start)
    return max(rate, 0.0)


@inlined
def _in_flight(model: Model, window: float) -> float:
    """A count with the skew of a queue, which strays further above its mean than below: a shifted gamma variable, by
    Wilson and Hilferty's cube."""
    rules, counters, now = model.rules[0], model.counters, model.progress[0].now - 1
    span = max(window, rules.scrape_interval)
    of_those_left = _scraped_pods(model, 1)[0] * _mean(model, counters["held_a_pod"], now - span, now)
    mean = min(_mean(model, counters["held"], now - span, now), of_those_left)
    if mean <= 0:
        return 0.0
    scrapes, variance = span / rules.scrape_interval, max(mean, _mean(model, counters["variance"], now - span, now))
    scale = variance / mean - 0.5  # which gives the third cumulant of a negative binomial
    reach = scrapes * variance / scale
    ninth = min(scale / (9 * reach), 0.5)
    deviate = _mean(model, counters["deviates"], now - span, now) * math.sqrt(span)
    count = scrapes * mean + reach * (max(0.0, 1 - ninth + deviate * math.sqrt(ninth)) ** 3 - 1)
    return float(math.floor(max(count, 0.0) + 0.5) / scrapes)


@inlined
def _between_scrapes(model: Model, window: float) -> tuple[float, float]:
    """From the first scrape in the window to the last, on average."""
    now, interval = model.progress[0].now, model.rules[0].scrape_interval
    margin = max(interval / 2, 1.0)
    return min(now - window + margin, now - margin - 1), now - margin


@inlined
def _scraped_pods(model: Model, scrapes: int) -> tuple[int, int, int]:
    """Those with that many scrapes, those that are Pending, and the rest."""
    ready = unready = missing = 0
    for index in range(model.progress[0].cohorts):
        cohort = model.cohorts[index]
        if model.progress[0].now < cohort.created + model.rules[0].pending_time:
            unready += cohort.pods
        else:
            scraped = _scraped(model, cohort, scrapes)
            ready, missing = ready + scraped, missing + cohort.pods - scraped
    return ready, unready, missing


@inlined
def _scraped(model: Model, cohort: Record, scrapes: int) -> int:
    rules = model.rules[0]
    known_for = model.progress[0].now - cohort.created - rules.first_scrape
    return _some(cohort, known_for / rules.scrape_interval - scrapes + 1)


@inlined
def _some(cohort: Record, share: float) -> int:
    return int(cohort.pods * min(max(share, 0.0), 1.0) + 0.5)


@inlined
def _mean(model: Model, counter: Records, start: float, end: float) -> float:
    return (_at(model, counter, end) - _at(model, counter, start)) / (end - start)


@inlined
def _at(model: Model, counter: Records, time: float) -> float:
    seconds = min(max(time - model.rules[0].start, 0.0), float(model.progress[0].seconds))
    whole, mask = int(seconds), len(counter) - 1
    before: float = counter[whole & mask]
    after: float = counter[(whole + 1) & mask]
    return before + (seconds - whole) * (after - before)
