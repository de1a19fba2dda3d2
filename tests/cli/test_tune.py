import csv
import io
import re
import shlex
import sys
from pathlib import Path
from statistics import fmean

import pytest
import yaml
from rich.console import Console
from typer.main import get_command

from capsim.cli import output
from capsim.cli.app import app
from capsim.experiment.workers.journal import Journal
from capsim.report import tuning_figure as figure

APP = Path(__file__).parents[2] / "examples/tutorial/app.yaml"
QUICK = ("--budget", 12, "--repeats", 4, "--jobs", 1, "--no-plot")
BRIEF = ("steady", "--set", "load.duration=2m")
WORK = "--set=workload.service_time=50ms"
SMALLEST = ("--budget", 4, "--repeats", 2, "--jobs", 1, "--no-plot", "--json")
POLICY = """
from capsim.control.policy import Decision, Policy
from capsim.settings import Settings


class PodsSettings(Settings):
    pods: int = 12


class Pods(Policy):
    settings_model = PodsSettings
    search_space = {"pods": (1, 4, 8, 12)}

    def decide(self, observation):
        return Decision(self.settings.pods, "fixed")
"""


def write_trace(rates):
    rows = (f"2024-03-05T10:{minute:02}:00Z,{rate}\n" for minute, rate in enumerate(rates))
    Path("traffic.csv").write_text("time,rps\n" + "".join(rows))
    return "traffic.csv"


def chosen(answer):
    (mode,) = (mode for mode in answer["modes"] if mode["mode"] == answer["choice"])
    return mode


def header(path):
    return " ".join(line[2:] for line in Path(path).read_text().splitlines() if line.startswith("# "))


def opening(text):
    return text.partition("\n\n")[0].splitlines()


def points(answer):
    return list(csv.DictReader(io.StringIO(Path(answer["csv"]).read_text())))


def assert_reproduces(cli, command, reported):
    runs = cli(*shlex.split(command)[1:], "--no-plot", "--json").json["runs"]
    for key in ("replica_seconds", "cost", "slo_miss_ratio"):
        assert fmean(run[key] for run in runs) == pytest.approx(reported[key], rel=1e-6)


@pytest.mark.slow
def test_on_steady_load_the_plain_hpa_is_enough(cli, monkeypatch):
    drawn = []
    monkeypatch.setattr(output, "out", Console(width=120, markup=False, highlight=False))
    monkeypatch.setattr(figure, "save_figure", lambda picture, path: drawn.append(picture))
    text = cli("tune", *BRIEF, *QUICK[:-1], "--mode", "reactive,predictive,oracle", "--details").stdout
    assert next(Path("reports").glob("*.txt")).read_text() == text
    assert "The plain HPA is enough" in text
    assert "oracle, clairvoyant" in text
    assert "kubectl apply -f reports/steady-tune-" in text
    assert "simulated" in drawn[0].axes[0].get_title()
    assert "oracle (clairvoyant)" in [label.get_text() for label in drawn[0].legends[0].get_texts()]
    assert [len(list(Path("reports").glob(name))) for name in ("*-hpa.yaml", "*-settings.yaml", "*.png")] == [1] * 3


@pytest.mark.slow
def test_run_gives_the_reported_numbers_on_both_stretches_whatever_else_was_set(cli, without_json):
    trace = write_trace([20, 30, 60, 40, 20] * 2 + [20, 30, 50, 40, 20])
    Path("mine.yaml").write_text(
        "workload: {startup: 20s}\nhpa: {maxReplicas: 14}\npolicies: {adaptive: {hold: 45s}}\nload: {warmup: 3m}"
    )
    flags = ["--set=hpa.minReplicas=3", "--set=workload.service_time=30ms", "--set=load.peak_rps=90", "--mode=adaptive"]
    answer = cli("tune", trace, *QUICK, *flags, "--settings=mine.yaml", "--manifest", APP, "--json").json
    assert_reproduces(cli, answer["commands"]["run"], chosen(answer)["fresh_seeds"])
    assert_reproduces(cli, answer["commands"]["run_later"], chosen(answer)["later_stretch"])
    alone, text = chosen(answer)["hpa_alone"], Path(answer["hpa_yaml"]).read_text()
    assert_reproduces(cli, answer["commands"]["run_alone"], alone["fresh_seeds"])
    assert_reproduces(cli, answer["commands"]["run_later"] + " --mode reactive", alone["later_stretch"])
    assert "If capsim stops, the HPA alone" in text.splitlines()[1]
    assert "If capsim stops, the HPA alone" in (short := without_json())
    assert "So skip this policy" in short
    assert short.startswith("Skip the policy adaptive")
    assert short.endswith(f"To simulate the HPA alone:\n  {answer['commands']['run_alone']}\n")
    stages = {row["stage"]: row for row in points(answer) if row["step"] == "policy"}
    for stage, reported in alone.items():
        assert float(stages[f"hpa_alone_{stage}"]["replica_seconds"]) == pytest.approx(reported["replica_seconds"])
    assert "load" not in yaml.safe_load(Path(answer["settings_yaml"]).read_text())
    assert "workload.service_time=30ms" in header(answer["settings_yaml"])
    hpa = yaml.safe_load(text)
    assert hpa["metadata"] == {"name": "assistant"}
    assert 3 <= hpa["spec"]["minReplicas"] <= hpa["spec"]["maxReplicas"] <= 14


