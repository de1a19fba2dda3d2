"""The published methods, against their own rules. A pod at the target serves 10 req/s throughout."""

import math
import random

import numpy as np
import pytest

from capsim.control.policy import Briefing, Observation, Service
from capsim.control.published.phpa import holt_winters
from capsim.control.published.spectrum import fft, next_cycle
from capsim.control.registry import PUBLISHED, REACTIVE, create_policy, mode_named
from capsim.experiment.recording import caveats_of

HOUR, DAY = 3600, 86_400
START = 20_000 * DAY
SERVICE = Service(0.25, 0.95, 1, 1, 1, min_replicas=1, max_replicas=500, cpu_target=50)


def policy(name, past=None, days=3, service=SERVICE, speedup=1, **settings):
    """`past` gives the rate by the calendar's seconds since START."""
    times = range(-days * DAY, -60, 60) if past else ()
    history = [(START + time / speedup, past(time)) for time in times]
    return create_policy(name, service, settings, Briefing(history, epoch=START, speedup=speedup))


def see(policy, time, rate, ready=1):
    return policy.decide(Observation(START + time, {15: rate}, 0.05, 0.06, 0, ready, 10))


def run(policy, rate_at, seconds):
    return {time: see(policy, time, rate_at(time)) for time in range(0, int(seconds) + 1, 15)}


def one_busy_hour(time):
    return 195 if -2 * DAY <= time < -2 * DAY + HOUR else 35


@pytest.mark.parametrize(
    ("settings", "pods"),
    [({}, 20), ({"statistic": "p95"}, 4), ({"horizon": "1d"}, 4), ({"target": 25}, 39)],
)
def test_autopilot_sizes_for_a_statistic_of_the_horizon(settings, pods):
    assert see(policy("autopilot", one_busy_hour, **settings), 0, 35).floor == pods


def test_autopilot_forgets_a_peak_after_72_hours():
    decisions = run(policy("autopilot", one_busy_hour), lambda time: 35, DAY + 2 * HOUR)
    assert (decisions[DAY].floor, decisions[DAY + HOUR + 300].floor) == (20, 4)
    assert decisions[DAY].reason == "195.0 req/s is the max of the last 3d, at 50 % CPU"


def test_autopilot_averages_a_burst_over_five_minutes():
    decisions = run(policy("autopilot"), lambda time: 225 if 360 <= time < 420 else 25, 600)
    assert [decisions[time].floor for time in (285, 585, 600)] == [None, 3, 7]  # 25 + 200 / 5 req/s


@pytest.mark.parametrize(
    ("settings", "floors"), [({}, [1, 1, 1]), ({"hold": "90m"}, [80, 80, 1]), ({"half_life": "1h"}, [72, 40, 20])]
)
def test_autopilot_smooths_a_fall_as_asked(settings, floors):
    decisions = run(
        policy("autopilot", lambda time: 800, horizon="5m", **settings),
        lambda time: 800 if time < 300 else 1,
        3 * HOUR,
    )
    assert [decisions[time].floor for time in (900, 300 + HOUR, 300 + 2 * HOUR)] == floors


@pytest.mark.parametrize(
    ("changes", "pods"), [({"cpu_target": None}, 13), ({"cpu_request": 0.5}, 39), ({"cpu_request": None}, 20)]
)
def test_the_target_is_the_autoscalers_share_of_the_request_or_else_80_percent(changes, pods):
    assert see(policy("autopilot", one_busy_hour, service=SERVICE._replace(**changes)), 0, 35).floor == pods


@pytest.mark.parametrize(("look_ahead", "pods"), [("10s", 72), ("1m", 82)])
def test_phpa_follows_a_line_through_its_last_seven_proposals(look_ahead, pods):
    phpa = policy("phpa", look_ahead=look_ahead, tolerance=0, down_window=0)
    for tick, proposal in enumerate([5, 52, 55, 58, 61, 64, 67, 70]):
        decision = see(phpa, 15 * tick, 10 * proposal, ready=50)
    assert (decision.floor, decision.reason) == (pods, f"70 pods for 50 % CPU now, {pods} forecast")


@pytest.mark.parametrize(("rate", "pods"), [(219, 20), (181, 20), (225, 23), (175, 18)])
def test_phpa_has_the_hpas_tolerance(rate, pods):
    assert see(policy("phpa"), 0, rate, ready=20).floor == pods


