"""Who changed a Deployment, with the real controllers. Its pods name no real scheduler, so they cost no CPU."""

import secrets
import time
from dataclasses import replace

import pytest

from capsim.live.sampling import PodWatch
from capsim.live.validity import DeploymentWatch
from capsim.live.waiting import wait_until
from capsim.scenario.live import Live
from capsim.services.hpa_marks import SCALER

pytestmark = [pytest.mark.live, pytest.mark.full]


@pytest.fixture
def target(cluster):
    name = f"web-{secrets.token_hex(4)}"
    live = Live(deployment=name, queries={"rate": "1", "service_time": "1"})
    target = replace(cluster, namespace="default", is_own=False, live=live)
    pod = {"schedulerName": "none", "containers": [{"name": "web", "image": "none"}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    target.kube.create(target.deployment().manifest(spec=spec))
    yield target
    target.kube.delete(target.hpa)
    target.kube.delete(target.deployment())


def test_the_scalers_and_the_hpas_changes_pass_and_anyone_elses_are_named(target):
    kube, zero, scale = target.kube, time.time(), target.deployment()._replace(name=f"{target.name}/scale")
    pods, watch = PodWatch(target), DeploymentWatch(target)

    def faults_at(made, gone):
        def left():
            return [pod for pod in pods.timings(zero) if pod.left is not None]

        wait_until(lambda: (len(pods.timings(zero)), len(left())) == (made, gone), 120, "the pods did not follow")
        return list(watch.history.faults({SCALER, "kube-controller-manager"}, left(), zero))

    try:
        kube.patch(scale, {"spec": {"replicas": 6}}, SCALER)
        assert faults_at(made=6, gone=0) == []
        scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target.name}
        kube.create(target.hpa.manifest(spec={"scaleTargetRef": scaled, "maxReplicas": 3}))
        assert faults_at(made=6, gone=3) == []

        victim = next(pod.name for pod in pods.timings(zero) if pod.left is None)
        kube.delete(target.pods._replace(name=victim))
        assert faults_at(made=7, gone=4) == [f"something else deleted pods: {victim}"]

        kube.patch(scale, {"spec": {"replicas": 2}}, "kubectl")
        assert faults_at(made=7, gone=5)[0] == "something else scaled the Deployment from 3 to 2 replicas: kubectl"
    finally:
        pods.stop()
        watch.stop()
