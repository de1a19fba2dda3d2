"""`make bench` takes minutes, so its parts run here on a few seconds of load."""

import pytest

from benchmarks import scale, speed, tuning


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
