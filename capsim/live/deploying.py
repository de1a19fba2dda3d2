"""Puts capsim's parts on a cluster, switches and lists them, and takes them off. Every step is safe to repeat."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from pydantic import ValidationError

from capsim.clients.kubernetes import Manifest, Ref
from capsim.clients.names import check_object_name
from capsim.control.publishing import FOLLOWS, THE_CHARTS
from capsim.errors import CapsimError, InputError
from capsim.inputs.layers import Loaded
from capsim.live import daemons, echo, support
from capsim.live.adapter import remove_adapter
from capsim.live.claim import ClusterBusyError, lease_of
from capsim.live.clusters import ExistingCluster, LiveCluster, cluster_at
from capsim.live.echo import EchoCalibration
from capsim.live.environment import Site, local_url
from capsim.live.fitting import fit
from capsim.live.image import check_image_source
from capsim.live.kind import METRICS_SERVER
from capsim.live.machine import measure_machine
from capsim.live.maint import deploy_scheduler, remove_bindings
from capsim.live.manifests import is_capsims, made, remove, remove_namespace
from capsim.live.own_workload import read_workload
from capsim.live.sampling import followed_reason, hpa_reason
from capsim.live.target import Target
from capsim.live.waiting import wait_until
from capsim.progress import log
from capsim.questions import never_asking
from capsim.scenario.arms import Arm, arms_on_cluster
from capsim.scenario.defaults import assumed_scrape
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.services import hpa_marks
from capsim.services.daemon import daemon_name
from capsim.services.scaler import ScalerConfig

_URLS = {
    "echo": f"{local_url('echo')}/work?ms=5",
    "prometheus": local_url("Prometheus"),
    "grafana": f"{local_url('Grafana')}/d/capsim",
}
_IN_ORDER = ("monitoring", "echo", "predictor", "scaler", "maint")
"""The parts, each a method of `Deployer`."""
_DEPLOYMENTS = ("echo", "prometheus", "kube-state-metrics", "grafana", "predictor", "scaler", "maint-scheduler")


def deploy(site: Site, loaded: Loaded, parts: Collection[str], observe: bool) -> Generator[str, None, None]:
    """A line for each part as it is deployed. With no `parts`, all that the scenario needs."""
    if loaded.arms[0].scenario.scaler.delivery == "metric" and (not parts or {"predictor", "scaler"} & set(parts)):
        raise InputError(
            "With scaler.delivery=metric capsim does not touch your autoscaler. Add --render and apply what it prints, "
            "try it on echo with `capsim run --backend cluster`, or --set scaler.delivery=floor."
        )
    arm = arm_to_deploy(loaded, from_cluster=site.context is not None)
    live = arm.scenario.live
    if live and "echo" in parts:
        raise InputError("The scenario's `live` section takes echo's place. Deploy the predictor and the scaler.")
    if not live:
        support.refuse_undeployable(arm.scenario, on_own_cluster=site.context is None)
    unneeded = ["echo", *(["monitoring"] if live.prometheus else [])] if live else []
    chosen = [part for part in _IN_ORDER if (part in parts if parts else part not in (*unneeded, "maint"))]
    if site.context is not None and chosen != ["monitoring"]:
        check_image_source(site.environment)
    intent = f"deploy {', '.join(chosen)}"
    if live and "scaler" in chosen and not observe:
        intent += f", and set the floor of the HPA {live.hpa_name} from now on"
    if "maint" in chosen:
        intent += ", and give its scheduler the rights of kube-scheduler in the whole cluster"
    cluster = cluster_at(site, intent, live)
    with cluster.claimed(create=True) as claim:
        target = claim.target
        arm = arm_as_it_stands(loaded, arm, target) if live else arm
        deployer = Deployer(cluster, target, [arm])
        for part in chosen:
            if live and part == "predictor":
                support.check_prometheus(target)
            getattr(deployer, part)()
            yield f"Deployed {part}."
        if "echo" in chosen:
            announce(Remarks([deployer.fitted[0][1]]))
        target.kube.update(target.hpa, hpa_marks.own_target_back)
        if "scaler" in chosen:
            _start_scaler(target, "observe" if observe else "predictive" if arm.mode.acts else "reactive")


def _start_scaler(target: Target, mode: hpa_marks.ScalerMode) -> None:
    if (hpa := target.kube.get(target.hpa)) is None:
        return
    goes_on = mode != "observe" and hpa_marks.mode_of(hpa) != "observe"
    if goes_on and (writer := hpa_marks.other_writer(hpa)):
        left = f"The scaler leaves the HPA to {writer}, which changed it. `capsim mode predictive` ends that."
        announce(Remarks(warnings=[left]))
    elif goes_on and hpa_marks.kept_floor(hpa):
        kept = f"The mode stays, and so does the floor of {hpa_marks.base_of(hpa)} that another writer set."
        announce(Remarks(warnings=[f"{kept} `capsim mode {mode}` ends that."]))
    else:
        daemons.set_mode(target, mode)


def arm_to_deploy(loaded: Loaded, *, from_cluster: bool) -> Arm:
    """Says what is assumed of its scrapes. `from_cluster` is whether a user's workload will be read from there."""
    arm = _only_arm(loaded)
    if not (arm.scenario.is_on_hpa or arm.is_followed):
        keda = " With scaler.delivery=metric, --render amends a ScaledObject." * bool(arm.scenario.keda)
        section = arm.scenario.autoscaler_section
        raise InputError(f"{section} is only simulated. Leave it out, to deploy beside an HPA.{keda}")
    announce(arm.remarks.since(Remarks(arm.scenario.origin.notes)))
    if arm.scenario.live and loaded.layers.manifests and from_cluster:
        raise InputError("With --context your workload is read from the cluster. Drop --manifest, or --context.")
    return arm


