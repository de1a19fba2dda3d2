"""What Prometheus shows of the services that echo calls. Their callers count the calls, failed ones included."""

import math
from collections.abc import Sequence
from contextlib import suppress

from capsim.control.queries import over_window
from capsim.errors import CapsimError
from capsim.live.target import Target
from capsim.records.cost import PodTiming, replica_seconds_of
from capsim.records.summary import CalledRun
from capsim.scenario.model import Scenario
from capsim.scenario.service import ServiceSpec


def called_services(scenario: Scenario) -> tuple[ServiceSpec, ...]:
    """Those that capsim runs. What a user's own workload calls is the user's."""
    return () if scenario.live else scenario.all_services[1:]


def time_lost_in_calls(target: Target, scenario: Scenario, window: float, moment: float) -> tuple[str, float] | None:
    """The service that is most to blame, and the seconds that a request's calls take beyond their unqueued time."""
    if not (called := called_services(scenario)):
        return None

    def rates(counter: str) -> dict[tuple[str, str | None], float]:
        query = over_window(f"sum by (app, service) (rate({counter}[$window]))", window)
        found = target.prometheus.series(query, moment)
        return {(one["metric"]["app"], one["metric"].get("service")): float(one["value"][1]) for one in found}

    counters = ("echo_call_seconds_total", "echo_call_duration_seconds_count", "echo_requests_completed_total")
    seconds, calls, completed = map(rates, counters)
    if not (requests := completed.get((target.name, None))):
        return None

    def spent_by(caller: str) -> float:
        return sum(rate for (app, _), rate in seconds.items() if app == caller)

    def caused_by(service: ServiceSpec) -> float:
        name = target.calling(service.name).name
        waited, made = (sum(rate for (_, to), rate in of.items() if to == name) for of in (seconds, calls))
        return waited - made * service.workload.unqueued_time - spent_by(name)

    lost = max(0, spent_by(target.name) / requests - scenario.service.calls_time)
    return max(called, key=caused_by).name if lost else "", lost


def called_run(
    target: Target, service: ServiceSpec, pods: Sequence[PodTiming], duration: float, zero: float, now: float
) -> CalledRun:
    """The counts are `increase()`'s, so they are good to about one scrape."""

    def increase(counter: str) -> str:
        return over_window(
            f'increase({counter}{{service="{target.calling(service.name).name}"}}[$window])', max(1, now - zero)
        )

    def ask(query: str) -> float | None:
        with suppress(CapsimError):  # the rows show a Prometheus that is down, and the pods' cost needs none
            return target.prometheus.value(query, now)
        return None

    requests, attempts, failed = (
        ask(f"sum({increase(counter)})") or 0
        for counter in ("echo_call_duration_seconds_count", "echo_call_attempts_total", "echo_calls_failed_total")
    )
    buckets = f"sum by (le) ({increase('echo_call_duration_seconds_bucket')})"
    p95 = ask(f"histogram_quantile(0.95, {buckets})")
    ready = [(pod.ready, math.inf if pod.left is None else pod.left) for pod in pods if pod.ready is not None]
    return CalledRun(
        requests=round(requests),
        attempts=round(attempts),
        error_ratio=round(failed / requests, 6) if requests else None,
        p95_ms=None if p95 is None else round(min(p95, service.longest_wait) * 1000, 3),
        replica_seconds=replica_seconds_of(pods, duration),
        peak_replicas=max((sum(a <= max(0, moment) < b for a, b in ready) for moment, _ in ready), default=0),
        pods=list(pods),
    )
