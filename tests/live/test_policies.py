"""The policies on a step in the load, in real pods."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.clients.kubernetes import Ref
from capsim.live.manifests import remove
from capsim.services.hpa_marks import OWN_TARGETS_ANNOTATION, cpu_target_of
from tests.live.commands import own_problems

pytestmark = [pytest.mark.live, pytest.mark.full]

HERE = Path(__file__).parent
BRIEF = ("--set=load.warmup=30s", "--set=load.duration=45s", "--backend=cluster", "--no-plot", "--json")
DIRECT_ROLE = Ref("rbac.authorization.k8s.io/v1", "Role", "capsim", "scaler-direct")


def rows_by_mode(result):
    return {run["mode"]: pd.read_csv(run["csv"]) for run in json.loads(result.stdout)["runs"]}


def test_on_a_spike_predictive_raises_the_floor_and_gets_pods(capsim, tmp_path):
    result = capsim("run", HERE / "short_spike.yaml", "-mode", "both", "--backend=cluster", "--out", tmp_path, "--json")
    answer, (reactive, predictive) = json.loads(result.stdout), rows_by_mode(result).values()
    assert Path(answer["figure"]).stat().st_size > 10_000
    for run in answer["runs"]:
        assert (run["backend"], own_problems(run)) == ("cluster", [])
        assert run["requests"] == pytest.approx(15 * 10 + 75 * 80, rel=0.03)
    assert set(reactive.floor_replicas) == {2}
    assert reactive.desired_replicas.max() > 2
    assert reactive.predicted_replicas.max() >= 5
    assert predictive[predictive.elapsed_s <= 60].floor_replicas.max() >= 5
    assert predictive.ready_replicas.max() >= 5
    assert "To simulate the scenario as fitted: capsim run" in result.stderr


def test_adaptive_has_its_pods_half_a_minute_after_a_spike(capsim, tmp_path):
    result = capsim("run", HERE / "short_spike.yaml", "--mode=adaptive", *BRIEF, "--out", tmp_path)
    assert rows_by_mode(result)["adaptive"].ready_replicas.max() >= 6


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