@never_asking()
def arm_as_it_stands(loaded: Loaded, earlier: Arm, target: Target) -> Arm:
    """With the user's Deployment and HPA from the cluster. Says whatever is new since the `earlier` one."""
    arm = _only_arm(loaded.replacing_manifests(read_workload(target)))
    announce(arm.remarks.since(earlier.remarks))
    return arm


def _only_arm(loaded: Loaded) -> Arm:
    arm, *others = arms_on_cluster(loaded.arms)
    if others:
        raise InputError(f"--policy {loaded.modes} names several, and one predictor runs one. Choose one.")
    if arm.mode.is_bound:
        raise InputError("The oracle knows the load only in an experiment. Deploy another, such as adaptive.")
    return arm.with_notes(*arm.scenario.origin.notes, *assumed_scrape(arm.scenario))


class Deployer:
    """Deploys the first of `arms`. With echo, it fits them all to the machine alike."""

    def __init__(self, cluster: LiveCluster, target: Target, arms: Sequence[Arm]) -> None:
        self._cluster, self._target, self._curve = cluster, target, arms[0].curve
        self._requested = [
            one.changed(load=one.load.changed(arrivals=self._curve.spacing(one.load, "even")))
            for one in (arm.scenario for arm in arms)
        ]
        self._policy = arms[0].mode.policy

    @cached_property
    def image(self) -> str:
        return self._cluster.pod_image(self._target)

    @cached_property
    def fitted(self) -> list[tuple[Scenario, str]]:
        """Each scenario as this cluster runs it, and what had to change."""
        if self._target.live:
            return [(one, f"The Deployment {self._target.name} runs as it is.") for one in self._requested]
        machine, overhead = measure_machine(self._target), self.calibration.overhead
        return [fit(one, self._curve.peak_rps, machine, overhead, peers=self._requested) for one in self._requested]

    def monitoring(self) -> None:
        target = self._target
        daemons.deploy_monitoring(target, grafana := target.is_own and target.environment.grafana)
        if target.is_own:
            dashboard = f"{local_url('Grafana')}/d/capsim" if grafana else "none, as Grafana is off."
            log.info(f"Prometheus: {local_url('Prometheus')}\nDashboard: {dashboard}")

    def echo(self) -> None:
        target, mode = self._target, echo.current_mode(self._target)
        scenario, _ = self.fitted[0]
        echo.apply_hpa(target, scenario.hpa, mode)
        # The last run may have left pods that wait minutes for their next restart.
        may_back_off = any(service.workload.liveness for service in scenario.all_services)
        for rate in (None, self._curve.opening_rps) if may_back_off else (self._curve.opening_rps,):
            echo.deploy_echo(target, self.image, self.calibration.iterations_per_ms, scenario, rate)
        for called, hpa in echo.scaled_callees(target, scenario):
            echo.apply_hpa(called, hpa, "reactive")
        log.info(f"Echo: {target.url}/work?ms={scenario.workload.service_time * 1000:g}")

    def predictor(self) -> None:
        target = self._target
        if not target.live and not echo.stored_calibration(target, self.image):
            self.echo()  # the predictor needs echo's fitted size, and measuring that replaces echo's pods
        daemons.roll_out(target, daemons.predictor_objects(target, self.image, self.fitted[0][0], self._policy))

    def scaler(self) -> None:
        daemons.deploy_scaler(self._target, self.image, self._requested[0], self._policy)

    def maint(self) -> None:
        deploy_scheduler(self._target, self.image)

    @cached_property
    def calibration(self) -> EchoCalibration:
        if stored := echo.stored_calibration(self._target, self.image):
            return stored
        log.info("Measuring echo's speed and overhead on this cluster.")
        return echo.calibrate(self._target, self.image)