@pytest.mark.slow
def test_an_arm_with_a_users_policy_is_tuned_and_reproduced(cli, monkeypatch, without_json):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("tuned_pods.py").write_text(POLICY)
    name = '=cmd|"x"'
    arms = {name: {"policy": "tuned_pods:Pods", "set": {"hpa.behavior": None, "workload.idle_cpu": 0.1}}}
    scenario = {
        "name": "a\nkind: Secret",
        "load": {"start_rps": 40, "stages": [{"duration": "2m", "rps": 40}]},
        "hpa": {"maxReplicas": 12, "behavior": {"scaleUp": {"selectPolicy": "Disabled"}}},
        "arms": arms,
    }
    Path("own.yaml").write_text(yaml.safe_dump(scenario))
    answer = cli("tune", "own.yaml", *QUICK, "--budget=20", "--mode", name, "--json").json
    pods = chosen(answer)["changes"].get("policies.tuned_pods:Pods.pods", 12)
    settings = yaml.safe_load(Path(answer["settings_yaml"]).read_text())
    assert settings["policies"] == {"tuned_pods:Pods": {"pods": pods}}
    assert_reproduces(cli, answer["commands"]["run"], chosen(answer)["fresh_seeds"])
    assert "apply" not in answer["commands"]
    deploy = get_command(app).commands["deploy"].make_context("deploy", shlex.split(answer["commands"]["deploy"])[2:])
    assert (deploy.params["scenario"], deploy.params["policy"]) == ("own.yaml", "tuned_pods:Pods")
    assert "also changes the pod" in answer["sentences"][-1]
    assert "also changes the pod" in without_json()
    assert yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["kind"] == "HorizontalPodAutoscaler"
    rows = [row for row in points(answer) if row["step"] == "policy"]
    assert {(row["mode"], row["backend"]) for row in rows} == {(f"'{name}", "sim")}
    assert {"12"} < {row["policies.tuned_pods:Pods.pods"] for row in rows} <= {"1", "4", "8", "12"}
    assert sum(row["stage"] == "search" for row in rows) == chosen(answer)["tried"]


@pytest.mark.slow
def test_with_no_margin_the_later_stretch_has_no_say_and_a_failure_there_is_told(cli, without_json):
    calm, wild = (
        cli("tune", write_trace([20] * 10 + later), *QUICK, WORK, "--mode=reactive", "--margin=0", "--json").json
        for later in ([8] * 5, [5, 220, 220, 5, 5])
    )
    assert chosen(calm)["frontier_points"] == chosen(wild)["frontier_points"]
    assert chosen(calm)["changes"] == chosen(wild)["changes"]
    assert (calm["outcome"], calm["plain_hpa_is_enough"]) == ("holds", True)
    assert any("a weak check" in finding for finding in calm["sentences"])
    assert (wild["outcome"], wild["plain_hpa_is_enough"]) == ("fails_held_out", False)
    assert "apply" not in wild["commands"]
    assert "held-out traffic the choice FAILS" in header(wild["hpa_yaml"])
    assert "You gave no HPA, so 'today' means capsim's default, 2 to 12 replicas" in header(calm["hpa_yaml"])

    weak, failing = without_json(0), without_json(1)
    assert "held-out traffic that has under half the peak" in opening(weak)[2]
    assert "You gave no HPA" in weak
    advice, _, certainty = opening(failing)
    assert advice.startswith("Do not apply")
    assert re.search(r"on held-out traffic \d+ % miss, and the SLO allows 5 %", certainty)
    assert re.search(r"on held-out traffic .* fails", failing)
    assert "kubectl" not in failing
    assert failing.endswith(f"fails on the held-out traffic:\n  {wild['commands']['run_later']}\n")


