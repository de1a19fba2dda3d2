import io
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.inputs.manifests.builders import container, deployment, hpa

RUN = ("run", "spike", "--mode", "reactive", "--repeats=1", "--no-plot", "--json")
RATE = {"metric": {"name": "http_requests_per_second"}, "target": {"type": "AverageValue", "averageValue": "12500m"}}


def cpu_at(percent):
    return hpa(version="v1", minReplicas=2, targetCPUUtilizationPercentage=percent)


def write(name, *objects):
    Path(name).write_text(yaml.safe_dump_all(objects))
    return "--manifest", name


def peak_replicas(answer):
    return pd.read_csv(answer.json["runs"][0]["csv"]).desired_replicas.max()


def test_one_file_several_and_a_pipe_give_the_same_run(cli, monkeypatch):
    objects = (deployment(container(request=1)), cpu_at(70))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(yaml.safe_dump_all(objects).encode())))
    ways = [write("app.yaml", *objects), write("a.yaml", objects[0]) + write("b.yaml", objects[1]), ("--manifest", "-")]
    answers = [cli(*RUN, *flags) for flags in ways]
    assert all("From HPA web: 2 to 20 replicas on cpu at 70 %" in answer.stderr for answer in answers)
    assert len({answer.json["runs"][0]["replica_seconds"] for answer in answers}) == 1


@pytest.mark.parametrize(
    ("objects", "remark", "peak"),
    [
        ([deployment(container(request=None, limit=None)), cpu_at(60)], "no CPU request, which disables the HPA", 2),
        ([deployment(container(request=1, limit=1)), cpu_at(95)], "can never scale up", 2),
        ([deployment(container(request="100m", limit=1)), cpu_at(60)], "scales far sooner", 20),
    ],
)
@pytest.mark.slow
def test_a_remark_comes_true_in_the_run(cli, objects, remark, peak):
    answer = cli(*RUN, *write("app.yaml", *objects))
    assert remark in answer.stderr
    assert peak_replicas(answer) == peak


def test_a_request_rate_target_is_simulated(cli):
    load = ("--set", "load={start_rps: 10, stages: [{duration: 0s, rps: 120}, {duration: 15m, rps: 120}]}")
    answer = cli(*RUN, *load, *write("app.yaml", hpa(metrics=[{"type": "Pods", "pods": RATE}])))
    settled = pd.read_csv(answer.json["runs"][0]["csv"]).ready_replicas.iloc[-1]
    assert 0.9 <= 120 / settled / 12.5 <= 1.1  # the HPA's tolerance


def test_an_hpa_with_nothing_to_simulate_is_refused_by_name(cli):
    queue = {"type": "Pods", "pods": RATE | {"metric": {"name": "[red]queue_depth"}}}
    assert "metric [red]queue_depth measure?" in cli(*RUN, *write("app.yaml", hpa(metrics=[queue])), expect=2).stderr


def test_a_key_nested_past_the_limit_is_refused(cli):
    assert "limit of 100 levels" in cli(*RUN, "--set", "policies" + ".a" * 5000 + "=1", expect=2).stderr


@pytest.mark.slow
def test_what_was_assumed_is_kept_with_the_run(cli):
    app = Path(__file__).parents[2] / "examples/tutorial/app.yaml"
    short = ("--set=load.duration=10s", "--repeats=1", "--no-plot", "--json")
    answer = cli("run", "steady", "--manifest", app, "--mode=adaptive", *short)
    notes = answer.json["runs"][0]["notes"]
    assert all(note in answer.stderr for note in notes)
    assert any("scrapes every 30s" in note for note in notes)
    assert any("of CPU a request" in note for note in notes)
    sweep = ("sweep", "steady", "--manifest", app, "--mode=adaptive", *short)
    assert "scrapes every 30s" in cli(*sweep).stderr
    assert "scrapes every" not in cli(*sweep, "--vary=cluster.scrape_interval=5s,15s").stderr
