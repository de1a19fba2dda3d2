"""What holds for every built-in forecaster."""

import math
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control.forecasting import create_forecaster
from tests.control.forecasting.traffic import DAY, MONDAY, SPACINGS, WEEK, daily, fed

NAMES = ["last-value", "line-fit", "damped-trend", "seasonal"]


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("name", NAMES)
def test_a_constant_rate_stays(name, spacing):
    assert fed(name, lambda _: 7.5, 400 * spacing, spacing).forecast(600) == pytest.approx(7.5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_memory_stops_growing(name):
    forecaster = fed(name, daily, 6 * WEEK, 1800)
    size = len(pickle.dumps(forecaster))
    fed(name, daily, 9 * WEEK, 1800, since=6 * WEEK + 1800, forecaster=forecaster)
    assert len(pickle.dumps(forecaster)) < size + 100


@pytest.mark.parametrize("name", NAMES)
@settings(deadline=None, max_examples=60)
@given(samples=st.lists(st.tuples(st.floats(), st.floats()), max_size=12), horizon=st.floats())
@pytest.mark.slow
def test_any_numbers_at_all_give_a_finite_forecast_that_is_not_negative(name, samples, horizon):
    forecaster = create_forecaster(name)
    assert forecaster.forecast(horizon) == 0
    for time, rate in samples:
        forecaster.add(time, rate)
        assert 0 <= forecaster.forecast(horizon) < math.inf
        assert forecaster.fallback != ""


@pytest.mark.parametrize("name", NAMES)
@settings(deadline=None, max_examples=25)
@given(
    samples=st.lists(st.tuples(st.sampled_from([*SPACINGS, 7200, DAY]), st.floats(0, 1e9)), min_size=1, max_size=30),
    horizon=st.floats(0, WEEK),
)
def test_real_rates_never_need_the_guard(name, samples, horizon):
    forecaster, time = fed(name, lambda time: samples[time // 1800 % len(samples)][1], DAY, 1800), MONDAY + DAY
    for spacing, rate in samples:
        time += spacing
        forecaster.add(time, rate)
        assert 0 <= forecaster.forecast(horizon) < math.inf
        assert "the forecast was" not in (forecaster.fallback or "")
