"""What capsim assumes where nobody stated it: defaults that follow other settings, and a sentence on each guess."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from capsim.autoscalers.hpa.spec import DEFAULT_HPA, HpaSpec
from capsim.autoscalers.keda.metrics import KedaMetrics, note_on_windows
from capsim.control.queries import readable_window
from capsim.kube.cluster import ClusterSettings
from capsim.kube.workload import LONGEST_TIMEOUT, Workload
from capsim.scenario.load import BUILTIN_PREFIX, Load
from capsim.scenario.model import Origin, Scenario
from capsim.scenario.node_review import assumed_of_nodes
from capsim.scenario.service import ServiceSpec
from capsim.settings import Settings
from capsim.units import format_duration

S = TypeVar("S", bound=Settings)
DERIVED = (
    *("cluster.scrape_interval", "cluster.hpa_rate_window", "load.warmup"),
    *("workload.concurrency", "workload.cpu_available", "workload.timeout"),
)
USUAL_SCRAPE_INTERVAL = 30.0
"""kube-prometheus-stack's."""
_ONE_THREAD = 1
"""Cores. However little a pod with no limit requests, nothing throttles the thread that it runs."""
_SCRAPES_TO_WARM_UP = 4
"""One to find a pod, and three to fill a rate's window."""


def with_defaults(scenario: Scenario, origin: Origin) -> Scenario:
    """They stay unstated, so they are worked out again after every change."""
    # One arm's manifest counts for all modes, or they would be compared on different defaults.
    has_manifest = origin.has_manifest or any(arm.manifest for arm in scenario.arms.values())
    origin = replace(origin, has_manifest=has_manifest, is_users=has_manifest or _names_users_input(scenario))
    own = ClusterSettings()
    is_usual = origin.is_users and not origin.has_capsims_prometheus
    cluster = _unless_stated(
        scenario.cluster, scrape_interval=USUAL_SCRAPE_INTERVAL if is_usual else own.scrape_interval
    )
    cluster = _unless_stated(cluster, hpa_rate_window=readable_window(own.hpa_rate_window, cluster.scrape_interval))
    least = Load.model_fields["warmup"].default
    scaled_objects = filter(None, [scenario.keda, *(one.keda for one in scenario.services.values())])
    ranges = [window for keda in scaled_objects for window in keda.ranges]
    warmup = max(least, _SCRAPES_TO_WARM_UP * cluster.scrape_interval, cluster.hpa_rate_window, *ranges)
    front, *others = (*scenario.all_services, *scenario.neighbours)
    timeout = LONGEST_TIMEOUT if scenario.queue else Workload.model_fields["timeout"].default
    workload = _unless_stated(_sized(front, origin.is_users, origin.has_manifest), timeout=timeout)
    services = scenario.services | {
        one.name: _quietly_changed(scenario.services[one.name], workload=_sized(one, origin.is_users, False))
        for one in others
    }
    load = _unless_stated(scenario.load, warmup=warmup)
    changed = _quietly_changed(scenario, cluster=cluster, load=load, workload=workload, services=services)
    return changed.with_origin(origin)


def _sized(service: ServiceSpec, is_users: bool, has_manifest: bool) -> Workload:
    """With the CPU that its pods find, and the threads to use it."""
    workload = service.workload
    if workload.cpu_limit is None and (has_manifest or workload.cpu_seen):
        workload = _unless_stated(workload, cpu_available=max(_ONE_THREAD, workload.cpu_seen or 0))
    if is_users:
        workload = _unless_stated(workload, concurrency=service._replace(workload=workload).alone.enough_concurrency)
    return workload


def on_cluster(scenario: Scenario) -> Scenario:
    """As it runs live, where capsim deploys a Prometheus of its own unless the scenario names one."""
    has_its_own = bool(scenario.live and scenario.live.prometheus)
    return with_defaults(scenario, replace(scenario.origin, has_capsims_prometheus=not has_its_own))


def _names_users_input(scenario: Scenario) -> bool:
    loads, live = [scenario.load, *(one.load for one in scenario.services.values() if one.load)], scenario.live
    return any(one.trace and not one.trace.startswith(BUILTIN_PREFIX) for one in loads) or bool(
        live and live.prometheus
    )


def _unless_stated(settings: S, **defaults: Any) -> S:
    return _quietly_changed(settings, **{k: v for k, v in defaults.items() if k not in settings.model_fields_set})


