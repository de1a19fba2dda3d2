"""What was assumed, and every warning, reaches every output."""

import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import capsim

STORED = Path(__file__).parents[1] / "runs-0.1"
SCENARIO = """
load: {trace: day.csv}
workload: {cpu_request: 1}
arms:
  <i>few: {set: {hpa: {minReplicas: 1, maxReplicas: 1}, workload.startup: 20s}}
"""
FLAGS = ("own.yaml", "--mode", "reactive,<i>few", "--settings", "other.yaml", "--repeats", "1", "--no-plot")
SAID = (
    "Assumed an SLO of 250ms at p95",
    "Assumed a Prometheus that scrapes every 30s",
    "Assumed 10s from a pods creation",
    "The settings change workload.servicetime from 50ms to 60ms",
    "needs at least 2 pods just to keep up",
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.yaml").write_text(SCENARIO)
    Path("day.csv").write_text("time_s,rps\n0,25\n30,25\n")
    Path("other.yaml").write_text("workload: {service_time: 60ms}")


def times_said(text):
    plain = re.sub(r"[\\_:']", "", html.unescape(text))
    return [plain.count(sentence) for sentence in SAID]


@pytest.mark.slow
def test_every_format_of_a_run_and_of_its_saved_files_says_each_thing_once(cli):
    ran = cli("run", *FLAGS, "--jobs", "1")
    csvs = sorted(Path("reports").glob("*.csv"))
    reported = cli("report", *csvs, "-o", "page.html", "--json")
    page, verdict = Path("page.html").read_text(), cli("compare", *csvs, "--json").json["verdict"]
    with pytest.warns(capsim.CapsimWarning, match="<i>few: The peak"):
        runs = capsim.read_runs(csvs)
    styles = [("table",), ("markdown",), ("latex",), ("latex", "--brief")]
    texts = [cli("compare", *csvs, "--format", *style).stdout for style in styles]
    for text in (
        *texts,
        *ran,
        *reported,
        page,
        json.dumps(verdict),
        " ".join(runs.warnings + runs.notes),
        runs.to_markdown(),
    ):
        assert times_said(text) == [1] * len(SAID), text[:5000]
    assert "- <i>few: The peak" in ran.stdout
    assert "- reactive: Assumed: 10s" in ran.stdout
    assert not any("<i>few" in text for text in (*texts[1:3], page))


@pytest.mark.slow
def test_every_format_of_a_sweep_does(cli):
    flags = (*FLAGS, "--vary", "workload.shutdown=1s,3s", "--jobs", "1")
    for style in ("table", "markdown", "latex"):
        for text in cli("sweep", *flags, "--format", style):
            assert times_said(text) == [1] * len(SAID), text
    data = cli("sweep", *flags, "--json").json
    assert times_said(" ".join(data["notes"] + data["warnings"])) == [1] * len(SAID)
    assert [bool(cell["warnings"]) for cell in data["cells"]] == [False, True, False, True]
    assert times_said(Path(data["csv"]).read_text()) == [4, 4, 2, 4, 2]


@pytest.mark.slow
def test_a_terminal_does_not_get_them_twice():
    command = [sys.executable, "-m", "capsim", "run", *FLAGS, "--backend", "sim"]
    text = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout
    assert times_said(text) == [1] * len(SAID)
    assert "Read this with the warning above." in text


def test_vary_wins_over_an_arm_and_a_narrower_set_over_vary(cli):
    flags = ("--set", "hpa.minReplicas=3", "--vary", "hpa={maxReplicas: 3},{maxReplicas: 4}", "--jobs", "1")
    runs = cli("sweep", *FLAGS, *flags, "--json").json["runs"]
    assert [run["peak_replicas"] for run in runs] == [3, 3, 3, 3]


def test_modes_that_are_scraped_differently_get_a_warning(cli):
    fast = "arms.fast={set: {cluster.scrape_interval: 5s}}"
    warnings = cli("run", *FLAGS, "--set", fast, "--mode", "reactive,fast", "--json").json["verdict"]["warnings"]
    assert any("(reactive every 30s, fast every 5s)" in warning for warning in warnings)


def test_stored_runs_with_a_backstop_keep_their_caveats_and_stay_apart(cli):
    (csv,) = STORED.glob("spike-adaptive-*seed1.csv")
    record = json.loads(csv.with_suffix(".json").read_text())
    record["scenario"]["policies"] = {"adaptive": {"backstop": 0.5}}
    Path("other.json").write_text(json.dumps(record))
    verdict = cli("compare", csv, shutil.copy(csv, "other.csv"), "--json").json["verdict"]
    assert record["caveats"]
    assert set(record["caveats"]) <= set(verdict["caveats"])
    assert "adaptive #2 differs from adaptive #1 in policies.adaptive.backstop=0.5." in verdict["caveats"]
    assert any(note.startswith("adaptive #2: It ran with policies.adaptive.backstop=0.5") for note in verdict["notes"])


@pytest.mark.parametrize(
    "metric",
    [
        {
            "type": "Resource",
            "resource": {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 80}},
        },
        {"type": "Pods", "pods": {"metric": {"name": "lag"}, "target": {"type": "AverageValue", "averageValue": 9}}},
    ],
)
def test_a_stored_run_whose_metric_was_guessed_says_so_and_gets_its_equal_cost(cli, metric):
    (run,) = cli("run", *FLAGS, "--mode", "reactive", "--set", "hpa.maxReplicas=3", "--json").json["runs"]
    record = json.loads(Path(run["json"]).read_text())
    record["scenario"]["hpa"]["metrics"] = [metric]
    del record["warnings"], record["scenario"]["signals"]
    Path(run["json"]).write_text(json.dumps(record))
    (run,) = cli("compare", run["csv"], "--equal-cost", "--jobs", "1", "--json").json["runs"]
    assert run["frontier"] == "within"
    assert "A metric of the HPA was left out" in run["warnings"][0]
