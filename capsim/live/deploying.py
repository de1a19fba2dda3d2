"""Puts the parts of the control loop on a cluster. Every step is safe to repeat."""

from collections.abc import Sequence
from functools import cached_property

from capsim.live import daemons, echo
from capsim.live.calibration import Calibration, calibrate, stored_calibration
from capsim.live.cluster import Cluster
from capsim.live.environment import local_url
from capsim.live.fitting import fit
from capsim.live.maint.scheduler import deploy_scheduler
from capsim.live.nodes import measure_machine
from capsim.live.target import Target
from capsim.progress import log
from capsim.scenario.arms import Arm
from capsim.scenario.model import Scenario


class Deployer:
    """Deploys the first of `arms`. With echo, it fits them all to the machine alike."""

    def __init__(
        self,
        cluster: Cluster,
        target: Target,
        arms: Sequence[Arm],
    ) -> None:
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
        replicas = scenario.service.initial_replicas(self._curve.opening_rps)
        echo.apply_hpa(target, scenario.hpa, mode)
        echo.deploy_echo(target, self.image, self.calibration.iterations_per_ms, scenario.workload, replicas)
        log.info(f"Echo: {target.url}/work?ms={scenario.workload.service_time * 1000:g}")

    def predictor(self) -> None:
        target = self._target
        if not target.live and not stored_calibration(target, self.image):
            self.echo()  # the predictor needs echo's fitted size, and measuring that replaces echo's pods
        daemons.deploy(target, daemons.predictor_objects(target, self.image, self.fitted[0][0], self._policy))

    def scaler(self) -> None:
        daemons.deploy_scaler(self._target, self.image, self._requested[0], self._policy)

    def maint(self) -> None:
        deploy_scheduler(self._target, self.image)

    @cached_property
    def calibration(self) -> Calibration:
        if stored := stored_calibration(self._target, self.image):
            return stored
        log.info("Measuring echo's speed and overhead on this cluster.")
        return calibrate(self._target, self.image)
