"""`capsim tune` with pools, neighbours and pods of other sizes."""

from pathlib import Path

import pytest
import yaml

from tests.cli.test_tune import APP, assert_reproduces, header, write_trace

pytestmark = pytest.mark.slow

FLAGS = ("--mode=reactive", "--margin=0", "--budget", 4, "--repeats", 2, "--jobs", 1, "--no-plot", "--json")
POOL = {"name": "general", "cpu": 2, "price": 1, "boot": "3m"}


def tune(cli, stages, *flags, **sections):
    load = {"start_rps": stages[0][1], "stages": [{"duration": time, "rps": rps} for time, rps in stages]}
    scenario = {"load": load, "hpa": {"maxReplicas": 12}, "node_pools": [POOL]}
    Path("own.yaml").write_text(yaml.safe_dump(scenario | sections))
    return cli("tune", "own.yaml", *FLAGS, *flags).json


@pytest.fixture(autouse=True)
def _only_its_own_metric(monkeypatch):
    monkeypatch.setattr("capsim.autoscalers.hpa.controller.Hpa.switches", lambda *_: ())


def choice(answer):
    (step,) = (step for step in answer["steps"] if step["chosen"])
    return step


def test_fewer_pods_on_the_same_node_are_no_reason_for_advice(cli):
    answer = tune(cli, [("1m", 20), ("3m", 26), ("1m", 10)], node_pools=[POOL | {"cpu": 32}])
    assert answer["as_it_is"]["fresh_seeds"]["slo"] == "meets"
    assert (choice(answer)["changes"], choice(answer)["saving"]) == ({}, 0)
    assert choice(answer)["fresh_seeds"]["cost_a_month"] == pytest.approx(730)
    assert "Headroom, a higher floor, or prediction?" in header(answer["hpa_yaml"])


def test_headroom_that_only_holds_nodes_is_removed(cli, without_json):
    answer = tune(cli, [("2m", 10)], headroom=4)
    assert (choice(answer)["changes"]["headroom"], answer["headroom_yaml"]) == (0, None)
    assert choice(answer)["saving"] > 0.45
    assert "remove your 4 pause pods" in header(answer["hpa_yaml"])
    assert "remove your 4 pause pods" in without_json()
    assert_reproduces(cli, answer["commands"]["run"], choice(answer)["fresh_seeds"])


def test_headroom_has_files_that_give_its_numbers(cli):
    climb, hpa = [("30s", 10), ("1m", 30)], {"maxReplicas": 4, "behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}
    answer = tune(cli, climb, "--set=node_pools.0.price=2", hpa=hpa)
    step = {one["step"]: one for one in answer["steps"]}["headroom"]
    _, pods = yaml.safe_load_all(Path(step["headroom_yaml"]).read_text())
    assert pods["spec"]["replicas"] == step["headroom"] == step["changes"]["headroom"] > 0
    assert "pause pods" in step["needs"][0]
    command = answer["commands"]["run"].replace(answer["settings_yaml"], step["settings_yaml"])
    assert_reproduces(cli, command, step["fresh_seeds"])


def test_a_pool_that_is_too_small_is_named_when_nothing_meets_the_slo(cli):
    answer = tune(cli, [("1m", 80)], node_pools=[POOL | {"max": 1}])
    assert "so the nodes are the cause" in " ".join(answer["sentences"])


def test_advice_that_takes_a_neighbours_room_is_flagged_and_not_offered(cli, without_json):
    """The floor that this service needs for its jump leaves the neighbour one of the five cores."""
    rising = [{"duration": "20s", "rps": 5}, {"duration": "1s", "rps": 25}, {"duration": "20m", "rps": 25}]
    batch = {"load": {"start_rps": 5, "stages": rising}, "hpa": {"maxReplicas": 2}, "slo": {"p80": "1s"}}
    stages = [("5m", 5), ("1s", 60), ("1m", 60)]
    flags = ["--set=services.batch.workload.startup=1s"]
    answer = tune(
        cli,
        stages,
        *flags,
        node_pools=[POOL | {"cpu": 5, "max": 1}],
        services={"batch": batch},
        hpa={"minReplicas": 2, "maxReplicas": 5},
    )
    assert choice(answer)["harmed_neighbours"] == ["batch"]
    assert "the neighbour batch MISSES its SLO" in header(answer["hpa_yaml"])
    assert (text := without_json()).startswith("Do not apply the tuned settings yet: with them, batch would miss")
    assert "the neighbour batch MISSES its SLO" in text
    assert "kubectl" not in text
    assert list(answer["commands"]) == ["run"]
    assert_reproduces(cli, answer["commands"]["run"], choice(answer)["fresh_seeds"])


def test_another_size_is_written_as_a_patch_and_reproduced(cli):
    """Under the limit of 500m, 100 ms of work is throttled past the SLO on an idle pod."""
    flags = ["--manifest", APP, "--set=workload.service_time=100ms", "--set=slo.p95=140ms", "--pod-size"]
    answer = cli("tune", write_trace([4] * 2), *FLAGS, *flags).json
    patch, step = yaml.safe_load(Path(answer["resources_yaml"]).read_text()), choice(answer)
    cpu = {"cpu": step["changes"]["workload.cpu_request"]}
    assert cpu["cpu"] in ("1000m", "2000m")
    assert patch["spec"]["template"]["spec"]["containers"][0]["resources"] == {"requests": cpu, "limits": cpu}
    assert list(answer["commands"]) == ["run", "resize", "diff", "apply"]
    assert_reproduces(cli, answer["commands"]["run"], step["fresh_seeds"])