def switch_mode(site: Site, mode: hpa_marks.ScalerMode, hpa: str | None) -> Generator[str, None, None]:
    """Of a user's `hpa`, or of echo's. A line says what came of it."""
    try:
        hpa = hpa if hpa is None else check_object_name(hpa)
    except ValueError as error:
        raise InputError(f"--hpa: {error}.") from None
    cluster = cluster_at(site, f"set the mode of {f'the HPA {hpa}' if hpa else 'echo'} to {mode}")
    with cluster.claimed(everywhere=False) as claim:  # no run elsewhere may hold up the off switch
        target = claim.target
        ref = target.hpa._replace(name=hpa or target.hpa.name)
        found = target.kube.get(ref) or {"metadata": {}}
        if (predictor := hpa_marks.mark(found, FOLLOWS)) == THE_CHARTS:
            yield _switch_metric(target, ref, found, is_on=mode == "predictive")
            return
        if predictor:
            raise InputError(
                f"The HPA {ref.name} follows a metric, and has no scaler and no mode. To switch the policy off, scale "
                f"the Deployment {predictor} to 0 replicas, and to switch it on, to 1."
            )
        daemons.set_mode(target, mode, ref)
        base = hpa_marks.mark(target.kube.get(ref) or {"metadata": {}}, hpa_marks.BASE)
    yield f"The mode is {mode}" + (f", and the base floor is {base}." if base else ".")
    if mode != "predictive":
        return
    is_users = bool(hpa) and ref != target.hpa
    names = {
        part: daemon_name(hpa or "", part) if is_users else target.name_of(part) for part in ("predictor", "scaler")
    }
    lacking = [part for part, name in names.items() if not target.kube.get(target.deployment()._replace(name=name))]
    if not lacking:
        return
    if is_users and "scaler" in lacking and (install := _claimant(target, ref)):
        yield f"The install {install} looks after it."
        return
    chart = ", or give the chart a policy for it" * is_users
    announce(
        Remarks(warnings=[f"The floor will not move until you run `capsim deploy {part}`{chart}." for part in lacking])
    )


def _claimant(target: Target, ref: Ref) -> str | None:
    """The chart's scaler claims an HPA within a second or two of its being switched on."""

    def claim() -> str:
        return hpa_marks.mark(target.kube.get(ref) or {"metadata": {}}, hpa_marks.CLAIM)

    with suppress(CapsimError):
        wait_until(claim, 4, "")
    return claim() or None


def _switch_metric(target: Target, ref: Ref, hpa: Manifest, is_on: bool) -> str:
    """On both, since KEDA copies a ScaledObject's annotations only when something else has changed."""
    switch = {"metadata": {"annotations": {hpa_marks.OFF: "false" if is_on else "true"}}}
    for owner in hpa["metadata"].get("ownerReferences", []):
        target.kube.patch(Ref(owner["apiVersion"], owner["kind"], ref.namespace, owner["name"]), switch)
    target.kube.patch(ref, switch)
    return "The HPA follows the policy." if is_on else "The HPA follows your own rule, and the policy is only observed."


