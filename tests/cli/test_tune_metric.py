"""`capsim tune` with a policy as a metric, up to the objects that its command renders."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from capsim.experiment.tuning.results import Tuning
from tests.cli.test_tune import APP, WORK, assert_reproduces, chosen, header, write_trace
from tests.cli.test_tune_steps import runs, scenario, steps

pytestmark = pytest.mark.slow

FLAGS = ("--budget", 8, "--repeats", 3, "--margin", 0, "--jobs", 1, "--no-plot", "--json", "--mode", "adaptive")
METRIC = "--set=scaler.delivery=metric"
LOAD = {"start_rps": 20, "arrivals": "poisson", "stages": [{"duration": "4m", "rps": 60}]}
OWN = {
    "=NAMESPACE": "=shop",
    "=RATE_QUERY": "=sum(rate(hits[$window]))",
    "=SERVICE_TIME_QUERY": "=sum(rate(cpu[$window]))/sum(rate(hits[$window]))",
    "=PROMETHEUS": "=monitoring/prometheus:9090",
    "=IMAGE": "=registry.example.com/capsim:1",
}


def rendered(cli, command):
    for word, own in OWN.items():
        command = command.replace(word, own)
    return {one["kind"]: one for one in yaml.safe_load_all(cli(*shlex.split(command)[1:]).stdout)}


def test_the_rule_is_kept_and_the_printed_commands_repeat_and_render_the_answer(cli, without_json):
    trace = write_trace([20, 25, 30, 35, 40] * 3)
    answer = cli("tune", trace, "--manifest", APP, WORK, METRIC, "--set=slo={p99: 400ms}", *FLAGS).json
    commands, step = answer["commands"], steps(answer)["policy"]
    assert {key for key in step["changes"] if not key.startswith("policies.")} <= {"hpa.minReplicas"}
    assert (answer["hpa_yaml"], step["needs"][0]) == (None, "KEDA")
    assert set(commands) == {"run", "run_later", "run_alone", "render"}
    assert "rule is the fallback" in header(answer["settings_yaml"])
    assert (text := without_json()).startswith("Run the policy adaptive, with the settings below. It needs KEDA")
    assert "If capsim stops, the HPA alone" in text
    assert "The plain HPA may do as well" in text
    assert text.endswith(f"  {commands['render']}\n")
    assert_reproduces(cli, commands["run_later"], chosen(answer)["later_stretch"])
    assert_reproduces(cli, commands["run_alone"], step["hpa_alone"]["fresh_seeds"])

    objects, settings = rendered(cli, commands["render"]), yaml.safe_load(Path(answer["settings_yaml"]).read_text())
    assert objects["ScaledObject"]["metadata"]["name"] == "assistant"
    assert objects["ScaledObject"]["spec"]["minReplicaCount"] == settings["hpa"]["minReplicas"]
    config = json.loads(objects["ConfigMap"]["data"]["config.json"])
    assert settings["policies"]["adaptive"] in config.values()
    assert config["service"]["slo_quantile"] == 0.99


def test_a_choice_that_collapses_on_the_whole_trace_is_not_rendered(cli, monkeypatch):
    monkeypatch.setattr(Tuning, "fails_unsplit", True)
    answer = cli("tune", write_trace([20, 25, 30, 35, 40] * 3), "--manifest", APP, WORK, METRIC, *FLAGS).json
    assert (answer["outcome"], set(answer["commands"])) == ("fails_held_out", {"run", "run_later", "run_alone"})


def test_a_live_section_from_the_settings_reaches_the_render(cli):
    queries = {"rate": 'sum(rate(hits{path="a: #b"}[$window]))', "service_time": "vector(0.05)"}
    live = {"deployment": "web", "namespace": "shop", "prometheus": "monitoring/prometheus:9090", "queries": queries}
    Path("mine.yaml").write_text(yaml.safe_dump({"live": live}))
    own = scenario(LOAD, workload={"service_time": "50ms", "cpu_request": 1, "cpu_limit": 1})
    command = cli("tune", own, METRIC, "--settings=mine.yaml", *FLAGS).json["commands"]["render"]
    assert [word for word in OWN if word in command] == ["=IMAGE"]
    assert 'path="a: #b"' in rendered(cli, command)["ScaledObject"]["spec"]["triggers"][-1]["metadata"]["query"]


def test_unasked_a_metric_is_a_further_step_with_settings_that_repeat_it(cli):
    answer = cli("tune", scenario(LOAD), *FLAGS).json
    floor, metric = steps(answer)["policy"], steps(answer)["policy_as_metric"]
    assert (floor["chosen"], metric["chosen"], metric["manifest_yaml"]) == (True, False, None)
    assert metric["changes"]["scaler.delivery"] == "metric"
    repeated = [run["replica_seconds"] for run in runs(cli, answer, metric)]
    assert sum(repeated) / len(repeated) == pytest.approx(metric["fresh_seeds"]["replica_seconds"])


def test_the_page_explains_a_followed_policy_as_no_floor(cli):
    run = cli("run", scenario(LOAD), METRIC, "--mode=adaptive", "--backend=sim", "--repeats=1", "--no-plot", "--json")
    cli("report", run.json["runs"][0]["csv"], "-o", "page.html")
    assert "following the count of the policy adaptive" in (page := Path("page.html").read_text())
    assert "minReplicas raised" not in page
