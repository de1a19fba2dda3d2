"""The policies beyond the textbook one, in real pods."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.clients.kubernetes import Ref
from capsim.live.removal import remove
from capsim.services.cpu_target import OWN_TARGETS_ANNOTATION, cpu_target_of

pytestmark = pytest.mark.live

HERE = Path(__file__).parent
BRIEF = ("--set=load.warmup=30s", "--set=load.duration=45s", "--backend=cluster", "--no-plot", "--json")
DIRECT_ROLE = Ref("rbac.authorization.k8s.io/v1", "Role", "capsim", "scaler-direct")


def rows_by_mode(result):
    return {run["mode"]: pd.read_csv(run["csv"]) for run in json.loads(result.stdout)["runs"]}


def test_adaptive_scales_the_deployment_itself_and_leaves_nothing_behind(capsim, connect, tmp_path):
    result = capsim("run", HERE / "short_spike.yaml", "--mode=adaptive", *BRIEF, "--out", tmp_path)
    rows, target = rows_by_mode(result)["adaptive"], connect()
    assert rows.ready_replicas.max() >= 6
    assert set(rows.cpu_target_percent.dropna()) == {60}
    assert rows.policy_reason.str.contains("ms a request").any()

    assert target.kube.get(DIRECT_ROLE) is None
    scaled_itself = "sum(max_over_time(capsim_scaler_direct_scale_ups_total[5m]))"
    assert target.prometheus.value(scaled_itself) >= 1


def test_deploy_grants_only_the_scale_of_echo_and_commands_give_back_a_target_that_was_left(capsim, connect):
    capsim("deploy")
    target = connect()
    try:
        capsim("deploy", "predictor", "scaler", "--policy=oracle", expect=2)
        capsim("deploy", "scaler", "--policy=adaptive")
        (rule,) = target.kube.get(DIRECT_ROLE)["rules"]
        assert (rule["resources"], rule["resourceNames"]) == (["deployments/scale"], ["echo"])

        remove(target, {"scaler"})  # which would give the target back itself
        left = {OWN_TARGETS_ANNOTATION: '{"own":{"*":60},"written":200}'}
        for command in (("mode", "predictive"), ("deploy", "predictor")):
            target.kube.patch(target.hpa, {"metadata": {"annotations": left}, "spec": {"metrics": [cpu_metric(200)]}})
            capsim(*command)
            assert cpu_target_of(target.kube.get(target.hpa)) == 60
    finally:
        capsim("deploy", "scaler")


@pytest.mark.full
def test_a_users_policy_a_schedule_and_the_oracle_run_in_arms_of_their_own(capsim, tmp_path):
    shutil.copy(HERE.parents[1] / "examples/plugins/headroom.py", tmp_path)
    scenario = yaml.safe_load((HERE / "short_spike.yaml").read_text())
    scenario["policies"] = {"scheduled": {"windows": [{"start": "0 0 * * *", "end": "5 0 * * *", "replicas": 5}]}}
    scenario["arms"] = {"mine": {"policy": "headroom:Headroom", "set": {"hpa.minReplicas": 3}}}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario))
    rows = rows_by_mode(
        capsim("run", "s.yaml", "--mode=mine,scheduled,oracle", *BRIEF, "--out", tmp_path, cwd=tmp_path)
    )

    assert rows["mine"].ready_replicas[0] == 3
    assert rows["mine"].floor_replicas.max() >= 5
    assert rows["mine"].policy_reason.str.contains("pods are busy").any()
    assert set(rows["scheduled"].floor_replicas[1:]) == {5}  # the scenario's clock starts at midnight
    assert rows["oracle"].set_index("elapsed_s").floor_replicas[15] >= 7  # before the jump has reached any pod
