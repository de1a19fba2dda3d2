"""The largest run that the simulator takes on. Past these it would run for hours or fill the memory."""

import math
from collections.abc import Sequence

from capsim.autoscalers.contract import MAX_REPLICAS
from capsim.control.queries import readable_window
from capsim.errors import InputError
from capsim.records.rows import measured_rate_window
from capsim.scenario.curve import LoadCurve, check_length
from capsim.scenario.model import Scenario
from capsim.scenario.service import ServiceSpec

MAX_REQUESTS = 100_000_000_000
MAX_BACKLOG = 20_000_000
"""Requests held in all pods at once, at 32 bytes each."""
MAX_ORDERED_BACKLOG = 10_000_000
"""The same with retries, calls, partitions or an activator, at 150 bytes each."""
MAX_SCRAPES = 20_000_000
"""Prometheus samples kept for all pods, at 40 bytes each."""
LONGEST_DELAY = 86_400
"""Seconds. Monitoring is simulated through a pod's start and a request's work, even outside the run."""
SHORTEST_WORK = 1e-6
"""Seconds. Demand is found by keeping a pod busy for a second or more."""


def check_size(scenario: Scenario, curve: LoadCurve) -> None:
    check_length(scenario.load.warmup + curve.duration)
    windows = tuple(window for name in scenario.policies for window in scenario.policy(name).rate_windows)
    _check_load(scenario.all_services, scenario.load.warmup, curve, windows)
    for neighbour in scenario.neighbours:
        _check_load([neighbour], scenario.load.warmup, curve.neighbours[neighbour.name], ())


def _check_load(services: Sequence[ServiceSpec], warmup: float, curve: LoadCurve, windows: tuple[float, ...]) -> None:
    for service in services:
        _check_delays(service)
    requests = warmup * curve.opening_rps + curve.total_requests
    if (with_calls := requests * sum(service.visits for service in services)) > MAX_REQUESTS:
        raise InputError(
            f"The run has {with_calls:,.0f} requests{' and calls' * (len(services) > 1)}, and the simulator takes at "
            f"most {MAX_REQUESTS:,}. Keep a part with load.duration, or scale it down with "
            f"{services[0].key('load.peak_rps')}."
        )
    front, workload = services[0], services[0].workload
    if (pods := _most_pods(front)) > MAX_REPLICAS:
        raise InputError(
            f"The run starts with {pods:,} pods, and the simulator takes at most {MAX_REPLICAS:,}. "
            "Lower cluster.initial_replicas."
        )
    if not front.queue:  # which holds little, unless the pods fall behind
        longest_stay = workload.timeout + workload.service_time + workload.wait_time
        room = pods * (workload.queue_limit + workload.concurrency)
        check_backlog(min(room, curve.burst_rps * longest_stay, requests), front)
    for service in services:
        scrapes_kept(service, longest_window(service, () if service.name else windows))


def _check_delays(service: ServiceSpec) -> None:
    workload = service.workload
    delays = {f"workload.{key}": getattr(workload, key) for key in ("service_time", "overhead", "wait_time", "startup")}
    delays |= {"workload.startup_cpu": service.startup_time, "workload.calls": service.calls_time}
    delays = {service.key(key): seconds for key, seconds in delays.items()}
    delays["cluster.endpoint_delay"] = service.cluster.endpoint_delay
    for key, seconds in delays.items():
        if seconds > LONGEST_DELAY:
            raise InputError(f"{key} makes a delay of over a day, the most that the simulator takes. Check its unit.")
    if workload.service_time < SHORTEST_WORK:
        key = service.key("workload.service_time")
        raise InputError(f"{key} is under 1us, the least that the simulator takes. Check its unit.")


def check_backlog(requests: float, front: ServiceSpec, most: int = MAX_BACKLOG) -> None:
    if requests > most and front.queue:
        raise InputError(
            f"The queue has grown past {most:,} messages, the most that the simulator takes. Allow more pods, or "
            "scale the load down with load.peak_rps."
        )
    if requests > most:
        raise InputError(
            f"The pods' queues could hold {requests:,.0f} requests at once, and the simulator takes at most "
            f"{most:,}. Lower workload.queue_limit or workload.timeout."
        )


def longest_window(service: ServiceSpec, policy_windows: tuple[float, ...]) -> float:
    """The furthest back that anything asks Prometheus to look."""
    scrape = service.cluster.scrape_interval
    windows = [measured_rate_window(scrape), *(readable_window(window, scrape) for window in policy_windows)]
    return max([*windows, *service.new_autoscaler().windows])


def scrapes_kept(service: ServiceSpec, window: float) -> int:
    """The length of each pod's ring of samples: a power of two that covers `window`."""
    length = 1 << (math.ceil(window / service.cluster.scrape_interval) + 1).bit_length()
    if (samples := length * _most_pods(service)) > MAX_SCRAPES:
        raise InputError(
            f"A rate window of {window:g} s needs {samples:,} Prometheus samples kept, and the simulator takes at "
            f"most {MAX_SCRAPES:,}. Shorten the window, or raise cluster.scrape_interval."
        )
    return length


def _most_pods(service: ServiceSpec) -> int:
    return max(service.autoscaler.max_replicas, service.cluster.initial_replicas or 0)
