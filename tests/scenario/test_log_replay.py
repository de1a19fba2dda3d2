"""A request log keeps its bursts, however it is cut and rescaled."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.records.rows import offered_rates
from capsim.scenario import log_replay as bursts
from capsim.scenario import stamps
from capsim.scenario.load import TraceOptions
from capsim.scenario.log_replay import LogReplay
from tests.inputs.traces.builders import START, access_line, table
from tests.sim.runs import pinned, prepare, requests_of, simulate

BURSTS = Path(__file__).parent / "bursts.csv"
"""Five bursts, each of 150 requests from 20 s to 22 s past a minute."""
RNG = np.random.default_rng(1)
STEADY = np.sort(RNG.random(2400) * 1200).round(4)
CLUMPED = np.sort(np.r_[STEADY, (RNG.random((40, 1)) * 1190 + RNG.random((40, 60))).ravel()]).round(4)


@pytest.fixture
def log(tmp_path):
    def log(times, line=lambda time: f"{time:.4f}\n"):
        (path := tmp_path / "requests").write_text("".join(line(START + time) for time in times))
        return path

    return log


def curve_of(path, **settings):
    return load_curve(load_scenario(path, [f"load.{key}={value}" for key, value in settings.items()]))


def sent(curve, seed=1):
    """Seconds after START, unless the log is sped up."""
    return curve.epoch - START + np.concatenate(list(curve.log.arrivals(np.random.default_rng(seed))))


def test_one_pod_misses_what_lindleys_recursion_gives_on_the_logs_own_times(log):
    wait, misses = 0.0, 0
    for gap in np.diff(CLUMPED, prepend=-1):
        wait = max(0, wait + 0.02 - gap)
        misses += wait + 0.02 > 0.25005
    load = {"trace": str(log(RNG.permutation(CLUMPED))), "warmup": "0s"}
    workload = {"service_time": "20ms", "cpu_limit": None}
    run = simulate(prepare(load, workload=workload, hpa=pinned(1), slo={"p95": "250.05ms"}))
    assert misses > 500
    assert (run.total("requests"), run.total("slo_misses")) == (len(CLUMPED), misses)


def test_bursts_that_a_minutes_mean_would_hide_overload_two_pods():
    """Each pod gets 37.5 a second and serves 20, so only about the first ten are in time."""
    run = simulate(prepare({"trace": str(BURSTS)}, hpa=pinned(2)))
    assert run.total("slo_misses") / run.total("requests") == pytest.approx(0.87, abs=0.03)
    assert [row.offered_rps for row in run.rows[:12]] == [0, 0, 0, 0, 30, 0, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("block", [64, 50_000])
def test_the_warm_up_is_at_the_opening_rate_and_the_seed_moves_no_logged_request(log, block):
    plan = prepare({"trace": str(log(CLUMPED)), "warmup": "1h"})
    for seed in (1, 2):
        arrived, _, _ = requests_of(plan, seed, block)
        assert arrived[arrived >= 0] + (plan.curve.epoch - START) == pytest.approx(CLUMPED, abs=1e-5)
        assert (arrived < 0).sum() == pytest.approx(3600 * plan.curve.opening_rps, rel=0.04)


def test_a_request_stamped_to_the_second_comes_at_a_random_moment_of_it(log, monkeypatch):
    monkeypatch.setattr(bursts, "BLOCK", 32)
    monkeypatch.setattr(stamps, "BLOCK", 50)
    curve = curve_of(log(CLUMPED, access_line))
    one, other = sent(curve, seed=1), sent(curve, seed=2)
    assert np.floor(one).tolist() == np.floor(other).tolist() == np.floor(CLUMPED).tolist()
    assert (np.diff(one) > 0).all()
    assert np.bincount((one % 1 * 4).astype(int)) == pytest.approx([1200] * 4, rel=0.1)
    assert (one != other).all()


@pytest.mark.parametrize("line", [lambda time: f"{time:.4f}\n", access_line], ids=["fractions", "whole seconds"])
def test_stretches_share_out_the_requests(log, line):
    path = log(np.arange(0, 600, 0.25), line)
    parts = curve_of(path, duration="2m"), curve_of(path, start="2m", duration="3m"), curve_of(path, start="5m")
    assert [len(sent(part)) for part in parts] == [part.total_requests for part in parts] == [480, 720, 1200]
    assert len(sent(curve_of(path).between(10, 20))) == 40


@pytest.mark.parametrize(("peak_rps", "speedup"), [(1, 1), (2.5, 4), (2.5, 0.5), (3, 1), (100, 1), (100, 10)])
def test_rescaled_bursts_keep_their_place_and_the_busiest_minute_has_the_peak(peak_rps, speedup):
    curve = curve_of(BURSTS, peak_rps=peak_rps, speedup=speedup)
    runs = [np.concatenate(list(curve.log.arrivals(np.random.default_rng(seed)))) for seed in range(10)]
    assert curve.total_requests == pytest.approx(5 * 60 * peak_rps / speedup, rel=1e-5)
    assert np.mean([len(times) for times in runs]) == pytest.approx(curve.total_requests, rel=0.05)
    assert (np.abs(runs[0] * speedup % 60 - 21) <= 1).all()
    assert curve.with_bursts().duration == curve.duration
    assert [curve.burst_rps, curve.with_bursts().peak_rps] == pytest.approx([30 * peak_rps] * 2)


def test_steady_traffic_stays_nearly_poisson_whichever_way_it_is_scaled(log):
    """Fifty copies of each request would make the variance fifty times the mean; every fifth, a third of it."""
    path = log(STEADY)
    for peak_rps, most in ((0.5, 1.15), (125, 4)):
        counts = np.bincount(sent(curve_of(path, peak_rps=peak_rps)).astype(int))
        assert 0.85 < counts.var() / counts.mean() < most


def test_bursts_amid_steady_traffic_grow_with_the_scale(log):
    whole = curve_of(path := log(CLUMPED))
    logged, scaled = (
        np.bincount(sent(curve).astype(int), minlength=1200)
        for curve in (whole, curve_of(path, peak_rps=20 * whole.peak_rps))
    )
    assert scaled[logged > 30] == pytest.approx(20 * logged[logged > 30], rel=0.1)


@pytest.mark.parametrize("settings", [{}, {"peak_rps": 900, "start": "100.5s", "duration": "99s", "speedup": 3}])
@pytest.mark.parametrize("line", [lambda time: f"{time:.4f}\n", access_line], ids=["fractions", "whole seconds"])
def test_each_row_offers_what_is_sent_in_it(log, settings, line):
    curve = curve_of(log(CLUMPED, line), **settings)
    edges = np.append(np.arange(0, curve.duration, 5), curve.duration + 1e-5)
    counts, _ = np.histogram(np.concatenate(list(curve.log.arrivals(np.random.default_rng(1)))), edges)
    assert offered_rates(curve) * np.diff(edges) == pytest.approx(counts, rel=0.04 if settings else 1e-4)


def test_a_request_at_the_very_end_is_offered_and_sent(log):
    run = simulate(prepare({"trace": str(log([0, 3.5, 7.25, 10]))}))
    assert [row.offered_rps for row in run.rows] == pytest.approx([0.4, 0.4], rel=1e-5)
    assert run.total("requests") == 4


def test_a_step_sets_what_the_peak_is_of_and_smooths_nothing():
    assert curve_of(BURSTS, step="5s").peak_rps == 30
    assert curve_of(BURSTS, step="1s").opening_rps == pytest.approx(2.5, rel=0.05)
    assert len(sent(curve_of(BURSTS, step="1h"))) == 750
    assert np.ptp(sent(curve_of(BURSTS, step="1h")) % 60) < 2


def test_other_arrivals_average_the_log_and_say_so():
    curve = curve_of(BURSTS, arrivals="poisson")
    assert offered_rates(curve) == pytest.approx([2.5] * 60)
    assert any("shorter bursts are lost" in note for note in curve.notes)


def test_what_has_no_requests_to_replay_is_refused(tmp_path):
    (series := tmp_path / "series.csv").write_text(table("rps", [1, 2, 3]))
    for source, settings, message in (
        (series, {"arrivals": "logged"}, "is a series"),
        ("spike", {"arrivals": "logged"}, "only a request log"),
        (BURSTS, {"start": "30s", "duration": "20s"}, "has no traffic"),
    ):
        with pytest.raises(InputError, match=message):
            curve_of(source, **settings)


def test_memory_grows_with_neither_the_log_nor_its_scale(monkeypatch):
    for module, name, size in ((stamps, "BLOCK", 2048), (stamps, "_RUN", 16_384), (bursts, "BLOCK", 2048)):
        monkeypatch.setattr(module, name, size)
    tracemalloc.start()
    try:
        sorter = stamps.StampSorter()
        for _ in range(200):
            sorter.add(RNG.random(1000) * 64)
        replay = LogReplay(sorter.finish(0), BURSTS, TraceOptions(), start=0, end=64, copies=3)
        assert sum(map(len, replay.arrivals(RNG))) == pytest.approx(600_000, abs=10)
        assert tracemalloc.get_traced_memory()[1] < 200_000 * 8 / 2
    finally:
        tracemalloc.stop()
