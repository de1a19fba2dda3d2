"""What the cluster backend cannot honour. It refuses each by name rather than measure something else."""

from collections.abc import Iterator, Sequence

from capsim.autoscalers.contract import Signal
from capsim.errors import InputError
from capsim.kube.cluster import ClusterSettings
from capsim.live.k6 import beyond_k6
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.services.echo.config import MAX_WORK_MS

SHORTEST_WARMUP = 20
"""Seconds: the predictor restarts, and the HPA is created, during the warm-up."""
LONGEST_SHUTDOWN = 30
MOST_PODS = 90
"""A kubelet runs 110, and the cluster needs some for itself."""


def refuse_unsupported(scenario: Scenario, curve: LoadCurve, on_own_cluster: bool = True) -> None:
    if scenario.live and scenario.live.url is None:
        raise InputError("A live run needs live.url, the address that a pod would call, such as http://web.shop.svc/.")
    of_the_subject = () if scenario.live else _of_echo(scenario, on_own_cluster)
    _refuse([*_of_the_load(scenario, curve, on_own_cluster), *of_the_subject, *_of_the_cluster(scenario)])


def refuse_undeployable(scenario: Scenario, on_own_cluster: bool) -> None:
    """Deploying echo sends no load."""
    _refuse([*_of_echo(scenario, on_own_cluster), *_of_the_cluster(scenario)])


def refuse_resizing(standing: Scenario, wanted: Sequence[Scenario]) -> None:
    """The user's Deployment is measured as it stands, so no setting may say otherwise, or differ between arms."""
    first = wanted[0].workload
    fixed = first.changed(**{key: getattr(standing.workload, key) for key in ("cpu_request", "cpu_limit")})
    keys = {key: None for one in wanted for key, value in one.workload if value != getattr(fixed, key)}
    _refuse([f"workload.{key}: your Deployment runs as it is, and capsim never changes it" for key in keys])


def _refuse(found: Sequence[str]) -> None:
    if faults := "".join(f"  {fault}\n" for fault in found):
        raise InputError(f"The cluster backend cannot honour:\n{faults}Change these with --set, or use --backend sim.")


def _of_the_load(scenario: Scenario, curve: LoadCurve, on_own_cluster: bool) -> Iterator[str]:
    load = scenario.load
    if load.arrivals == "poisson":
        yield "load.arrivals: k6 spaces arrivals evenly"
    if load.warmup < SHORTEST_WARMUP:
        yield f"load.warmup: it must be at least {SHORTEST_WARMUP}s"
    yield from beyond_k6(scenario, curve, as_job=not on_own_cluster)


def _of_echo(scenario: Scenario, on_own_cluster: bool) -> Iterator[str]:
    workload, hpa = scenario.workload, scenario.hpa
    if workload.routing != "random":
        yield "workload.routing: a Service picks a pod at random"
    if workload.sidecars:
        yield "workload.sidecars: echo runs alone in its pod"
    if workload.ordered_start:
        yield "workload.ordered_start: echo is a Deployment, whose pods start together"
    if workload.cpu_request is None:
        yield "workload.cpu_request: without one the HPA has no utilisation to act on"
    if workload.service_time * 1000 > MAX_WORK_MS:
        yield f"workload.service_time: echo does at most {MAX_WORK_MS // 1000}s of work a request"
    if workload.shutdown > LONGEST_SHUTDOWN:
        yield f"workload.shutdown: old pods must be gone within {LONGEST_SHUTDOWN}s, to make room for the next arm"
    if on_own_cluster and hpa.max_replicas > MOST_PODS:
        yield f"hpa.maxReplicas: one node has room for {MOST_PODS} pods"
    for metric in hpa.metrics:
        if metric.signal is not Signal.CPU or metric.container not in (None, workload.container):
            yield f"hpa.metrics: only echo's CPU is measured, not '{metric.container or metric.name}'"
    if hpa.behavior and any(rules and rules.tolerance is not None for _, rules in hpa.behavior):
        yield "hpa.behavior: Kubernetes 1.34 ignores a tolerance"


def _of_the_cluster(scenario: Scenario) -> Iterator[str]:
    if scenario.custom_autoscaler:
        yield "custom_autoscaler: a cluster runs its own HPA controller"
    if scenario.nodes:
        yield "nodes: they, their scheduler and their maintenance are only simulated; a real cluster has its own"
    live = scenario.live
    free = "initial_replicas" if not live else "scrape_interval" if live.prometheus else None
    for name, value in scenario.cluster:
        if name != free and name in scenario.cluster.model_fields_set and value != getattr(ClusterSettings(), name):
            yield f"cluster.{name}: a real cluster has its own"