def undeploy(site: Site) -> Generator[str, None, None]:
    """A line for each thing done."""
    cluster = cluster_at(site, "remove what it made there, and nothing else")
    target = cluster.connect()
    if isinstance(cluster, ExistingCluster) and not cluster.has_namespace():
        yield f"There is no namespace {target.namespace}, so there is nothing to remove."
        return
    with cluster.claimed():
        yield from _remove_all(target)
    if not cluster.is_own:
        why = remove_namespace(target)
        yield f"The namespace {target.namespace} stays: {why}." if why else "Removed the namespace."


def _remove_all(target: Target) -> Iterator[str]:
    """The HPAs come first, so that a failure later leaves no floor raised."""
    for ref in _scaled_hpas(target):
        if (hpa := target.kube.get(ref)) and not is_capsims(hpa):
            hpa_marks.release(target.kube, ref)
            yield f"Restored the HPA {ref.name}."
    for hpa in target.kube.items(target.hpa._replace(name=None)):  # also where the scaler was Git's, or is gone
        if hpa_marks.own_target_back(hpa):
            target.kube.update(target.hpa._replace(name=(name := hpa["metadata"]["name"])), hpa_marks.own_target_back)
            yield f"Gave the HPA {name} its own CPU target back."
        if predictor := hpa_marks.mark(hpa, FOLLOWS):
            yield f"The HPA {hpa['metadata']['name']} still follows {predictor}. Remove that as its rendered file says."
    remove_adapter(target)
    removed = [f"Removed {ref.kind} {ref.name}." for ref in (*remove(target), *remove_bindings(target))]
    yield from removed or [f"Nothing in the namespace {target.namespace} is capsim's."]


def _scaled_hpas(target: Target) -> Iterator[Ref]:
    for config_map in made(target, "v1", "ConfigMap"):
        with suppress(ValidationError):  # it is some other part's
            config = ScalerConfig.model_validate_json(config_map.get("data", {}).get("config.json", ""))
            yield target.hpa._replace(name=config.hpa.name)


class Deployed(NamedTuple):
    target: Target
    parts: list[tuple[str, str]]
    """The name of each, and its state in words."""


def what_is_deployed(site: Site) -> Deployed | None:
    """None if capsim's own cluster was never set up. There it first restores what a killed command left."""
    cluster = cluster_at(site, intent=None)
    if cluster.is_own and not site.environment.cluster_was_set_up:
        return None
    target = cluster.connect()
    if cluster.is_own and target.kube.get(lease_of(target)):
        with suppress(ClusterBusyError), cluster.claimed():
            pass
    return Deployed(target, list(_describe(target)))


def _describe(target: Target) -> Iterator[tuple[str, str]]:
    yield "Kubernetes", target.kube.version()
    if target.is_own:
        parts = (*_DEPLOYMENTS, *sorted(echo.called_deployments(target)))
        found = {ref.name: target.kube.get(ref) for ref in (METRICS_SERVER, *map(target.deployment, parts))}
    else:
        found = {one["metadata"]["name"]: one for one in made(target, "apps/v1", "Deployment")}
    for name, deployment in found.items():
        if deployment is None:
            yield str(name), "not deployed"
        else:
            ready = f"{deployment['status'].get('readyReplicas', 0)}/{deployment['spec']['replicas']} ready"
            yield str(name), f"{ready}  {_URLS.get(str(name), '')}".rstrip()
    for hpa in target.kube.items(target.hpa._replace(name=None)):
        if predictor := hpa_marks.mark(hpa, FOLLOWS):
            yield f"HPA {hpa['metadata']['name']}", f"follows {predictor}; {followed_reason(hpa, None)}"
        elif hpa_marks.mark(hpa, hpa_marks.MODE):
            writer = hpa_marks.other_writer(hpa)
            mode = hpa_marks.mode_of(hpa) + (f", but left to {writer}" if writer else "")
            bounds = f"floor {hpa_marks.floor_of(hpa)}, maximum {hpa['spec']['maxReplicas']}"
            yield f"HPA {hpa['metadata']['name']}", f"{mode}; {bounds}; {hpa_reason(hpa)}"
    if lease := target.kube.get(lease_of(target)):
        holder, heard = (lease["spec"].get(key) for key in ("holderIdentity", "renewTime"))
        yield "claimed by", f"{holder}, last heard at {heard}"
