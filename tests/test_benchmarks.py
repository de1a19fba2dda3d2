"""The `bench-*` targets take minutes, so their parts run here on a few seconds of load."""

import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import (
    failures,
    forecasters,
    maint,
    no_history,
    policies,
    recorded,
    remedies,
    scale,
    scaling_agent,
    sizing,
    speed,
    tuning,
)

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / f"docs/method/{name}.md" for name in ("results", "fidelity", "performance")]
TINY = ("--repeats=2", "--jobs=1", "--set=load.duration=1m")


@pytest.fixture
def constant_traffic(tmp_path):
    times = pd.date_range("2024-01-01", periods=12 * 48, freq="30min")
    pd.DataFrame({"timestamp": times, "value": 9000}).to_csv(tmp_path / policies.SERIES["taxi"]["trace"], index=False)
    return tmp_path


def assert_published(printed):
    assert all(table.strip() in PAGES[0].read_text() for table in printed.split("\n\n"))


@pytest.mark.slow
def test_every_simulator_that_is_timed_gets_the_same_load():
    load = speed.steady_load(5, speed.RATE)
    timings = [speed.closed_loop(load), speed.command(load, "--mode", "predictive", "--no-plot")[0]]
    timings += [speed.baseline(simulate, 5) for simulate in (speed.with_simpy, speed.with_ciw)]
    assert [timing.requests for timing in timings] == pytest.approx([5 * speed.RATE] * 4, rel=0.07)


@pytest.mark.slow
def test_tune_is_timed_on_the_load_that_its_row_names(tmp_path):
    done = scale.tune("taxi", 30, tmp_path, "--budget=4", "--repeats=2", "--set=load.duration=1m", "--no-plot")
    assert done.answer["stretches"]["searched"]["peak_rps"] == pytest.approx(30)


@pytest.mark.slow
def test_the_exhaustive_search_has_every_behavior(monkeypatch):
    monkeypatch.setattr(tuning, "FLOORS", 1)
    monkeypatch.setattr(tuning, "MARGINS", (0,))
    assert [row[3] for row in tuning.rows("taxi", "load.duration=1m")] == [f"{9 * 4 * 3 * 3}"]


@pytest.mark.slow
def test_on_constant_traffic_no_policy_saves_a_pod_and_the_results_file_keeps_that(constant_traffic, tmp_path):
    cell = policies.Cell("taxi", peak_rps=120, scrape_s=30, startup_s=10)
    policies.write(tmp_path / "results.csv", policies.measure(cell, ["adaptive", "oracle"], constant_traffic, "10m"))
    results = policies.read(tmp_path / "results.csv")
    assert set(results) == {(cell, "adaptive"), (cell, "oracle")}
    for result in results.values():
        assert result.replica_seconds / 600 == pytest.approx(12, abs=1)
        assert result.saving == pytest.approx(0, abs=1 / 12)


def test_the_results_file_has_every_mode_in_every_cell():
    cells = product(policies.SERIES, policies.PEAKS, policies.SCRAPES, policies.STARTUPS)
    assert set(policies.read(policies.RESULTS)) == set(product(cells, policies.MODES))


def test_the_published_tables_are_those_of_the_results_file(capsys):
    policies.print_results(policies.read(policies.RESULTS))
    assert_published(capsys.readouterr().out)


def test_a_sample_has_every_mode_and_follows_its_seed():
    results = policies.read(policies.RESULTS)
    small, large = (list(policies.sample(results, rows, seed=1)) for rows in (1, 3))
    assert [mode for _, mode in small] == list(policies.MODES)
    assert large[: len(small)] == small != list(policies.sample(results, 1, seed=2))


def test_the_check_names_what_differs_beyond_the_files_digits(monkeypatch, capsys, tmp_path):
    (same, first), (changed, second) = list(policies.read(policies.RESULTS).items())[:2]
    now = {same: first._replace(replica_seconds=first.replica_seconds + 1e-6), changed: second._replace(pod_starts=0)}
    monkeypatch.setattr(policies, "measure", lambda *_: now)
    assert policies.check({same: first, changed: second}, tmp_path) == 1
    assert f"| pod_starts: {second.pod_starts} → 0 |" in capsys.readouterr().out


def test_the_published_spike_is_the_recorded_one(capsys):
    recorded.spike()
    assert_published(capsys.readouterr().out)


def test_the_pages_name_every_benchmark_and_no_other():
    targets = set(re.findall(r"^(bench-[\w-]+):.* ## ", (ROOT / "Makefile").read_text(), re.MULTILINE))
    named = {name for page in PAGES for name in re.findall(r"make (bench-[\w-]+)", page.read_text())}
    assert named == targets - {"bench-paper"}


@pytest.mark.slow
def test_every_recorded_run_is_in_a_table(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    recorded.bursts(seeds=1)
    recorded.validation(seeds=1)
    assert sum(map(int, re.findall(r"\d of (\d)", capsys.readouterr().out))) == 9 + 8 + 6 + 3


@pytest.mark.slow
@pytest.mark.full
def test_the_rows_that_come_from_a_command_have_every_cell(constant_traffic, monkeypatch):
    monkeypatch.chdir(constant_traffic)
    pd.DataFrame({"timestamp": pd.date_range("2024-01-01", periods=50, freq="30min"), "value": range(50)}).to_csv(
        policies.SERIES["aapl"]["trace"], index=False
    )
    scaling_agent.train(constant_traffic, "--generations=1")
    rows = [
        forecasters.row(constant_traffic, "aapl", "1h"),
        maint.row("maint", "--no-plot", *TINY),
        no_history.row("steady", "steady", *TINY),
        scaling_agent.row(constant_traffic, "steady", *TINY),
    ]
    assert [len(row) for row in rows] == [4, 3, 3, 2]
    assert remedies.row("tiny", "--mode=reactive", "--budget=4", *TINY)[1]


@pytest.mark.slow
def test_an_outage_of_prometheus_is_not_the_same_as_a_dead_predictor(monkeypatch):
    for name, value in (("SCRAPES_AND_STARTUPS", [("15s", "10s")]), ("WAITS", [60]), ("model.MOMENTS", [125])):
        monkeypatch.setattr(f"benchmarks.failures.{name}", value)
    with failures.prometheus_outage() as outage:
        assert failures.worst(12, [outage]) != failures.worst(12, [failures.model.predictor_is_killed])


@pytest.mark.slow
def test_a_sized_p95_is_near_the_simulated_one():
    assert sizing.difference(30, 0.18, "round-robin", "fixed", "poisson") < 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "logs 2000",
        "pending 50",
        "gym 100",
        "nodes load.duration=2m",
        "screening load.duration=2m",
        "scheduling examples/scheduling/cluster.yaml examples/scheduling/pods.yaml",
    ],
)
def test_a_shortened_benchmark_prints_its_table(command):
    done = subprocess.run(
        [sys.executable, "-m", *f"benchmarks.{command}".split()], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert (done.returncode, "| --- |" in done.stdout) == (0, True), done.stderr
