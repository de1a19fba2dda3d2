"""What release 0.1 wrote opens whole, and gives the numbers that it gave then. Only public interfaces are used."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import capsim

STORED = Path(__file__).parent / "stored"
RUNS = ("equal-cost", "nodes", "trace", "live")
SIMULATE = ("--backend", "sim", "--repeats", "1", "--jobs", "1", "--no-plot", "--json")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def find(pattern):
    paths = sorted(Path().glob(pattern))
    assert paths
    return paths


def read_json(path):
    return json.loads(Path(path).read_text())


def assert_holds(now, then, where=""):
    """`now` has all that `then` has. Objects may gain keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key}"
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{position}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def simulated_scenario(cli, *arguments):
    (run,) = cli("run", *arguments, *SIMULATE).json["runs"]
    assert run["valid"]
    return read_json(run["json"])["scenario"]


@pytest.mark.parametrize("folder", RUNS)
def test_compare_gives_the_numbers_of_the_release(cli, folder):
    then = read_json(f"{folder}.json")
    cores = read_json(find(f"{folder}/*.csv")[0].with_suffix(".json"))["scenario"]["workload"]["cpu_request"]
    for one in (*then["runs"], *then["verdict"]["modes"]):  # the release had null without --price
        one["cost"] = one["replica_seconds"] / 3600 * cores * 0.031611
    assert_holds(cli("compare", *find(f"{folder}/*.csv"), "--json").json, then)


@pytest.mark.filterwarnings("ignore::capsim.CapsimWarning")
@pytest.mark.parametrize("folder", RUNS)
def test_read_runs_gives_every_row_and_the_whole_summary(folder):
    paths = find(f"{folder}/*.csv")
    runs = capsim.read_runs(paths)
    for path in paths:
        record, stored = read_json(path.with_suffix(".json")), pd.read_csv(path).select_dtypes("number")
        this_run = f"mode == '{record['mode']}' and seed == {record['seed']}"
        stored = stored.dropna(axis="columns", how="all").astype(float)
        rows = runs.rows.query(this_run).reset_index(drop=True)
        pd.testing.assert_frame_equal(rows[stored.columns].astype(float), stored)
        (summary,) = runs.summary.query(this_run).to_dict("records")
        assert_holds({key: None if pd.isna(value) else value for key, value in summary.items()}, record["summary"])


@pytest.mark.parametrize("folder", RUNS)
def test_a_report_shows_every_mode(cli, folder):
    cli("report", *find(f"{folder}/*.csv"), "-o", "page.html")
    page = Path("page.html").read_text()
    assert all(run["mode"] in page for run in read_json(f"{folder}.json")["runs"])


@pytest.mark.parametrize("folder", ["nodes", "trace"])
def test_a_stored_scenario_is_enough_to_simulate_the_plain_hpa_at_equal_cost(cli, folder):
    verdict = cli("compare", *find(f"{folder}/*.csv"), "--equal-cost", "--jobs", "1", "--json").json["verdict"]
    assert verdict["equal_cost"]


@pytest.mark.parametrize("pattern", ["spike.yaml", "maintenance.yaml", "nodes.yaml", "live/spike-fitted-*.yaml"])
def test_a_scenario_file_runs_with_its_own_hpa(cli, pattern):
    (path,) = find(pattern)
    scenario = simulated_scenario(cli, path, "--mode", "reactive", "--set", "load.duration=30s")
    hpa = yaml.safe_load(path.read_text())["hpa"]
    assert_holds(scenario["hpa"], {key: hpa[key] for key in ("minReplicas", "maxReplicas")})


def test_calibrated_settings_apply(cli):
    scenario = simulated_scenario(cli, "short.yaml", "--mode", "reactive", "--settings", "live/machine.yaml")
    assert_holds(scenario, yaml.safe_load(Path("live/machine.yaml").read_text()))


def test_tuned_settings_apply_without_the_keys_that_are_gone(cli):
    (path,) = find("tune/*-settings.yaml")
    settings = yaml.safe_load(path.read_text())
    del settings["policies"]["adaptive"]["backstop"], settings["policies"]["adaptive"]["stand_back"]
    del settings["hpa"]["behavior"]  # null, which a record may leave out
    assert_holds(simulated_scenario(cli, "short.yaml", "--mode", "adaptive", "--settings", path), settings)


def test_a_tuned_hpa_is_a_manifest(cli):
    (path,) = find("tune/*-hpa.yaml")
    spec = yaml.safe_load(path.read_text())["spec"]
    del spec["scaleTargetRef"]
    assert_holds(simulated_scenario(cli, "short.yaml", "--mode", "reactive", "--manifest", path)["hpa"], spec)


def test_a_sweep_repeats_with_its_columns_and_takes_nothing_from_its_old_journal(cli):
    """Nothing reads a finished sweep, and the simulator has changed, so its command and columns are what must last."""
    (record,), (table,), (journal,) = find("sweep/*.json"), find("sweep/*.csv"), find("sweep/*.journal")
    command = [*shlex.split(read_json(record)["command"])[1:], "--no-plot", "--jobs", "1", "--json"]
    fresh = cli(*command, "--out", "fresh").json
    again = cli(*command, "--out", journal.parent)
    assert "Resuming" not in again.stderr
    assert again.json["runs"] == fresh["runs"]
    then, now = (list(csv.DictReader(Path(path).read_text().splitlines())) for path in (table, fresh["csv"]))
    assert then[0].keys() <= now[0].keys()
    same = ("scenario", "workload.startup", "mode", "seed", "requests")
    assert_holds(now, [{key: row[key] for key in same} for row in then])
