"""What k6 is told and what it reports, and then the real k6 against the real echo, on loopback."""

import os
import shutil
import signal

import numpy as np
import pytest

from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.live.k6 import Delivery, K6Load, LoadInProgress, beyond_k6
from capsim.live.k6_runners import HostK6
from capsim.live.waiting import sleep_until
from capsim.scenario.curve import LoadCurve
from tests.live.commands import k6_under
from tests.services.echo.running import running_echo

needs_k6 = pytest.mark.skipif(not shutil.which("k6"), reason="k6 is not on the PATH")


def load(points, url="", timeout=5):
    curve = LoadCurve(*np.array(points, dtype=float).T.copy())
    return K6Load(curve, {"url": f"{url}/work", "work": {"ms": 1, "distribution": "fixed"}}, timeout, seed=1)


def outcome(k6):
    k6.wait_for_end()
    return k6.take_samples(), k6.delivery()


def test_the_load_is_open_loop_on_new_connections_with_a_user_for_every_timeout():
    options = load([(0, 0.25), (10, 120)]).options
    sent = options["scenarios"]["load"]
    assert (sent["executor"], options["noConnectionReuse"]) == ("ramping-arrival-rate", True)
    assert sent["startRate"] / int(sent["timeUnit"].removesuffix("s")) == 0.25
    assert sent["preAllocatedVUs"] >= 120 * 5


def test_a_line_that_comes_twice_counts_once_and_one_that_never_comes_is_lost():
    progress = LoadInProgress(load([(0, 1), (4.5, 1)]), "")
    for line in ("start 0", "request 0 1000 5 200 1", "request 0 1000 5 200 1", "request 2 4100 5 302 1", "dropped 0"):
        progress.read(f"capsim {line}")
    assert [sample.succeeded for sample in progress.take_samples()] == [True, False]
    assert progress.delivery() == Delivery(planned=4, dropped=0, lost=2, late=1)


@pytest.mark.slow
@needs_k6
def test_k6_sends_the_area_under_the_curve_with_steps_and_fractional_rates():
    points = [(0, 2.5), (0.4, 2.5), (0.4, 20), (0.8, 30.5)]
    with running_echo() as echo, HostK6().send(load(points, echo.url, timeout=10)) as k6:
        samples, delivery = outcome(k6)
        assert echo.metric("echo_requests_completed_total") == 11  # 1 + 10.1; rates cut to whole ones would give 10.8
    assert (len(samples), *delivery[:3]) == (11, 11, 0, 0)
    assert all(sample.succeeded for sample in samples)


@pytest.mark.slow
@needs_k6
def test_requests_that_time_out_are_failures_and_none_is_lost_at_the_end():
    """Each outlasts the stages, which end two seconds after the curve."""
    with running_echo(wait_time=600) as echo, HostK6().send(load([(0, 55), (0.1, 55)], echo.url, timeout=2.2)) as k6:
        samples, delivery = outcome(k6)
    assert (len(samples), *delivery[:3]) == (5, 5, 0, 0)
    assert not any(sample.succeeded for sample in samples)
    assert min(sample.latency for sample in samples) >= 2.19


@pytest.mark.slow
@needs_k6
def test_every_request_of_a_k6_that_stalls_past_its_end_is_accounted_for(monkeypatch):
    monkeypatch.setattr("capsim.live.k6._QUIET_TAIL", 0)  # so that the end comes sooner
    points = [(0, 0), (1, 0), (1, 100.5), (2, 100.5)]
    with running_echo() as echo, HostK6().send(load(points, echo.url, timeout=0.1)) as k6:
        os.kill(pid := k6_under(os.getpid()), signal.SIGSTOP)
        sleep_until(k6.started + 2.3)
        os.kill(pid, signal.SIGCONT)
        samples, delivery = outcome(k6)
    assert delivery.dropped + delivery.lost > 0
    assert len(samples) + delivery.dropped + delivery.lost == 100


def log_of(tmp_path, times, *settings):
    path = tmp_path / "requests.csv"
    path.write_text("time\n" + "".join(f"{1_700_000_040 + time:.4f}\n" for time in times))
    scenario = load_scenario(path, list(settings))
    return scenario, load_curve(scenario)


@pytest.mark.slow
@needs_k6
def test_k6_sends_a_log_at_its_own_times_without_waiting_for_any_answer(tmp_path):
    times = np.r_[0, 0.3 + np.arange(70) / 500, 0.5, 1.6, 1.6]
    sent = log_of(tmp_path, times)[1].with_warmup(0)
    with running_echo(wait_time=600) as echo, HostK6().send(K6Load(sent, {"url": f"{echo.url}/work"}, 2, seed=1)) as k6:
        samples, delivery = outcome(k6)
    assert delivery == Delivery(planned=74, dropped=0, lost=0, late=0)
    began = np.array([sample.began for sample in sorted(samples)]) - k6.started
    assert (began >= times - 0.003).all()


def test_a_logged_request_is_late_by_its_own_time(tmp_path):
    progress = LoadInProgress(K6Load(log_of(tmp_path, [0, 0.5, 9.25])[1], {}, 5, seed=1), "")
    for line in ("start 0", "request 0 900 5 200 1", "request 1 1600 5 200 1", "request 2 9250 5 200 1", "dropped 0"):
        progress.read(f"capsim {line}")
    progress.take_samples()
    assert progress.delivery() == Delivery(planned=3, dropped=0, lost=0, late=1)


def test_a_burst_gets_a_user_for_each_request_whatever_its_minute_averages(tmp_path):
    assert K6Load(log_of(tmp_path, [0, *(30 + np.arange(500) / 1000), 170])[1], {}, 5, seed=1).virtual_users >= 500


@pytest.mark.slow
@pytest.mark.parametrize(
    ("peak_rps", "as_job", "fault"),
    [
        (500, True, None),
        (780, True, "bytes of a ConfigMap"),
        (900, True, "k6 can be given 950,000"),
        (900, False, None),
        (2000, False, "k6 VUs"),
        (1e9, False, "k6 can be given 5,000,000"),
    ],
)
def test_a_log_that_k6_cannot_take_is_refused(tmp_path, peak_rps, as_job, fault):
    scenario, curve = log_of(tmp_path, np.arange(0, 1080, 0.25), f"load.peak_rps={peak_rps}")
    assert [fault in found for found in beyond_k6(scenario, curve, as_job=as_job)] == ([True] if fault else [])