def _quietly_changed(settings: S, **changes: Any) -> S:
    changed = settings.changed(**changes)
    changed.model_fields_set.intersection_update(settings.model_fields_set)
    return changed


def assumed(scenario: Scenario) -> Iterator[str]:
    """No default of a built-in scenario, or of one like it: those are capsim's own service and cluster."""
    if scenario.keda:
        yield from note_on_windows(KedaMetrics(scenario.keda, scenario.service.scale_target))
    front, *called = (*scenario.all_services, *scenario.neighbours)
    for one in (front, *called):
        if one.serves_abandoned and one.workload.abandoned is None:
            guess = "pods that still work on a request whose client has timed out, so that retries can keep them busy"
            yield _sentence(guess, one.key("workload.abandoned"))
    yield from assumed_of_nodes(scenario)
    if not scenario.origin.is_users:
        return
    for guesses in _guesses(front):
        yield from _unstated(front, guesses)
    for one in called:
        yield from _unstated(one, {name: guess for guesses in _guesses(one) for name, guess in guesses.items()})
        if not scenario.services[one.name].model_fields_set & {"hpa", "keda", "knative"}:
            yield _sentence(f"for {one.name}, {_described(scenario.services[one.name].hpa)}", one.key("hpa"))
    if "slo" not in scenario.model_fields_set:
        slo = scenario.slo
        yield _sentence(f"an SLO of {format_duration(slo.latency)} at {slo.label}", f"slo.{slo.label}")
    if scenario.is_on_hpa:
        yield from _of_the_hpa(scenario)
    yield from assumed_scrape(scenario)


def assumed_scrape(scenario: Scenario) -> Iterator[str]:
    origin, cluster = scenario.origin, scenario.cluster
    if origin.is_users and not origin.has_capsims_prometheus and "scrape_interval" not in cluster.model_fields_set:
        interval = format_duration(cluster.scrape_interval)
        yield _sentence(
            f"a Prometheus that scrapes every {interval}, as kube-prometheus-stack's does", "cluster.scrape_interval"
        )


def _guesses(service: ServiceSpec) -> list[dict[str, str]]:
    """By the key of its workload that each stands in for."""
    workload = service.workload
    waiting = "no waiting but for its calls" if workload.calls else "no waiting on other services"
    threads = "one request" if workload.concurrency == 1 else f"up to {workload.concurrency} requests"
    limit = "no CPU limit" if workload.cpu_limit is None else f"a CPU limit of {workload.cpu_limit:g}"
    return [
        {"service_time": f"{format_duration(workload.service_time)} of CPU a request"},
        {"distribution": "the same work for every request", "wait_time": waiting},
        {"cpu_request": f"a CPU request of {workload.cpu_request or 0:g}", "cpu_limit": limit},
        {"concurrency": f"{threads} at a time on a pod"},
        {"startup": f"{format_duration(workload.startup)} from a pod's creation until it is Ready"},
        {"timeout": f"a queue that keeps a message for {format_duration(workload.timeout)}"}
        if service.queue
        else {"routing": "each request goes to a pod at random"},
    ]


def _unstated(service: ServiceSpec, guesses: dict[str, str]) -> Iterator[str]:
    if not (names := [name for name in guesses if name not in service.workload.model_fields_set]):
        return
    said = [guesses[name] for name in names]
    if service.name:
        yield _sentence(f"for {service.name}, {'; '.join(said)}", service.key("workload"))
    else:
        yield _sentence(" and ".join(said), ", ".join(f"workload.{name}" for name in names))


def _described(hpa: HpaSpec) -> str:
    return f"an HPA of {hpa.min_replicas} to {hpa.max_replicas} replicas on {hpa.metrics[0].description}"


def _of_the_hpa(scenario: Scenario) -> Iterator[str]:
    hpa, target = scenario.hpa, scenario.hpa.metrics[0].description
    if "hpa" not in scenario.model_fields_set:
        yield _sentence(_described(hpa), "--manifest")
        return
    guesses = {name: f"{name} {DEFAULT_HPA[name]}" for name in DEFAULT_HPA if name in scenario.origin.default_bounds}
    if "metrics" not in hpa.model_fields_set:
        guesses["targetCPUUtilizationPercentage"] = target
    if guesses:
        yield _sentence(f"an HPA with {' and '.join(guesses.values())}", ", ".join(f"hpa.{name}" for name in guesses))


def _sentence(guess: str, setting: str) -> str:
    return f"Assumed: {guess} ({setting})."
