import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from capsim.records.reading import read_run
from capsim.sim.backend import SimBackend

COLUMNS = {
    *("elapsed_s", "offered_rps", "rps", "p50_ms", "p95_ms", "p99_ms", "error_ratio", "cpu_utilization", "reason"),
    *("predicted_replicas", "floor_replicas", "desired_replicas", "ready_replicas"),
    *("requests", "slo_misses", "replica_seconds"),
}
QUICK = ("run", "steady", "--set", "load.duration=30s", "--no-plot", "--repeats", 1)


@pytest.mark.slow
def test_with_no_cluster_it_simulates_both_modes_and_says_so(cli):
    answer = cli("run", "spike", "-mode", "both")
    assert "For a live run: capsim run spike -mode both --backend cluster" in answer.stderr
    assert "spike: simulated" in answer.stdout
    assert re.search(r"reactive +predictive", answer.stdout)
    names = sorted(re.sub(r"\d{8}T\d{6}Z", "T", path.name) for path in Path("reports").iterdir())
    stems = [f"spike-{mode}-T-seed{seed}" for mode in ("predictive", "reactive") for seed in range(1, 6)]
    assert names == ["spike-comparison-T.png", *(f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "json"))]
    assert "each mode runs on 5 seeds" in answer.stderr
    assert answer.stdout.count("Wrote") == 2


def test_rows_add_up_to_the_summary_and_to_the_load(cli):
    for run in cli("run", "spike", "--dry-run", "--json", "--no-plot", "--repeats", 1).json["runs"]:
        rows = pd.read_csv(run["csv"])
        assert set(rows) >= COLUMNS
        assert rows.elapsed_s.tolist() == list(range(5, 545, 5))
        assert rows.requests.sum() == run["requests"] == pytest.approx(180 * (10 + 120 + 10), abs=1)
        assert rows.slo_misses.sum() / run["requests"] == run["slo_miss_ratio"]
        assert rows.replica_seconds.sum() == pytest.approx(run["replica_seconds"])
        assert run["time_out_of_slo_s"] == 5 * (rows.slo_misses > 0.05 * rows.requests).sum()
        assert re.fullmatch(rf"reports/spike-{run['mode']}-\d{{8}}T\d{{6}}Z.csv", run["csv"])
        assert (run["backend"], run["seed"], run["valid"]) == ("sim", 1, True)
        assert json.loads(Path(run["json"]).read_text())["summary"]["p95_ms"] == run["p95_ms"]


@pytest.mark.slow
def test_an_unknown_value_is_an_empty_cell(cli):
    Path("silence.yaml").write_text("load: {stages: [{duration: 10s, rps: 0}, {duration: 5s, rps: 10}]}")
    rows = pd.read_csv(cli("run", "silence.yaml", "--json").json["runs"][0]["csv"])
    assert rows.p95_ms.isna().tolist() == rows.error_ratio.isna().tolist() == [True, True, False]


def test_repeats_and_reruns_never_share_a_file(cli):
    runs = [run for _ in range(2) for run in cli(*QUICK, "--repeats", 2, "--seed", 7, "--json").json["runs"]]
    assert [run["seed"] for run in runs] == [7, 7, 8, 8] * 2
    assert len({run["csv"] for run in runs}) == len(list(Path("reports").glob("*-seed[78]*.csv"))) == 8


def test_the_table_of_repeats_pools_latencies(cli):
    table = cli("run", "ramp", "--mode", "reactive", "--repeats", 5, "--no-plot").stdout
    histograms = [json.loads(path.read_text())["latency_histogram"] for path in Path("reports").glob("*.json")]
    latencies = np.concatenate([[*np.repeat(h["latency_ms"], h["count"]), *[5000] * h["failures"]] for h in histograms])
    printed = float(re.search(r"p95 \(ms\) +([\d,.]+)", table)[1].replace(",", ""))
    assert printed == pytest.approx(np.quantile(latencies, 0.95, method="inverted_cdf"), rel=0.001)


