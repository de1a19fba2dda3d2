"""The real k6 against the real echo, on loopback."""

import shutil

import numpy as np
import pytest

from capsim.live.k6 import HostK6, k6_options
from capsim.scenario.curve import LoadCurve
from capsim.scenario.workload import Workload

needs_k6 = pytest.mark.skipif(not shutil.which("k6"), reason="k6 is not on the PATH")


def curve(*points):
    return LoadCurve(*np.array(points, dtype=float).T.copy())


def send(echo, points, **workload):
    # k6 skips arrivals that it is late for when its curve ends, so a quiet tail lets a busy host catch up.
    end = points[-1][0]
    load = curve(*points, (end, 0), (end + 2, 0))
    with HostK6().send(echo.url, load, Workload().changed(service_time=0.001, **workload), seed=1) as k6:
        return k6.finish(), k6.take_samples()


def test_the_load_is_open_loop_on_new_connections_with_a_user_for_every_timeout():
    options = k6_options(curve((0, 0.25), (10, 120)), Workload())
    load = options["scenarios"]["load"]
    assert (load["executor"], options["noConnectionReuse"]) == ("ramping-arrival-rate", True)
    assert load["startRate"] / int(load["timeUnit"].removesuffix("s")) == 0.25
    assert load["preAllocatedVUs"] >= 120 * 5


@needs_k6
def test_k6_sends_the_area_under_the_curve_with_steps_and_fractional_rates(start_echo):
    echo = start_echo()
    dropped, samples = send(echo, [(0, 2.5), (1, 2.5), (1, 10), (2, 20)], timeout=20)
    assert (dropped, len(samples)) == (0, 17)  # 2.5 + 15, of which only whole requests are sent
    assert all(sample.succeeded for sample in samples)
    assert echo.metric("echo_requests_completed_total") == 17


@needs_k6
def test_requests_that_time_out_are_failures_and_none_is_lost_at_the_end(start_echo):
    dropped, samples = send(start_echo(wait_time=600), [(0, 5.5), (1, 5.5)], timeout=3)
    assert (dropped, len(samples)) == (0, 5)
    assert not any(sample.succeeded for sample in samples)
    assert min(sample.latency for sample in samples) >= 2.99