def test_phpa_adds_four_pods_or_doubles_in_a_minute_and_holds_them_for_five():
    decisions = run(policy("phpa"), lambda time: 300 if time <= 300 else 10, 690)
    assert [decisions[time].floor for time in (0, 45, 60, 120, 180, 585, 690)] == [5, 5, 10, 20, 30, 30, 1]
    assert decisions[600].floor < 30


def test_holt_winters_continues_a_trend_with_a_season():
    series = [10 + 2 * step + (0, 6, -3)[step % 3] for step in range(14)]
    assert holt_winters(series[:-1], 3, 0.9, 0.9, 0.9) == pytest.approx(series[-1])


def test_holt_winters_weighs_a_surprise_into_level_and_trend():
    assert holt_winters([4, 4, 4, 4, 14], 2, 0.5, 0.2, 0.3) == pytest.approx(4 + 0.5 * 10 + 0.2 * 0.5 * 10)


def test_phpa_with_holt_winters_needs_16_readings_and_is_then_a_step_ahead():
    phpa = policy("phpa", model="holt-winters", down_window=0)
    decisions = [see(phpa, 15 * tick, 90 if tick % 6 == 0 else 20, ready=5) for tick in range(18)]
    assert ["no forecast" in decision.reason for decision in decisions[14:16]] == [True, False]
    assert [decision.floor for decision in decisions[16:]] == [2, 9]


@pytest.mark.parametrize("size", [1, 2, 13, 360, 1001])
def test_the_transform_is_numpys(size):
    values = np.random.default_rng(1).random(size)
    assert fft(values.tolist()) == pytest.approx(np.fft.fft(values))


def daily(time):
    return 200 - 100 * math.cos(math.tau * time / DAY)


def minutes(rate_at, days=3):
    return [rate_at(time) for time in range(0, days * DAY, 60)]


def test_crane_repeats_a_clean_day_with_the_least_margin():
    assert next_cycle(minutes(daily)).rates == pytest.approx([1.01 * rate for rate in minutes(daily, 1)], rel=1e-3)


def test_crane_takes_the_margin_that_would_have_covered_the_last_day():
    assert next_cycle(minutes(lambda time: daily(time) * (1.14 if time >= 2 * DAY else 1))).margin == 0.15


def test_crane_leaves_out_an_outlier():
    assert max(next_cycle(minutes(lambda time: 1e6 if time == 2.5 * DAY else daily(time))).rates) < 304


@pytest.mark.slow
def test_crane_finds_a_week_in_fifteen_days():
    cycle = next_cycle(minutes(lambda time: daily(time) * (0.3 if time // DAY % 7 > 4 else 1), days=15))
    noons = [cycle.rates[day * 1440 + 720] for day in range(7)]
    assert noons == pytest.approx([303, 303, 303, 303, 91, 91, 303], rel=0.02)


@pytest.mark.parametrize("speedup", [1, 4])
def test_crane_sizes_for_the_highest_forecast_of_the_next_hour(speedup):
    decisions = run(policy("crane", daily, speedup=speedup), lambda time: daily(time * speedup), 18 * HOUR / speedup)
    # 1.01 × the rate at 06:00, at noon, and at 18:00 as it falls.
    assert [decisions[hour * HOUR / speedup].floor for hour in (5, 11, 18)] == [21, 31, 21]


@pytest.mark.parametrize(
    "past", [lambda time: 50, lambda time: random.Random(time).uniform(0, 99), lambda time: daily(3 * time)]
)
def test_crane_has_no_forecast_without_a_daily_or_weekly_period(past):
    crane = policy("crane", past)
    assert "no daily or weekly period" in next(crane.warnings())
    assert see(crane, 0, 50)[:2] == (None, "no forecast: no daily or weekly period")


def test_crane_forecasts_as_soon_as_it_has_two_days():
    crane = policy("crane", daily, days=1)
    assert "needs two days" in next(crane.warnings())
    decisions = run(crane, daily, DAY)
    assert decisions[DAY - 15][:2] == (None, "no forecast: under two days of history")
    assert decisions[DAY].floor == 11
    assert not list(policy("crane", daily, days=2).warnings())


@pytest.mark.parametrize("name", PUBLISHED)
def test_its_results_say_whose_implementation_it_is(name):
    (caveat,) = caveats_of(mode_named(name)._replace(name="mine"))
    assert caveat.startswith("mine is our implementation of the published method")
    assert "only raises the floor" in caveat
    assert not caveats_of(REACTIVE._replace(name=name))
    (followed,) = caveats_of(mode_named(name), is_led=True)
    assert "floor" not in followed