@pytest.mark.parametrize("setting", ["load.warmup=0s", "load.warmup=20s", "policies.predictive.rate_window=2m"])
@pytest.mark.slow
def test_a_rate_window_that_is_still_filling_is_not_taken_for_a_ramp(cli, setting):
    answer = cli("run", "steady", "--mode", "predictive", "--set", setting, "--json", "--no-plot")
    assert "Raise load.warmup" in answer.stderr
    assert pd.read_csv(answer.json["runs"][0]["csv"]).predicted_replicas.max() in (8, 9)  # 6 erlangs at 75 %


@pytest.mark.slow
def test_a_name_stays_text_in_paths_tables_and_figures(cli):
    name = "../[bold]$x^{$; rm"
    assert name in cli("run", "steady", "--set", f"name={name}", "--set", "load.duration=30s").stdout
    assert {path.name.split("-")[0] for path in Path("reports").iterdir()} == {"bold_x_rm"}


def test_settings_lie_over_the_scenario_and_under_set(cli):
    Path("machine.yaml").write_text("workload: {startup: 13s, shutdown: 4s}")
    run = cli(*QUICK, "--settings", "machine.yaml", "--set", "workload.shutdown=1s", "--json").json["runs"][0]
    workload = json.loads(Path(run["json"]).read_text())["scenario"]["workload"]
    assert (workload["service_time"], workload["startup"], workload["shutdown"]) == ("50ms", "13s", "1s")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["spyke"], "Did you mean 'spike'?"),
        (["missing.yaml"], "There is no file missing.yaml"),
        (["spike", "--mode", "predictiv"], "Did you mean 'predictive'?"),
        (["spike", "--set", "workload.servicetime=1s"], "Did you mean 'service_time'?"),
        (["spike", "--set", "hpa.minReplicas"], "is not KEY=VALUE"),
        (["spike", "--dry-run", "--backend", "cluster"], "Drop one"),
        (["spike", "--out", "typo.yaml/reports"], "Choose another folder"),
        (["spike", "--price", "nan"], "Give a number above 0"),
        (["spike", "--fail-if", "slo_miss>0.01"], "Did you mean 'slo_misses'?"),
        (["spike", "--fail-if", "adaptive:p95_ms>1"], "no run has the mode 'adaptive'"),
        (["spike", "--settings", "absent.yaml"], "There is no settings file"),
        (["spike", "--settings", "typo.yaml"], "Did you mean 'workload'?"),
    ],
)
def test_bad_input_names_the_cause_and_the_fix(cli, arguments, said):
    Path("typo.yaml").write_text("worklod: {startup: 1s}")
    answer = cli("run", *arguments, expect=2)
    assert said in answer.stderr
    assert not answer.stdout
    assert not list(Path().rglob("*.csv"))


def test_a_flood_of_faults_is_cut_short(cli):
    Path("keys.yaml").write_text(
        "load: {stages: [{duration: 1s, rps: 1}]}\n" + "".join(f"k{n}: 1\n" for n in range(5000))
    )
    lines = cli("run", "keys.yaml", expect=2).stderr.splitlines()
    assert (len(lines), lines[-1]) == (22, "  and 4,980 more")


def test_a_printed_scenario_runs_like_the_built_in(cli):
    listed = {entry["name"]: entry for entry in cli("scenarios", "--json").json["scenarios"]}
    for name in ("steady", "spike", "ramp", "diurnal"):
        assert listed[name]["duration_s"] <= 600
        assert listed[name]["peak_rps"] * 0.05 == 6
    Path("mine.yaml").write_text(cli("scenarios", "ramp").stdout)
    csvs = [cli("run", name, "--json", "--no-plot").json["runs"][1]["csv"] for name in ("ramp", "mine.yaml")]
    assert Path(csvs[0]).read_bytes() == Path(csvs[1]).read_bytes()


