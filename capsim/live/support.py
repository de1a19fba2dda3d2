"""What a live run cannot honour in a scenario or a cluster. It refuses each by name, before any load."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.clients.kubernetes import KubeError, Manifest
from capsim.clients.prometheus import PrometheusError
from capsim.control.queries import over_window
from capsim.errors import CapsimError, InputError
from capsim.kube.cluster import ClusterSettings
from capsim.kube.workload import Workload
from capsim.live.called import called_services
from capsim.live.k6 import beyond_k6
from capsim.live.machine import METRICS_API, NodeCpu
from capsim.live.own_workload import opening_floor
from capsim.live.target import Target
from capsim.live.waiting import wait_until
from capsim.scenario.arms import Arm
from capsim.scenario.called import CalledService
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import ONLY_ON_NODES, Scenario
from capsim.services import hpa_marks
from capsim.services.echo import MAX_WORK_MS

_SHORTEST_WARMUP = 20
"""Seconds: the predictor restarts, and the HPA is created, during the warm-up."""
_LONGEST_SHUTDOWN = 30
_MOST_PODS = 90
"""A kubelet runs 110, and the cluster needs some for itself."""

_CLOCK_SLACK = 1.0


def refuse_unsupported(scenario: Scenario, curve: LoadCurve, on_own_cluster: bool = True) -> None:
    if scenario.live and scenario.live.url is None:
        raise InputError("A live run needs live.url, the address that a pod would call, such as http://web.shop.svc/.")
    of_the_subject = _of_own_workload(scenario) if scenario.live else _of_echo(scenario, on_own_cluster)
    _refuse([*_of_the_load(scenario, curve, on_own_cluster), *of_the_subject, *_of_the_cluster(scenario)])


def refuse_unfollowable(arm: Arm, on_own_cluster: bool) -> None:
    if not arm.is_followed:
        return
    if arm.scenario.live or not on_own_cluster:
        raise InputError(
            "With scaler.delivery=metric, a live run needs the cluster's one external metrics API, so it runs only on "
            "capsim's own cluster, with echo. Drop --context and `live`, use --backend sim, or --set "
            "scaler.delivery=floor."
        )
    if arm.scenario.scaler.scrape_interval != (usual := ClusterSettings().scrape_interval):
        _refuse([f"scaler.scrape_interval: capsim's Prometheus scrapes every {usual:g}s"])
    arm.following()


def refuse_undeployable(scenario: Scenario, on_own_cluster: bool) -> None:
    """Deploying echo sends no load."""
    _refuse([*_of_echo(scenario, on_own_cluster), *_of_the_cluster(scenario)])


def refuse_resizing(standing: Scenario, wanted: Sequence[Scenario]) -> None:
    """The user's Deployment is measured as it stands, so no setting may say otherwise, or differ between arms."""
    first = wanted[0].workload
    fixed = first.changed(**{key: getattr(standing.workload, key) for key in ("cpu_request", "cpu_limit")})
    keys = {key: None for one in wanted for key, value in one.workload if value != getattr(fixed, key)}
    cause = "your Deployment runs as it is, and capsim never changes it"
    _refuse([f"workload.{key}: {cause}" for key in keys if key not in ONLY_ON_NODES])


def _refuse(found: Sequence[str]) -> None:
    if faults := "".join(f"  {fault}\n" for fault in found):
        raise InputError(f"The cluster backend cannot honour:\n{faults}Change these with --set, or use --backend sim.")


def _of_the_load(scenario: Scenario, curve: LoadCurve, on_own_cluster: bool) -> Iterator[str]:
    load = scenario.load
    if load.arrivals == "poisson":
        yield "load.arrivals: k6 spaces arrivals evenly"
    if load.warmup < _SHORTEST_WARMUP:
        yield f"load.warmup: it must be at least {_SHORTEST_WARMUP}s"
    yield from beyond_k6(scenario, curve, as_job=not on_own_cluster)


def _of_own_workload(scenario: Scenario) -> Iterator[str]:
    if scenario.workload.routing == "sticky":
        yield "workload.routing: k6 keeps connections only to echo, and opens one for each request to your workload"


def _of_echo(scenario: Scenario, on_own_cluster: bool) -> Iterator[str]:
    yield from _of_an_echo(scenario.workload, scenario.hpa, routings=("random", "sticky"))
    called = {service.name: scenario.services[service.name] for service in called_services(scenario)}
    for name, service in called.items():
        yield from (f"services.{name}.{fault}" for fault in _of_a_called_echo(service))
    if on_own_cluster and sum(one.autoscaler.max_replicas for one in scenario.all_services) > _MOST_PODS:
        yield f"hpa.maxReplicas: one node has room for {_MOST_PODS} pods" + ", of all services together" * bool(called)


def _of_a_called_echo(service: CalledService) -> Iterator[str]:
    yield from _of_an_echo(service.workload, service.hpa, routings=("random",))
    if service.keda or service.knative:
        yield f"{'keda' if service.keda else 'knative'}: a cluster runs its own HPA controller"
    if service.client.retries and service.client.budget is not None:
        yield "client.budget: its callers' pods share nothing, so none knows how many retries are under way"


