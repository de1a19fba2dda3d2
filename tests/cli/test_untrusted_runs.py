"""A run that is invalid, has no room, or fails fast, is never taken for a good one."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from capsim.records.reading import read_run
from capsim.report.comparison import comparison_figure

EXAMPLES = Path(__file__).parents[2] / "reports/examples"


@pytest.mark.slow
def test_an_invalid_run_exits_3_has_no_winner_and_gives_its_reason_on_table_and_figure(cli, tmp_path):
    for file in EXAMPLES.glob("spike-*ive-*"):
        shutil.copy(file, tmp_path)
    (record,) = tmp_path.glob("*predictive*.json")
    record.write_text(
        json.dumps(json.loads(record.read_text()) | {"valid": False, "problems": ["pods restarted: $a$"]})
    )
    csvs = sorted(tmp_path.glob("*.csv"))
    assert "is invalid: pods restarted: $a$" in " ".join(cli("compare", *csvs, expect=3).stdout.split())
    (comparison,) = cli("compare", *csvs, "--json", expect=3).json["verdict"]["comparisons"]
    assert comparison["winner"] is None
    figure = comparison_figure([read_run(csv) for csv in csvs])
    assert figure.axes[0].get_title("left") == "predictive, invalid: pods restarted: $a$"


@pytest.mark.slow
def test_an_arm_that_fails_half_its_requests_at_once_loses_to_a_slower_one(cli, tmp_path):
    scenario = {
        "load": {"start_rps": 40, "stages": [{"duration": "5m", "rps": 40}], "arrivals": "poisson"},
        "hpa": {"minReplicas": 2, "maxReplicas": 2},
        "slo": {"p95": "2s"},
        "arms": {
            "shedding": {"set": {"workload.queue_limit": 0}},
            "slower": {"set": {"workload": {"wait_time": "1s", "concurrency": 64, "cpu_limit": 4}}},
        },
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario))
    verdict = cli("run", "s.yaml", "--mode=shedding,slower", "--json", "--no-plot").json["verdict"]
    shedding, slower = verdict["modes"]
    assert shedding["error_ratio"] == pytest.approx(0.5, abs=0.01)  # Erlang's loss formula, for one erlang a server
    assert 1000 < slower["p95_ms"] < shedding["p95_ms"] == 5000
    assert verdict["comparisons"][0]["winner"] == "slower"


@pytest.mark.slow
def test_a_request_that_differs_from_the_limit_draws_a_warning_even_where_the_hpa_is_not_misled(cli):
    said = cli("run", "steady", "--set=workload.cpu_limit=2", "--repeats=1", "--no-plot").stderr
    assert "warning: The CPU request (1000m) differs from the limit (2000m)" in said


@pytest.mark.slow
def test_a_disk_that_takes_no_more_is_found_before_the_cluster_is_looked_for(tmp_path):
    result = subprocess.run(
        [sys.executable, "-B", "-m", "capsim", "run", "spike", "--context=absent", "--out", tmp_path / "out"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (result.returncode, "Cannot write in" in result.stderr) == (2, True)
    assert not list((tmp_path / "out").iterdir())


def test_a_disk_with_too_little_room_is_found_beforehand(cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(10**9, 10**9, 100_000))
    assert "has 0.1 MB free, and the reports need about" in cli("run", "spike", expect=2).stderr


@pytest.mark.slow
def test_a_ctrl_c_while_a_run_is_summed_up_leaves_a_partial_record(cli, monkeypatch, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("capsim.experiment.recording._close_record", interrupt)
    cli("run", "spike", "--out", tmp_path / "out", expect=130)
    (csv,) = (tmp_path / "out").glob("*.csv")
    record = json.loads(csv.with_suffix(".json").read_text())
    assert (record["status"], record["valid"]) == ("partial", False)
    cli("plot", csv, "-o", "partial.png")