def test_with_nothing_to_change_the_scenario_is_left_as_it_is(cli, without_json):
    behavior = "behavior: {scaleUp: {selectPolicy: Disabled}, scaleDown: {selectPolicy: Disabled}}"
    fixed = [f"--set=hpa={{minReplicas: 12, maxReplicas: 12, {behavior}}}", "--set=workload.cpu_request=null"]
    answer = cli("tune", *BRIEF, *QUICK, *fixed, "--mode=reactive", "--json").json
    assert (chosen(answer)["tried"], chosen(answer)["fresh_seeds"]) == (1, answer["as_it_is"]["fresh_seeds"])
    assert "Its settings are best left as they are." in answer["sentences"]
    assert (text := without_json()).startswith("Keep your HPA as it is")
    assert "kubectl" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("override", "cause"),
    [("hpa.maxReplicas=2", "maxReplicas is too low"), ("workload.wait_time=300ms", "scaling is not the cause")],
)
def test_when_nothing_meets_the_slo_it_says_why_and_writes_nothing_to_apply(cli, override, cause):
    text = cli("tune", *BRIEF, *QUICK, "--mode=reactive", "--set", override).stdout
    assert text.startswith("Nothing that was searched meets the SLO")
    assert cause in opening(text)[1]
    assert "kubectl" not in text
    assert sorted(path.suffix for path in Path("reports").iterdir()) == [".csv", ".txt"]


@pytest.mark.slow
def test_a_manifest_on_standard_input_names_the_hpa(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(APP.read_bytes())))
    answer = cli(
        "tune", *BRIEF, *QUICK, "--mode=reactive", "--manifest=-", "--set=workload.service_time=20ms", "--json"
    ).json
    assert yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["spec"]["scaleTargetRef"]["name"] == "assistant"

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a: [")))
    assert "standard input, line" in cli("tune", *BRIEF, "--manifest=-", expect=2).stderr


@pytest.mark.slow
def test_an_interrupted_tuning_resumes_on_other_workers_to_the_same_answer(cli, monkeypatch):
    command = ("tune", *BRIEF, *QUICK, "--mode=reactive", "--json")
    whole = cli(*command).json
    append, written = Journal.append, []

    def append_until_interrupted(journal, key, result):
        append(journal, key, result)
        written.append(key)
        if len(written) == 20:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_until_interrupted)
        assert "again to resume" in cli(*command, expect=130).stderr
    resumed = cli(*command, "--jobs", 2).json
    assert resumed["resumed_runs"] == 20
    for kind in ("csv", "hpa_yaml", "settings_yaml"):
        assert Path(resumed[kind]).read_text() == Path(whole[kind]).read_text()
    assert not list(Path("reports").glob("*.journal"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--mode=oracle"], "never recommended"),
        (["--mode=adaptiv"], "Did you mean 'adaptive'"),
        (["--hold-out=30"], "share from 0 to 0.9"),
        (["--hold-out=nan"], "share from 0 to 0.9"),
        (["--price=1", "--set=node_pools=[{name: a, cpu: 4, price: 1}]"], "the nodes that are paid for"),
        (["--pod-size", "--price=1"], "every pod costs the same"),
        (["--pod-size", "--mode=adaptive"], "Add reactive to --mode"),
        (["--fail-if=miss_factor<1"], "tune has no miss_factor"),
        (["--fail-if=rate:p95_ms>1"], "no run has the mode 'rate'"),
        (["--price=0"], "--price"),
        (["--repeats=1"], "--repeats"),
        (["--repeats=1000000000000"], "from 2 to 1,000"),
        (["--budget=1000000000000"], "from 4 to 5,000"),
        (["--set=workload={cpu_request: null, cpu_limit: null}"], "sure of no CPU"),
    ],
)
def test_bad_flags_are_refused(cli, flags, message):
    assert message in cli("tune", "spike", *flags, expect=2).stderr


