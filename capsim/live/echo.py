"""Echo and its HPA on the cluster, and how each arm gets new ones."""

import json
import math
import random
import time

from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.clients.kubernetes import Manifest
from capsim.kube.workload import Workload
from capsim.live import manifests
from capsim.live.cpu_account import account_for_cpu
from capsim.live.k6 import Sample
from capsim.live.target import Target
from capsim.live.waiting import sleep_until, wait_for_rollout
from capsim.progress import log
from capsim.scenario.arms import Arm
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks
from capsim.services.cpu_target import own_target_back
from capsim.services.echo.config import EchoConfig
from capsim.units import millicores


def deploy_echo(target: Target, image: str, iterations_per_ms: float, workload: Workload, replicas: int) -> None:
    shared = {name: getattr(workload, name) for name in EchoConfig._fields if name in Workload.model_fields}
    cpu = {"requests": workload.cpu_request, "limits": workload.cpu_limit}
    objects = manifests.render(
        target,
        "echo",
        image=image,
        replicas=replicas,
        container=workload.container,
        config=json.dumps(EchoConfig(iterations_per_ms, **shared)._asdict()),
        resources={kind: {"cpu": f"{millicores(cores)}m"} for kind, cores in cpu.items() if cores},
        startup=math.ceil(workload.startup),
        grace_period=math.ceil(workload.grace_period),
    )
    manifests.apply(target, objects)
    wait_for_rollout(target.kube, target.deployment(), timeout=180 + workload.startup)


def apply_hpa(target: Target, spec: HpaSpec, mode: hpa_marks.ScalerMode) -> None:
    base = str(spec.min_replicas)
    marks = dict.fromkeys(hpa_marks.ALL, "") | {hpa_marks.MODE: mode, hpa_marks.BASE: base, hpa_marks.WRITTEN: base}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target.name}
    hpa = target.hpa.manifest({"annotations": marks}, spec={"scaleTargetRef": deployment, **spec.as_manifest()})
    target.kube.update(target.hpa, own_target_back)  # or the annotation would outlive the target that it records
    manifests.apply(target, [hpa])


def current_mode(target: Target) -> hpa_marks.ScalerMode:
    hpa = target.kube.get(target.hpa)
    return hpa_marks.mode_of(hpa) if hpa else "predictive"


class Echo:
    """The subject of an experiment that is capsim's own, and so can be replaced at will."""

    def __init__(self, target: Target, image: str, iterations_per_ms: float) -> None:
        self._target, self._image, self._iterations_per_ms = target, image, iterations_per_ms

    def settle(self, arm: Arm) -> None:
        """Each arm starts with no HPA history, and with pods of the same age and empty queues."""
        scenario = arm.scenario
        replicas = scenario.service.initial_replicas(arm.curve.opening_rps)
        log.info(f"Settling: no HPA history, and {replicas} new pods.")
        self._target.kube.delete(self._target.hpa)
        # The controller forgets an HPA only when a tick finds it gone, so the next one must not come too soon.
        earliest_zero = time.time() + 2 * scenario.cluster.hpa_period + 2
        for count in (0, replicas):
            deploy_echo(self._target, self._image, self._iterations_per_ms, scenario.workload, count)
        time.sleep(2)  # for kube-proxy's rules
        sleep_until(earliest_zero - scenario.load.warmup)

    def request(self, scenario: Scenario) -> dict[str, object]:
        workload = scenario.workload
        work = {
            "ms": workload.service_time * 1000,
            "distribution": workload.distribution,
            "variation": workload.variation,
        }
        return {"url": f"{self._target.url}/work", "work": work}

    def start_hpa(self, scenario: Scenario, zero: float, phases: random.Random) -> Manifest | None:
        # A new HPA is first reconciled one period after its creation.
        sleep_until(zero - phases.uniform(0, scenario.cluster.hpa_period))
        apply_hpa(self._target, scenario.hpa, "reactive")
        return self._target.kube.get(self._target.hpa)

    def check_warm_up(self, samples: list[Sample]) -> None:
        """Echo's URL and queries are capsim's own, and were tried when it was deployed."""

    def measure(self, pods: set[str], began: float, zero: float) -> dict[str, float]:
        return account_for_cpu(self._target, pods, began, zero, time.time())
