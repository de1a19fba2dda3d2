"""What must be true of a cluster before the load starts."""

import time
from collections.abc import Iterator
from contextlib import suppress

from capsim.clients.kubernetes import KubeError, Manifest
from capsim.clients.prometheus import PrometheusError
from capsim.control.queries import over_window
from capsim.errors import CapsimError, InputError
from capsim.live.nodes import METRICS_API, NodeCpu
from capsim.live.own_workload import opening_floor
from capsim.live.target import Target
from capsim.live.waiting import wait_until
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks

_CLOCK_SLACK = 1.0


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
                (target.prometheus.series if name == "rate_by_pod" else target.prometheus.value)(over_window(query, 60))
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
