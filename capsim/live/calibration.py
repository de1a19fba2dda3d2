"""Measures echo on this cluster, once an image: how fast its work runs, and what a request costs beyond that work."""

import time
from collections import Counter
from typing import NamedTuple

import requests
from prometheus_client.parser import text_string_to_metric_families

from capsim.clients.kubernetes import KubeError, Ref
from capsim.errors import CapsimError
from capsim.kube.workload import Workload
from capsim.live import manifests
from capsim.live.echo import deploy_echo
from capsim.live.removal import remove
from capsim.live.start_faults import check_pod_can_start, last_log_lines
from capsim.live.target import Target
from capsim.live.waiting import wait_until

_PROBE = Workload().changed(cpu_request=0.05, cpu_limit=None, startup=0, shutdown=0)
_PROBE_REQUESTS = 100
_PROBE_PAUSE = 0.075  # the pace of a pod at its target: waking costs more than a request in a tight loop


class Calibration(NamedTuple):
    iterations_per_ms: float
    overhead: float


def stored_calibration(target: Target, image: str) -> Calibration | None:
    data = (target.kube.get(_store(target)) or {}).get("data", {})
    return Calibration(*(float(data[name]) for name in Calibration._fields)) if data.get("image") == image else None


def calibrate(target: Target, image: str) -> Calibration:
    """Measure and store. This replaces echo's pods with a single probe."""
    speed = _measure_speed(target, image)
    target.kube.delete(target.hpa)
    deploy_echo(target, image, speed, _PROBE, replicas=1)
    with requests.Session() as session:
        session.trust_env = False
        calibration = Calibration(speed, _measure_overhead(target, session))
    data = {"image": image, **{name: str(value) for name, value in calibration._asdict().items()}}
    manifests.apply(target, [_store(target).manifest(data=data)])
    return calibration


def _store(target: Target) -> Ref:
    return Ref("v1", "ConfigMap", target.namespace, target.name_of("echo-calibration"))


def _measure_speed(target: Target, image: str) -> float:
    kube = target.kube
    (manifest,) = manifests.render(target, "echo-calibration", image=image)
    ref, began = Ref.of(manifest), time.monotonic()

    def succeeded() -> bool:
        pod = kube.get(ref) or {}
        check_pod_can_start(kube, pod, time.monotonic() - began)
        if pod["status"]["phase"] == "Failed":
            raise CapsimError(
                f"Pod {ref.name} cannot run capsim's code:\n{last_log_lines(kube, pod)}"
                "Check that the base image (--base-image) has Python 3.11 or later."
            )
        return bool(pod["status"]["phase"] == "Succeeded")

    remove(target, {target.name_of("echo-calibration")})
    manifests.apply(target, [manifest])
    try:
        wait_until(succeeded, 600, f"Pod {ref.name} did not finish. Check the load on this machine.", interval=1)
        return float(kube.text(f"{ref.path}/log").split()[-1])
    finally:
        kube.delete(ref)


def _measure_overhead(target: Target, session: requests.Session) -> float:
    """Where it can, through the port that the load uses, since the kernel charges its networking to the pod."""

    def get(path: str, **query: str) -> str | None:
        try:
            if not target.is_own:
                return target.ask("echo", path, **query)
            return session.get(target.url + path, params=query, timeout=5).text
        except (requests.RequestException, KubeError):
            return None

    def counters() -> Counter[str]:
        families = text_string_to_metric_families(get("/metrics") or "")
        return Counter({sample.name: sample.value for family in families for sample in family.samples})

    fix = "Start afresh with `capsim cluster down`." if target.is_own else "This context needs get on services/proxy."
    unreachable = f"Echo does not answer at {target.url}. {fix}"
    wait_until(lambda: get("/work", ms="4"), 60, unreachable)
    before = counters()
    for _ in range(_PROBE_REQUESTS):
        get("/work", ms="4")
        time.sleep(_PROBE_PAUSE)
    used = counters() - before
    if not before or not (completed := used["echo_requests_completed_total"]):
        raise CapsimError(unreachable)
    return round((used["process_cpu_seconds_total"] - used["echo_work_cpu_seconds_total"]) / completed, 5)