def test_the_recorded_command_gives_the_same_rows(cli):
    Path("my load.yaml").write_text("load: {start_rps: 9, stages: [{duration: 30s, rps: 50}], arrivals: poisson}")
    first = cli("run", "my load.yaml", "--set", "name=it's $HOME", "--mode=reactive", "--json", "--no-plot").json[
        "runs"
    ]
    assert "--backend sim --seed 1 --repeats 5" in first[-1]["command"]
    again = cli(*shlex.split(first[-1]["command"])[1:], "--json", "--no-plot").json["runs"]
    assert [Path(run["csv"]).read_bytes() for run in again] == [Path(run["csv"]).read_bytes() for run in first]


def test_a_remark_is_made_once_and_names_the_arms_it_is_about(cli):
    Path("arms.yaml").write_text(
        "load: {start_rps: 9, stages: [{duration: 10s, rps: 9}], warmup: 0s}\n"
        "arms: {timid: {set: {hpa.targetCPUUtilizationPercentage: 95}}}"
    )
    remarks = cli("run", "arms.yaml", "--mode", "reactive,predictive,timid", "--no-plot", "--repeats", 1).stderr
    assert remarks.count("Raise load.warmup") == 1
    assert re.search(r"warning: timid: .*can never scale up", remarks)


def test_a_gate_exits_3_after_the_results(cli):
    assert cli(*QUICK, "--fail-if", "slo_miss_ratio>50%", "--json").json["failures"] == []
    rules = ("--fail-if", "p95_ms>1e4", "--fail-if", "reactive:cost>=0.25")
    answer = cli(*QUICK, "--price", 3.6, *rules, "--json", expect=3)
    assert answer.json["runs"][0]["cost"] == pytest.approx(0.3)  # 10 pods for 30 s, at 0.001 a second
    assert answer.json["failures"] == ["reactive fails --fail-if 'reactive:cost>=0.25': cost is 0.3 on seed 1."]
    assert "reactive fails" in answer.stderr


def test_a_users_policy_keeps_its_name_and_reason_as_text(cli, monkeypatch):
    Path("quoting.py").write_text(
        "from capsim.control.policy import Decision, Policy\n"
        "class Mine(Policy):\n"
        "    def decide(self, observation):\n"
        "        return Decision(3, '=1+1, \"so\"')\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    answer = cli(*QUICK, "--mode", "reactive,quoting:Mine,oracle")
    assert "quoting:Mine" in answer.stdout
    assert "oracle (clairvoyant)" in answer.stdout
    (csv,) = Path("reports").glob("steady-quoting_Mine-*.csv")
    assert set(pd.read_csv(csv).policy_reason) == {'\'=1+1, "so"'}
    assert set(read_run(csv).rows.policy_reason) == {'=1+1, "so"'}


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "capsim", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "capsim.cli.commands.run" in imported
    assert not imported & {"pandas", "matplotlib", "numba", "numpy", "scipy", "kubernetes"}


def test_live_each_distinct_arm_gets_a_fitted_scenario_and_a_command_that_simulates_it(cli, monkeypatch):
    stand_in = SimBackend()
    stand_in.name, stand_in.claim = "cluster", SimpleNamespace(is_restored=True)
    Path("arms.yaml").write_text(
        "load: {start_rps: 9, stages: [{duration: 10s, rps: 9}]}\narms: {roomy: {set: {hpa.minReplicas: 7}}}"
    )
    with monkeypatch.context() as patched:
        patched.setattr("capsim.live.backend.open_backend", lambda *_: stand_in)
        answer = cli("run", "arms.yaml", "--mode=reactive,predictive,roomy", "--backend=cluster", "--no-plot", "--json")
    assert [run["seed"] for run in answer.json["runs"]] == [1, 1, 1]
    commands = dict(re.findall(r"To simulate (.*) as fitted: capsim (.*)", answer.stderr))
    assert list(commands) == ["reactive, predictive", "roomy"]
    assert cli(*shlex.split(commands["roomy"]), "--no-plot", "--json").json["runs"][0]["replica_seconds"] == 70


def test_a_run_of_one_row_and_no_requests_has_no_winner(cli):
    Path("faint.yaml").write_text("load: {start_rps: 1e-9, stages: [{duration: 1s, rps: 1e-9}], arrivals: poisson}")
    assert "a run had no requests" in cli("run", "faint.yaml", "--no-plot").stdout