def test_a_target_is_not_tuned_against_a_guessed_request(cli):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec}
    Path("hpa.yaml").write_text(yaml.safe_dump(hpa))
    answer = cli("tune", "spike", "--manifest=hpa.yaml", "--set=workload.service_time=20ms", expect=2)
    assert "the manifests hold no pod" in answer.stderr


@pytest.mark.slow
def test_kedas_hpa_keeps_its_metrics_name_and_is_not_offered_for_applying(cli, without_json):
    metric = {"metric": {"name": "s0-prometheus"}, "target": {"type": "AverageValue", "averageValue": 10}}
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 20}
    spec["metrics"] = [{"type": "External", "external": metric}]
    owner = {"kind": "ScaledObject", "name": "web", "controller": True}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}
    Path("hpa.yaml").write_text(
        yaml.safe_dump(hpa | {"metadata": {"name": "keda-hpa-web", "ownerReferences": [owner]}})
    )
    flags = [*BRIEF, WORK, "--manifest=hpa.yaml", "--mode=reactive", *QUICK, "--json"]
    assert "--set signals.s0-prometheus=rate" in cli("tune", *flags, expect=2).stderr
    answer = cli("tune", *flags, "--set=signals.s0-prometheus=rate").json
    assert_reproduces(cli, answer["commands"]["run"], chosen(answer)["fresh_seeds"])
    text = Path(answer["hpa_yaml"]).read_text()
    assert yaml.safe_load(text)["spec"]["metrics"][0]["external"]["metric"]["name"] == "s0-prometheus"
    assert "ScaledObject web makes this HPA" in text
    assert "ScaledObject web makes this HPA" in without_json()
    assert list(answer["commands"]) == ["run"]


def test_a_seed_whose_checks_could_not_be_run_again_is_refused(cli):
    assert "Give a lower one" in cli("tune", "spike", "--seed", 2**32 - 1, expect=2).stderr


@pytest.mark.parametrize("source", ["trace", "manifest", "arm"])
def test_a_real_service_has_to_state_its_service_time(cli, source):
    Path("own.yaml").write_text(f"load: {{stages: [{{duration: 1m, rps: 5}}]}}\narms: {{mine: {{manifest: {APP}}}}}")
    words = {"trace": [write_trace([5] * 3)], "manifest": ["spike", "--manifest", APP], "arm": ["own.yaml"]}[source]
    error = cli("tune", *words, expect=2).stderr
    assert "--set workload.service_time=" in error
    assert "capsim calibrate" in error


@pytest.mark.slow
def test_a_pod_with_no_limit_is_held_to_its_request_unless_the_user_counts_on_more(cli):
    app = APP.read_text().replace("limits: {cpu: 500m}", "").replace("Utilization: 70", "Utilization: 150")
    Path("app.yaml").write_text(app)
    flags = [*BRIEF, "--set=workload.service_time=20ms", "--set=workload.concurrency=200", "--manifest=app.yaml"]
    held, told = (
        cli("tune", *flags, *more, "--mode=reactive", *SMALLEST).json
        for more in ([], ["--set=workload.cpu_available=2"])
    )
    key = "hpa.metrics.0.resource.target.averageUtilization"
    tried = [{int(row[key]) for row in points(answer) if row[key]} for answer in (held, told)]
    assert max(tried[0]) * 1.1 < 100 < 150 <= max(tried[1]) < 400 / 1.1
    assert "The target of 150 had to change" in header(held["hpa_yaml"])
    assert_reproduces(cli, held["commands"]["run"], chosen(held)["fresh_seeds"])
    assert yaml.safe_load(Path(held["settings_yaml"]).read_text())["workload"]["cpu_available"] == 0.5
    assert any("holds it to the 500m that it requests" in note for note in held["notes"])
    assert not any("holds it to" in note for note in told["notes"])


def test_every_note_and_warning_reaches_the_terminal_the_json_and_both_files(cli):
    flags = [*BRIEF, "--set=workload.service_time=20ms", "--set=workload.cpu_request=250m", "--manifest", APP]
    result = cli("tune", *flags, "--mode=reactive", *SMALLEST)
    answer = result.json
    assert any("scrapes every 30s" in note for note in answer["notes"])
    assert any("below the limit" in warning for warning in answer["warnings"])
    for remark in answer["notes"] + answer["warnings"]:
        assert result.stderr.count(remark) == 1
        assert remark in header(answer["hpa_yaml"])
        assert remark in header(answer["settings_yaml"])


