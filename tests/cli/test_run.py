import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

COLUMNS = {
    *("elapsed_s", "offered_rps", "rps", "p50_ms", "p95_ms", "p99_ms", "error_ratio", "cpu_utilization", "reason"),
    *("predicted_replicas", "floor_replicas", "desired_replicas", "ready_replicas"),
    *("requests", "slo_misses", "replica_seconds"),
}
QUICK = ("run", "steady", "--set", "load.duration=30s", "--no-plot")


def test_with_no_cluster_it_simulates_both_modes_and_says_so(cli):
    answer = cli("run", "spike", "-mode", "both")
    assert "For a live run: capsim run spike -mode both --backend cluster" in answer.stderr
    assert "spike: simulated" in answer.stdout
    assert re.search(r"reactive +predictive", answer.stdout)
    names = sorted(re.sub(r"\d{8}T\d{6}Z", "T", path.name) for path in Path("reports").iterdir())
    runs = [f"spike-{mode}-T.{suffix}" for mode in ("predictive", "reactive") for suffix in ("csv", "json")]
    assert names == ["spike-comparison-T.png", *runs]


def test_rows_add_up_to_the_summary_and_to_the_load(cli):
    for run in cli("run", "spike", "--dry-run", "--json", "--no-plot").json["runs"]:
        rows = pd.read_csv(run["csv"])
        assert set(rows) >= COLUMNS
        assert rows.elapsed_s.tolist() == list(range(5, 545, 5))
        assert rows.requests.sum() == run["requests"] == pytest.approx(180 * (10 + 120 + 10), abs=1)
        assert rows.slo_misses.sum() / run["requests"] == run["slo_miss_ratio"]
        assert rows.replica_seconds.sum() == pytest.approx(run["replica_seconds"])
        assert (run["backend"], run["seed"], run["valid"]) == ("sim", 1, True)
        assert json.loads(Path(run["json"]).read_text())["summary"]["p95_ms"] == run["p95_ms"]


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
def test_a_rate_window_that_is_still_filling_is_not_taken_for_a_ramp(cli, setting):
    answer = cli("run", "steady", "--mode", "predictive", "--set", setting, "--json", "--no-plot")
    assert "Raise load.warmup" in answer.stderr
    assert pd.read_csv(answer.json["runs"][0]["csv"]).predicted_replicas.max() in (8, 9)  # 6 erlangs at 75 %


def test_a_rate_window_of_one_scrape_is_remarked_on(cli):
    assert "the predictor is blind" in cli(*QUICK, "--set", "policies.predictive.rate_window=5s").stderr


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
        (["spike", "--settings", "absent.yaml"], "There is no settings file"),
        (["spike", "--settings", "typo.yaml"], "Did you mean 'workload'?"),
    ],
)
def test_bad_input_names_the_cause_and_the_fix(cli, arguments, said):
    Path("typo.yaml").write_text("worklod: {startup: 1s}")
    answer = cli("run", *arguments, expect=2)
    assert said in answer.stderr
    assert not answer.stdout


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


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "capsim", "--help"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "capsim.cli.run" in imported
    assert not imported & {"pandas", "matplotlib", "numba", "numpy", "kubernetes"}
