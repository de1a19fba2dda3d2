"""Each thing that spoils a run, done to a real one. A run takes a minute or two, so each takes several blows."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import yaml

from capsim.clients.kubernetes import Ref
from capsim.live.waiting import wait_for_rollout
from tests.live.commands import constant_load, k6_under, own_problems, running

pytestmark = [pytest.mark.live, pytest.mark.full]

NODE = "capsim-control-plane"


def kill_in_node(pattern):
    subprocess.run(["docker", "exec", NODE, "pkill", "-9", "--newest", "--full", pattern], check=True)


def pause(pid, seconds):
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    os.kill(pid, signal.SIGCONT)


def evict_a_pod(target):
    name = target.kube.items(target.pods, labelSelector="app=echo")[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    target.kube._request("post", f"{target.pods.path}/{name}/eviction", {}, eviction)
    return name


def problems_of(run):
    """Also holds the run to what every invalid one owes its user."""
    answer = run.finish(expect=3)
    (result,) = answer["runs"]
    assert (result["valid"], run.record["status"]) == (False, "complete")
    assert result["requests"] == run.rows.requests.sum()
    assert all(problem in " ".join(answer["verdict"]["sentences"]) for problem in result["problems"])
    return "\n".join(result["problems"])


def test_the_predictor_the_scaler_and_prometheus_are_killed_and_then_the_workload_is_meddled_with(
    capsim, connect, tmp_path
):
    with running(*constant_load(40, "70s"), "--mode=predictive", out=tmp_path) as run:
        run.wait_for_rows(2)
        target = connect()
        kill_in_node("capsim.services.predictor")
        kill_in_node("capsim.services.scaler")
        run.wait_for_rows(5)
        kill_in_node("config.file=/config/prometheus.yml")
        target.kube.patch(target.deployment("prometheus"), {"spec": {"replicas": 0}})
        try:
            run.wait_for_rows(9)
        finally:
            target.kube.patch(target.deployment("prometheus"), {"spec": {"replicas": 1}})
        evicted = evict_a_pod(target)
        restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": time.ctime()}}}
        target.kube.patch(target.deployment(), {"spec": {"template": restart}})
        target.kube.patch(target.hpa, {"spec": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 7}}}})
        problems = problems_of(run)
    assert f"pods restarted or were evicted: {evicted}\n" in problems
    assert "the Deployment was rolled out in mid-run" in problems
    assert "something else changed the HPA's behavior" in problems
    for part in ("the predictor", "the scaler", "Prometheus"):
        assert f"{part} was stopped in mid-run" in problems
    assert "Prometheus gave no request rate" in problems
    assert "the predictor failed" in problems
    rows = run.rows
    assert rows.rps[6:9].isna().all()  # unknown, and not zero
    assert rows.floor_replicas[6:9].nunique() == 1
    assert rows.requests.sum() == pytest.approx(40 * 70, abs=45)


def test_others_pod_deletions_and_scaling_are_told_from_the_autoscalers(capsim, connect, tmp_path):
    """The policy scales up directly and the HPA down, and only the pod that the test deletes is named."""
    stages = ((5, 10), (0, 60), (20, 60), (0, 5), (95, 5))
    fall = "load.stages=" + json.dumps([{"duration": f"{seconds}s", "rps": rps} for seconds, rps in stages])
    quick = "hpa.behavior.scaleDown.stabilizationWindowSeconds=0"
    with running(*constant_load(60, "120s", "load.start_rps=10", fall, quick), "--mode=adaptive", out=tmp_path) as run:
        run.wait_for_rows(1)
        target = connect()
        deleted = target.kube.items(target.pods, labelSelector="app=echo")[0]["metadata"]["name"]
        target.kube.delete(target.pods._replace(name=deleted))
        run.wait_for_rows(23)
        target.kube.patch(target.deployment("echo/scale"), {"spec": {"replicas": 11}}, manager="kubectl")
        problems = problems_of(run)
    assert run.rows.ready_replicas.max() > run.rows.ready_replicas[22]
    pods, scaling = sorted(own_problems({"problems": problems.splitlines()}))
    assert pods == f"something else deleted pods: {deleted}"
    assert re.fullmatch(r"something else scaled the Deployment from \d+ to 11 replicas: kubectl", scaling)


def test_a_restart_another_writer_a_saturated_host_and_a_stalled_k6(capsim, connect, tmp_path):
    with running(*constant_load(20, "70s", "workload.timeout=1s"), "--mode=reactive", out=tmp_path) as run:
        run.wait_for_rows(1)
        target, k6 = connect(), k6_under(run.process.pid)
        kill_in_node("capsim.services.echo")
        target.kube.patch(target.hpa, {"spec": {"minReplicas": 4}}, manager="argocd-controller")
        with ExitStack() as burners:
            for _ in range(os.cpu_count() + 1):
                burner = burners.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
                burners.callback(burner.kill)
            run.wait_for_rows(5)
        pause(k6, 6)
        run.wait_for_rows(8)
        pause(run.process.pid, 13)
        run.wait_for_rows(13)
        pause(k6, 15)
        problems = problems_of(run)
    assert "pods restarted or were evicted: echo-" in problems
    assert "something else changed the floor: argocd-controller" in problems
    assert "the host was saturated" in problems
    assert "k6 dropped" in problems
    assert "k6 lost" in problems
    assert "too late to sample" in problems
    assert set(run.rows.floor_replicas[2:].dropna()) == {4}  # the scaler did not fight
    assert run.rows.floor_replicas.isna().sum() >= 2


def test_pending_pods_a_pod_without_traffic_and_an_hpa_without_metrics(capsim, connect, tmp_path):
    jump = "load.stages=[{duration: 10s, rps: 10}, {duration: 0s, rps: 40}, {duration: 75s, rps: 40}]"
    command = constant_load(40, "85s", "load.start_rps=10", jump)
    with running(*command, "--mode=predictive", out=tmp_path) as run, ExitStack() as mend:
        run.wait_for_rows(1)
        target = connect()
        kube, node, service = target.kube, Ref("v1", "Node", name=NODE), Ref("v1", "Service", "capsim", "echo")
        metrics_server = Ref("apps/v1", "Deployment", "kube-system", "metrics-server")
        favoured, starved = (pod["metadata"]["name"] for pod in kube.items(target.pods, labelSelector="app=echo"))
        mend.callback(wait_for_rollout, kube, metrics_server)
        for ref, blow, cure in (
            (metrics_server, {"replicas": 0}, {"replicas": 1}),
            (node, {"unschedulable": True}, {"unschedulable": None}),
            (service, {"selector": {"favoured": "yes"}}, {"selector": {"favoured": None}}),
        ):
            mend.callback(kube.patch, ref, {"spec": cure})
            if ref is service:
                kube.patch(target.pods._replace(name=favoured), {"metadata": {"labels": {"favoured": "yes"}}})
            kube.patch(ref, {"spec": blow})
        run.wait_for_rows(16)
        kube.patch(node, {"spec": {"unschedulable": None}})
        problems = problems_of(run)
    assert "pods stayed Pending for over 30 s: echo-" in problems
    assert f"ready pods got no traffic: {starved}" in problems
    assert "the HPA had no metrics" in problems


def test_an_arm_that_fails_half_its_requests_at_once_loses_to_a_slower_one(capsim, tmp_path):
    scenario = {
        "load": {"warmup": "30s", "start_rps": 12, "stages": [{"duration": "20s", "rps": 12}]},
        "workload": {"service_time": "5ms", "cpu_request": 0.2, "cpu_limit": 0.2, "startup": 0},
        "hpa": {"minReplicas": 2, "maxReplicas": 2},
        "slo": {"p95": "2s"},
        "arms": {
            "shedding": {"set": {"workload": {"wait_time": "200ms", "queue_limit": 0}}},
            "slower": {"set": {"workload": {"wait_time": "400ms", "concurrency": 16}}},
        },
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario))
    flags = ("--mode=shedding,slower", "--backend=cluster", "--json", "--no-plot")
    shedding, slower = json.loads(capsim("run", "s.yaml", *flags, cwd=tmp_path).stdout)["runs"]
    assert not own_problems(shedding) + own_problems(slower)
    assert shedding["error_ratio"] == shedding["slo_miss_ratio"] == pytest.approx(0.5, abs=0.15)
    assert slower["error_ratio"] == 0
    assert 400 < slower["p95_ms"] < shedding["p95_ms"] == 5000
