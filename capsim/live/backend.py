"""The cluster backend: echo or the user's own workload, on capsim's kind cluster or any other."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Literal

from capsim.clients.kubernetes import Manifest
from capsim.inputs.layers import with_manifests
from capsim.live import echo, preflight
from capsim.live.claim import Claim
from capsim.live.cluster import Cluster
from capsim.live.deploying import Deployer
from capsim.live.environment import Site
from capsim.live.image import check_image_source
from capsim.live.nodes import runs_on_this_host
from capsim.live.own_workload import OwnWorkload, changed_fields, opening_floor, read_workload
from capsim.live.run import LiveRun, Rig, Subject
from capsim.live.sites import cluster_at
from capsim.live.support import refuse_resizing, refuse_unsupported
from capsim.live.target import Target
from capsim.live.tools import require_tools
from capsim.live.undo import EchoUndo, WorkloadUndo
from capsim.scenario.arms import Arm, Run
from capsim.services import hpa_marks
from capsim.units import format_duration


class ClusterBackend:
    name: Literal["cluster"] = "cluster"

    def __init__(self, cluster: Cluster, held: ExitStack) -> None:
        """The cluster is claimed when first needed, and restored when `held` closes."""
        self._cluster, self._held = cluster, held
        self._rig: Rig | None = None

    @cached_property
    def claim(self) -> Claim:
        return self._held.enter_context(self._cluster.claimed(create=True))

    def read_workload(self) -> Sequence[Manifest]:
        return read_workload(self.claim.target)

    def prepare(self, arms: Sequence[Arm]) -> list[Arm]:
        """Provision and deploy whatever is missing. Each run then deploys its own predictor and scaler."""
        versions = require_tools(*self._cluster.tools(sends_load=True))
        target, first, curve = self.claim.target, arms[0].scenario, arms[0].curve
        preflight.check_metrics_api(target, first)
        deployer = Deployer(self._cluster, target, arms)
        own = self._own_workload(arms) if target.live else None
        if target.has_own_monitoring:
            deployer.monitoring()
        preflight.check_prometheus(target)
        subject, is_here = own or self._echo(deployer), runs_on_this_host(target)
        self._rig = Rig(self.claim, subject, self._cluster.load_runner(target), deployer.image, is_here)
        versions |= _versions(target) | {"pod_image": deployer.image}
        return [
            replace(arm, scenario=fitted, versions=versions).with_notes(
                note, *preflight.blind_spots(target, fitted, curve, is_here)
            )
            for arm, (fitted, note) in zip(arms, deployer.fitted, strict=True)
        ]

    def start(self, run: Run) -> LiveRun:
        assert self._rig is not None, "prepare comes first"
        return LiveRun(self._rig, run)

    def _echo(self, deployer: Deployer) -> Subject:
        target = self.claim.target
        mode = echo.current_mode(target)
        self.claim.promise(EchoUndo.of(deployer.fitted[0][0], mode))
        deployer.echo()
        return echo.Echo(target, deployer.image, deployer.calibration.iterations_per_ms)

    def _own_workload(self, arms: Sequence[Arm]) -> Subject:
        target, scenarios, curve = self.claim.target, [arm.scenario for arm in arms], arms[0].curve
        deployment, hpa = read_workload(target)
        preflight.check_no_scaler(target, hpa)
        standing = with_manifests(scenarios[0], [deployment, hpa])
        refuse_resizing(standing, scenarios)
        fields = changed_fields(standing.hpa, [scenario.hpa for scenario in scenarios])
        if any(opening_floor(scenario, curve) > scenario.hpa.min_replicas for scenario in scenarios):
            fields.add("minReplicas")
        undo = WorkloadUndo.of(hpa, fields)

        def record(spec: Manifest | None) -> None:
            self.claim.promise(undo.model_copy(update={"left": spec}))

        record(hpa["spec"])
        target.kube.update(target.hpa, lambda found: hpa_marks.switching(found, "observe"))  # clears stale marks
        return OwnWorkload(target, fields, record)


def open_backend(site: Site, arms: Sequence[Arm], seeds: int, held: ExitStack) -> ClusterBackend:
    """Whatever can be refused without the cluster is, before the user is asked."""
    live, curve = arms[0].scenario.live, arms[0].curve
    for arm in arms:
        refuse_unsupported(arm.scenario, curve, on_own_cluster=site.context is None)
    if site.context is not None:
        check_image_source(site.environment)
    load = f"send up to {curve.peak_rps:.4g} req/s for {len(arms) * seeds} × {format_duration(curve.duration)}"
    cluster = cluster_at(site, _intent(load, arms), live)
    if not site.may_create:
        cluster.connect()
    return ClusterBackend(cluster, held)


def _intent(load: str, arms: Sequence[Arm]) -> str:
    """All that a run does to a cluster of the user's."""
    monitoring, lasting = "Prometheus and kube-state-metrics", "which stay until `capsim undeploy`"
    if (live := arms[0].scenario.live) is None:
        return f"deploy echo, a predictor, a scaler, {monitoring}, {lasting}, and {load} from a Job"
    changes = f"change the HPA {live.hpa_name}"
    if any(arm.scenario.policy(arm.mode.policy).scales_directly for arm in arms):
        changes += f" and scale the Deployment {live.deployment} up"
    intent = f"{load} to {live.method} {live.url} from a Job, and run a predictor and a scaler that {changes} meanwhile"
    return intent if live.prometheus else f"{intent}. It will also deploy {monitoring}, {lasting}"


def _versions(target: Target) -> dict[str, str]:
    versions = {"kubernetes": target.kube.version(), **target.environment.images}
    if version := target.prometheus.version():
        versions["prometheus"] = version
    return versions | ({"node_image": target.environment.node_image} if target.is_own else {"context": target.context})
