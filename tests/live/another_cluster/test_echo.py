"""Echo on somebody else's cluster."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from capsim.clients.kubernetes import Ref
from capsim.live.machine import NodeCpu
from capsim.live.waiting import wait_until
from tests.live.commands import constant_load, own_problems

pytestmark = [pytest.mark.live, pytest.mark.full]

LAB = Ref("v1", "Namespace", name="lab")
THERE = ("--context=admin", "--namespace=lab")


def test_without_consent_nothing_is_touched(capsim, other, tmp_path):
    message = capsim(*constant_load(20, "10s"), *THERE, "--out", tmp_path, expect=2).stderr
    assert f"Target: context admin, at {other.kube.host}, namespace lab." in message
    assert "--yes" in message
    assert other.kube.get(LAB) is None


def test_a_run_spreads_its_load_from_a_job_and_undeploy_removes_only_capsims(capsim, other, tmp_path):
    lab = replace(other, namespace="lab")
    light = "workload.service_time=10ms"  # capsim's own cluster shares this host
    command = constant_load(30, "40s", "hpa.minReplicas=4", "hpa.maxReplicas=8", light)
    answer = json.loads(capsim(*command, "--mode=predictive", *THERE, "--yes", "--out", tmp_path).stdout)
    (run,) = answer["runs"]
    assert (run["backend"], own_problems(run), run["error_ratio"]) == ("cluster", [], 0)
    assert run["requests"] == pytest.approx(1200, abs=5)
    assert pd.read_csv(run["csv"]).rps.median() == pytest.approx(30, rel=0.1)
    assert json.loads(Path(run["json"]).read_text())["versions"]["pod_image"].startswith("localhost:30500/team/capsim:")
    by_pod = lab.prometheus.series("sum by (pod) (increase(echo_requests_arrived_total[2m])) > 100")
    assert len(by_pod) >= 4
    echoes = lab.kube.items(lab.pods, labelSelector="app=capsim-echo")
    assert len({pod["spec"]["nodeName"] for pod in echoes}) == 2
    assert {service["spec"]["type"] for service in lab.kube.items(Ref("v1", "Service", "lab"))} == {"ClusterIP"}
    assert len(NodeCpu(lab).busy()) == 3
    assert "capsim-echo" in capsim("cluster", "status", *THERE).stdout

    mine = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "capsim-notes", "namespace": "lab"}}
    lab.kube.create(mine)
    assert "stays: it holds Secret capsim-notes" in capsim("undeploy", *THERE, "--yes").stdout
    assert not lab.kube.items(lab.pods)
    lab.kube.delete(Ref.of(mine))
    assert "Removed the namespace" in capsim("undeploy", *THERE, "--yes").stdout
    wait_until(lambda: lab.kube.get(LAB) is None, 120, "the namespace stays")
    assert "nothing to remove" in capsim("undeploy", *THERE, "--yes").stdout
