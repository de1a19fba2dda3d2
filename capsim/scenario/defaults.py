"""What capsim assumes where nobody stated it: defaults that follow other settings, and a sentence on each guess."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from capsim.autoscalers.hpa.spec import DEFAULT_HPA
from capsim.autoscalers.keda.metrics import KedaMetrics, note_on_windows
from capsim.control.queries import readable_window
from capsim.kube.cluster import ClusterSettings
from capsim.kube.workload import LONGEST_TIMEOUT, Workload
from capsim.scenario.load import BUILTIN_PREFIX, Load
from capsim.scenario.model import Origin, Scenario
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
    workload = scenario.workload
    if workload.cpu_limit is None and (origin.has_manifest or workload.cpu_seen):
        workload = _unless_stated(workload, cpu_available=max(_ONE_THREAD, workload.cpu_seen or 0))
    if origin.is_users:
        alone = scenario.service._replace(workload=workload).alone
        workload = _unless_stated(workload, concurrency=alone.enough_concurrency)
    timeout = LONGEST_TIMEOUT if scenario.queue else Workload.model_fields["timeout"].default
    workload = _unless_stated(workload, timeout=timeout)
    load = _unless_stated(scenario.load, warmup=warmup)
    return _quietly_changed(scenario, cluster=cluster, load=load, workload=workload).with_origin(origin)


def on_cluster(scenario: Scenario) -> Scenario:
    """As it runs live, where capsim deploys a Prometheus of its own unless the scenario names one."""
    has_its_own = bool(scenario.live and scenario.live.prometheus)
    return with_defaults(scenario, replace(scenario.origin, has_capsims_prometheus=not has_its_own))


def _names_users_input(scenario: Scenario) -> bool:
    trace, live = scenario.load.trace, scenario.live
    return bool((trace and not trace.startswith(BUILTIN_PREFIX)) or (live and live.prometheus))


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
    if not scenario.origin.is_users:
        return
    yield from _of_the_workload(scenario)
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


def _of_the_workload(scenario: Scenario) -> Iterator[str]:
    workload = scenario.workload
    threads = "one request" if workload.concurrency == 1 else f"up to {workload.concurrency} requests"
    limit = "no CPU limit" if workload.cpu_limit is None else f"a CPU limit of {workload.cpu_limit:g}"
    for guesses in (
        {"service_time": f"{format_duration(workload.service_time)} of CPU a request"},
        {"distribution": "the same work for every request", "wait_time": "no waiting on other services"},
        {"cpu_request": f"a CPU request of {workload.cpu_request or 0:g}", "cpu_limit": limit},
        {"concurrency": f"{threads} at a time on a pod"},
        {"startup": f"{format_duration(workload.startup)} from a pod's creation until it is Ready"},
        {"routing": "each request goes to a pod at random"},
    ):
        if names := [name for name in guesses if name not in workload.model_fields_set]:
            yield _sentence(" and ".join(map(guesses.__getitem__, names)), ", ".join(f"workload.{n}" for n in names))


def _of_the_hpa(scenario: Scenario) -> Iterator[str]:
    hpa, target = scenario.hpa, scenario.hpa.metrics[0].description
    if "hpa" not in scenario.model_fields_set:
        yield _sentence(f"an HPA of {hpa.min_replicas} to {hpa.max_replicas} replicas on {target}", "--manifest")
        return
    guesses = {name: f"{name} {DEFAULT_HPA[name]}" for name in DEFAULT_HPA if name in scenario.origin.default_bounds}
    if "metrics" not in hpa.model_fields_set:
        guesses["targetCPUUtilizationPercentage"] = target
    if guesses:
        yield _sentence(f"an HPA with {' and '.join(guesses.values())}", ", ".join(f"hpa.{name}" for name in guesses))


def _sentence(guess: str, setting: str) -> str:
    return f"Assumed: {guess} ({setting})."