@pytest.mark.slow
def test_memory_is_written_back_and_named_when_it_holds_the_pods(cli):
    memory = {"type": "Resource", "resource": {"name": "memory"}}
    memory["resource"]["target"] = {"type": "AverageValue", "averageValue": "800Mi"}
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}
    scenario = {
        "load": {"start_rps": 60, "stages": [{"duration": "30s", "rps": 2}, {"duration": "10m", "rps": 2}]},
        "hpa": {"maxReplicas": 12, "metrics": [cpu, memory]},
    }
    Path("own.yaml").write_text(yaml.safe_dump(scenario))
    assert "workload.memory=" in cli("tune", "own.yaml", expect=2).stderr
    for used, holds in (("780Mi", True), ("100Mi", False)):
        answer = cli("tune", "own.yaml", f"--set=workload.memory={used}", "--mode=reactive", *SMALLEST).json
        assert yaml.safe_load(Path(answer["hpa_yaml"]).read_text())["spec"]["metrics"][1] == memory
        assert ("Memory is what holds the pods" in header(answer["hpa_yaml"])) == holds


def test_a_price_and_a_rule_mean_what_they_do_for_the_reported_runs(cli, without_json):
    command = ("tune", *BRIEF, "--mode=reactive", "--price=36", *SMALLEST)
    passed = cli(*command, "--fail-if=slo_miss_ratio>5%").json
    result = chosen(passed)["fresh_seeds"]
    assert (passed["price"], passed["failures"], "apply" in passed["commands"]) == (36, [], True)
    assert result["cost"] == pytest.approx(result["replica_seconds"] / 100)

    rules = ["--fail-if=cost>0.5", "--fail-if=p95_ms>1", "--fail-if=error_ratio>0.5"]
    failed = cli(*command, *rules, expect=3)
    replay = [*shlex.split(failed.json["commands"]["run"])[1:], *rules, "--no-plot", "--json"]
    cost, latency = cli(*replay, expect=3).json["failures"]
    assert failed.json["failures"] == [f"On fresh seeds, {cost}", f"On fresh seeds, {latency}"]
    assert cost in failed.stderr
    assert cost in header(failed.json["hpa_yaml"])
    assert list(failed.json["commands"]) == ["run"]
    assert without_json().startswith("Do not apply anything yet: a --fail-if rule is met.")

    table = cli(*command[:-1]).stdout
    assert "36 a replica-hour" in table
    assert f" {result['cost'] * 730 * 30:,.0f} " in table


@pytest.mark.slow
def test_a_rule_holds_on_the_later_stretch_and_for_the_mode_that_it_names(cli):
    command = ("tune", write_trace([10] * 10 + [16] * 5), WORK, "--mode=reactive,oracle", *SMALLEST)
    later, named = cli(*command, "--fail-if=duration_s<400", "--fail-if=oracle:duration_s>400", expect=3).json[
        "failures"
    ]
    assert later.startswith("On held-out traffic, reactive fails --fail-if 'duration_s<400' in 2 of 2 runs")
    assert named.startswith("On fresh seeds, oracle fails")


def test_with_nothing_to_recommend_every_rule_fails(cli):
    command = ("tune", *BRIEF, "--mode=reactive", "--set=hpa.maxReplicas=2", "--fail-if=replica_seconds>1e9", *SMALLEST)
    assert cli(*command, expect=3).json["failures"] == [
        "Nothing meets the SLO, so nothing passes --fail-if 'replica_seconds>1e9'."
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("retries", "is_short"), [(0, True), (1, False)])
def test_retries_that_only_an_arm_has_keep_its_scale_down_window_long(cli, retries, is_short):
    scenario = {
        "load": {"start_rps": 60, "stages": [{"duration": "1m", "rps": 10}, {"duration": "6m", "rps": 10}]},
        "workload": {"service_time": "50ms", "startup": "5s"},
        "arms": {"mine": {"set": {"client.retries": retries}}},
    }
    Path("own.yaml").write_text(yaml.safe_dump(scenario))
    changes = chosen(cli("tune", "own.yaml", *QUICK, "--budget=40", "--mode=mine", "--json").json)["changes"]
    assert (changes["hpa.behavior.scaleDown.stabilizationWindowSeconds"] < 120) is is_short
