"""`make bench` takes minutes, so its parts run here on a few seconds of load."""

import pytest

from benchmarks import speed


@pytest.mark.slow
def test_every_simulator_that_is_timed_gets_the_same_load():
    load = speed.steady_load(5, speed.RATE)
    timings = [speed.closed_loop(load), speed.command(load, "--mode", "predictive", "--no-plot")[0]]
    timings += [speed.baseline(simulate, 5) for simulate in (speed.with_simpy, speed.with_ciw)]
    assert [timing.requests for timing in timings] == pytest.approx([5 * speed.RATE] * 4, rel=0.07)
