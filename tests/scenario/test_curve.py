import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.curve import LoadCurve
from tests.scenario.seeded import SEEDED


def curve(name, *overrides):
    return load_curve(load_scenario(name, overrides))


def test_a_step_takes_effect_at_its_time():
    spike = curve("spike")
    assert spike.rate_at([0, 179.9, 180, 359.9, 360, 999]).tolist() == [10, 10, 120, 120, 10, 10]
    assert (spike.duration, spike.peak_rps, spike.total_requests) == (540, 120, 180 * 140)


def test_a_ramp_is_linear():
    ramp = curve("ramp")
    assert ramp.rate_at(150) == 65
    assert ramp.requests_until(150) == 30 * 10 + 120 * (10 + 65) / 2


def test_duration_cuts_before_the_peak_is_rescaled_and_time_sped_up():
    cut = curve("ramp", "load.duration=150s", "load.peak_rps=130", "load.speedup=2")
    assert (cut.duration, cut.opening_rps, cut.peak_rps) == (75, 20, 130)


def test_a_cut_at_a_step_leaves_the_step_out():
    assert curve("spike", "load.duration=3m").peak_rps == 10


def test_the_warm_up_holds_the_opening_rate():
    warmed = curve("ramp").with_warmup(60)
    assert (warmed.requests_until(60), warmed.rate_at(210), warmed.epoch) == (600, 65, -60)


def test_a_load_of_nothing_is_refused():
    with pytest.raises(InputError, match="sends no requests"):
        curve("steady", "load.start_rps=0", "load.stages.0.rps=0")


@SEEDED
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 99)), max_size=8), st.integers(1, 19))
def test_two_parts_hold_the_requests_of_the_whole(stages, twentieths):
    durations, rates = zip((0, 5), *stages, (1, 5), strict=True)
    whole = LoadCurve(np.cumsum(durations, dtype=float), np.array(rates, dtype=float))
    cut = whole.duration * twentieths / 20
    first, second = whole.between(0, cut), whole.between(cut, whole.duration)
    assert first.total_requests == pytest.approx(float(whole.requests_until(cut)))
    assert first.total_requests + second.total_requests == pytest.approx(np.trapezoid(whole.rates, whole.times))


def test_what_came_before_a_time_is_the_history_and_then_the_curve():
    past = LoadCurve(np.array([0.0, 100]), np.array([2.0, 2]), epoch=900)
    curve = LoadCurve(np.array([0.0, 60]), np.array([5.0, 5]), epoch=1000, history=past)
    seen = curve.before(20)
    assert (seen.epoch, seen.duration, seen.total_requests) == (900, 120, 2 * 100 + 5 * 20)
    assert curve.before(0) is past
    assert past.before(10).total_requests == 20