def _of_an_echo(workload: Workload, hpa: HpaSpec, routings: Sequence[str]) -> Iterator[str]:
    if workload.routing not in routings:
        yield f"workload.routing: a Service picks a pod at random for each connection; use {' or '.join(routings)}"
    if workload.readiness and workload.readiness.success_threshold > 1:
        yield "workload.readiness.successThreshold: above 1, a new pod would turn Ready later than workload.startup"
    if workload.sidecars:
        yield "workload.sidecars: echo runs alone in its pod"
    if workload.ordered_start:
        yield "workload.ordered_start: echo is a Deployment, whose pods start together"
    if workload.cpu_request is None:
        yield "workload.cpu_request: without one the HPA has no utilisation to act on"
    if workload.service_time * 1000 > MAX_WORK_MS:
        yield f"workload.service_time: echo does at most {MAX_WORK_MS // 1000}s of work a request"
    if workload.shutdown > _LONGEST_SHUTDOWN:
        yield f"workload.shutdown: old pods must be gone within {_LONGEST_SHUTDOWN}s, to make room for the next arm"
    for metric in hpa.metrics:
        if metric.signal is not Signal.CPU or metric.container not in (None, workload.container):
            yield f"hpa.metrics: only echo's CPU is measured, not '{metric.container or metric.name}'"
    if hpa.behavior and any(rules and rules.tolerance is not None for _, rules in hpa.behavior):
        yield "hpa.behavior: Kubernetes 1.34 ignores a tolerance"


def _of_the_cluster(scenario: Scenario) -> Iterator[str]:
    if not scenario.is_on_hpa:
        yield f"{scenario.autoscaler_section}: a cluster runs its own HPA controller"
    if scenario.queue:
        yield "queue: k6 sends requests, and there is no broker to hold messages"
    if scenario.nodes:
        yield "nodes: they, their scheduler and their maintenance are only simulated; a real cluster has its own"
    if scenario.node_pools:
        yield "node_pools: they and their node autoscaler are only simulated; a real cluster has its own"
    if scenario.headroom:
        yield "headroom: pause pods are only simulated, on node_pools"
    for neighbour in scenario.neighbours:
        yield f"{neighbour.key('load')}: k6 sends one load, and a neighbour is only simulated"
    live = scenario.live
    free = ("initial_replicas", "opens_with_new_pods") if not live else ("scrape_interval",) if live.prometheus else ()
    for name, value in scenario.cluster:
        if name not in free and name in scenario.cluster.model_fields_set and value != getattr(ClusterSettings(), name):
            yield f"cluster.{name}: a real cluster has its own"


def check_metrics_api(target: Target, scenario: Scenario) -> None:
    if not any(metric.type.endswith("Resource") for metric in scenario.hpa.metrics):
        return
    try:
        target.kube.data(METRICS_API)
    except KubeError as error:
        if error.status == 404:
            raise CapsimError(
                "The cluster has no metrics API, so no HPA can read CPU. Install metrics-server."
            ) from None


def check_no_scaler(target: Target, hpa: Manifest) -> None:
    """Two scalers would read the same mode."""
    if target.kube.get(target.deployment("scaler")) or hpa_marks.mode_of(hpa) != "observe":
        raise CapsimError(
            f"A scaler already looks after the HPA {target.hpa.name}, and an experiment needs its own. Remove that one "
            f"with `capsim undeploy` or in Git, and run `capsim mode observe --hpa {target.hpa.name}` on this context."
        )


def check_prometheus(target: Target) -> None:
    """It answers, takes every query, and keeps the same time as this host."""
    failures: list[PrometheusError] = []

    def answers() -> bool:
        try:
            return bool(target.prometheus.series("vector(1)"))
        except PrometheusError as error:
            failures.append(error)
            return False

    try:
        wait_until(answers, 15, "", interval=1)  # a Service takes a moment to reach a pod that has just turned Ready
    except CapsimError:
        fix = "Run `capsim deploy monitoring`." if target.has_own_monitoring else "Check live.prometheus."
        raise CapsimError(f"Prometheus does not answer. {' '.join(map(str, failures[-1:]))}\n{fix}") from None
    for name, query in target.live.queries if target.live else ():
        try:
            if query:
                (target.prometheus.series if name.endswith("_by_pod") else target.prometheus.value)(
                    over_window(query, 60)
                )
        except PrometheusError as error:
            raise InputError(f"live.queries.{name} does not work. {error}") from None
    before, theirs, after = time.time(), target.prometheus.value("vector(time())"), time.time()
    if theirs and not before - _CLOCK_SLACK <= theirs <= after + _CLOCK_SLACK:
        raise CapsimError(
            f"This machine's clock is {(before + after) / 2 - theirs:+.1f} s off the cluster's, "
            "so requests would land in the wrong rows. Synchronise it."
        )


def blind_spots(target: Target, scenario: Scenario, curve: LoadCurve, is_on_this_host: bool) -> Iterator[str]:
    """What the run cannot check or make equal here."""
    sees_nodes = False
    with suppress(CapsimError):
        sees_nodes = is_on_this_host or bool(NodeCpu(target).busy())
    if not sees_nodes:
        yield "This context cannot read the nodes' CPU, so a saturated node would go unnoticed."
    if not target.live:
        return
    if not target.queries.rate_by_pod:
        yield "Without live.queries.rate_by_pod, ready pods that get no traffic would go unnoticed."
    if scenario.service.initial_replicas(curve.opening_rps) > opening_floor(scenario, curve):
        yield "Without workload.service_time, each arm starts from the HPA's floor, whatever the opening rate needs."
