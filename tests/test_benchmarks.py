"""`make bench` takes minutes, so its parts run here on a few seconds of load."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from benchmarks import policies, scale, speed, tuning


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
def test_on_constant_traffic_no_policy_saves_a_pod_and_the_results_file_keeps_that(tmp_path):
    times = pd.date_range("2024-01-01", periods=12 * 48, freq="30min")
    pd.DataFrame({"timestamp": times, "value": 9000}).to_csv(tmp_path / policies.SERIES["taxi"]["trace"], index=False)
    cell = policies.Cell("taxi", peak_rps=120, scrape_s=30, startup_s=10)
    policies.write(tmp_path / "results.csv", policies.measure(cell, ["adaptive", "oracle"], tmp_path, "10m"))
    results = policies.read(tmp_path / "results.csv")
    assert set(results) == {(cell, "adaptive"), (cell, "oracle")}
    for result in results.values():
        assert result.replica_seconds / 600 == pytest.approx(12, abs=1)  # as docs/policies.md works it out
        assert result.saving == pytest.approx(0, abs=1 / 12)


def test_the_results_file_has_every_mode_in_every_cell():
    cells = product(policies.SERIES, policies.PEAKS, policies.SCRAPES, policies.STARTUPS)
    assert set(policies.read(policies.RESULTS)) == set(product(cells, policies.MODES))


def test_the_published_tables_are_those_of_the_results_file(capsys):
    policies.print_results(policies.read(policies.RESULTS))
    page = (Path(__file__).parents[1] / "docs/results.md").read_text()
    assert all(table.strip() in page for table in capsys.readouterr().out.split("\n\n"))
