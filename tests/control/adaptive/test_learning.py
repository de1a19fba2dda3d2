"""What `adaptive` learns, on traffic whose best answer is known."""

import math
import random

import pytest

from capsim.control.forecasting.record import DAY as DAY_SLOTS
from capsim.control.forecasting.record import Record
from capsim.control.forecasting.regression import Regression
from capsim.control.policy import Briefing, Observation
from capsim.control.registry import create_policy
from tests.control.adaptive.observations import SERVICE

DAY, SCRAPE = 86_400, 15
FOLLOWED = SERVICE._replace(max_replicas=500, scrape_interval=SCRAPE, is_followed=True, floor_delay=20)


def counts(traffic, minutes, *, days=3, startup=60, service=FOLLOWED, skipped=lambda time: False):
    """By the time since the history's end. A reading shows the traffic of half a window before."""
    history = [(time, traffic(time)) for time in range(-days * DAY, -60, 30)]
    policy = create_policy("adaptive", service, {}, Briefing(history))
    (window,), result = policy.rate_windows, {}
    for time in (time for time in range(-60, 60 * minutes, SCRAPE) if not skipped(time)):
        seen = Observation(time, {window: traffic(time - window / 2)}, 0.05, 0.06, 0, None, startup)
        result[time] = policy.decide(seen).floor
    return result


def bursts(period, length=120, low=20, high=400):
    return lambda time: high if (time - 300) % period < length else low


@pytest.mark.parametrize("minutes", [10, 15, 60, 240, 1440])
def test_pods_are_asked_for_a_start_up_before_a_burst_that_repeats_and_go_after_it(minutes):
    by_time = counts(bursts(60 * minutes), 10, days=4)
    assert min(count for time, count in by_time.items() if 225 <= time <= 405) >= 20 / 0.7  # 20 busy pods
    assert max(count for time, count in by_time.items() if 0 <= time <= 90 or 510 <= time < 600) <= 8


def test_a_burst_that_came_once_is_not_expected_again():
    def traffic(time):
        return 400 if 0 <= time + DAY - 300 < 120 or 0 <= time + 3600 - 300 < 120 else 20

    assert max(counts(traffic, 10).values()) <= 3


def test_a_burst_of_one_weekday_is_expected_after_two_weeks():
    by_time = counts(bursts(7 * DAY, length=1800), 10, days=15)
    assert by_time[0] <= 3
    assert by_time[240] >= 20 / 0.7


def test_a_flash_crowd_is_not_taken_for_the_noise_that_it_has_learnt():
    noise = random.Random(1)
    by_time = counts(lambda time: noise.uniform(5, 35) if time < 60 else 400, 30)
    assert min(count for time, count in by_time.items() if time >= 90) >= 20 / 0.7


def test_it_follows_a_cycle_that_has_given_way_to_a_lasting_load():
    by_time = counts(lambda time: bursts(600)(time) if time < 300 else 400, 60)
    assert min(count for time, count in by_time.items() if time >= 300 + 600) >= 20 / 0.7


def test_an_outage_does_not_shift_the_cycle():
    by_time = counts(bursts(3600), 130, skipped=lambda time: 600 < time < 6600)
    assert by_time[7200] <= 8
    assert by_time[7200 + 240] >= 20 / 0.7


def test_traffic_after_idle_days_gets_about_the_pods_that_it_gets_with_no_history():
    def traffic(time):
        return 0 if time < 0 else 100 + 40 * math.sin(time / 50) + 30 * math.sin(time / 23)

    after_idling, afresh = (sum(filter(None, counts(traffic, 240, days=days).values())) for days in (3, 0))
    assert after_idling == pytest.approx(afresh, rel=0.15)


def test_pods_are_kept_through_a_dip_that_nothing_foretold_but_not_for_good():
    noise = random.Random(1)
    by_time = counts(lambda time: (400 if time < 600 else 20) * noise.uniform(0.9, 1.1), 90)
    assert min(count for time, count in by_time.items() if 600 <= time <= 840) >= 20 / 0.7
    assert by_time[600 + 3600] <= 8


def test_however_lax_the_slo_the_pods_can_keep_up_within_the_hpas_tolerance():
    lax = FOLLOWED._replace(slo_latency=60, slo_quantile=0.5, tolerance=0.1)
    by_time = counts(lambda time: 400 + max(time, 0) / 10, 60, service=lax)
    assert all(count > (400 + time / 10) * 0.05 for time, count in by_time.items() if time >= 0)


@pytest.mark.parametrize("jump", [-3600, 3600, 400 * DAY])
def test_a_clock_that_is_set_does_not_stop_it_following_the_load(jump):
    policy = create_policy("adaptive", FOLLOWED, {}, Briefing([(time, 400) for time in range(-DAY, 0, 30)]))
    (window,), by_time = policy.rate_windows, {}
    for time in range(0, 3600, SCRAPE):
        seen = Observation(time + jump * (time >= 600), {window: 400 if time < 1200 else 20}, 0.05, 0.06, 0, None, 60)
        by_time[time] = policy.decide(seen).floor
    assert by_time[1185] == pytest.approx(by_time[585], abs=2)
    assert by_time[3000] <= 8


def test_a_stricter_slo_buys_more_pods_with_no_knob():
    sizes = [
        counts(lambda _: 400, 1, days=0, service=FOLLOWED._replace(slo_quantile=q))[30] for q in (0.9, 0.95, 0.999)
    ]
    assert sizes == sorted(set(sizes))


def test_the_period_is_found_in_noise_and_beside_one_huge_burst():
    record, noise = Record(), random.Random(1)
    for slot in range(2 * DAY_SLOTS):
        record.append(1e9 if slot == 1000 else 50 + 20 * (slot % 40 < 4) + noise.gauss(0, 5))
    assert record.period(longer_than=5) % 40 == 0


@pytest.mark.parametrize(("never_negative", "expected"), [(False, [2, -1]), (True, [2, 0])])
def test_the_regression_finds_the_weights_of_an_exact_sum(never_negative, expected):
    regression = Regression((0, 0), memory=math.inf)
    for one, other in [(1, 0), (0, 1), (-1, 0), (0, -1)] * 5:
        regression.add((one, other), 2 * one - other, weight=3)
    regression.fit(1e-6, never_negative=never_negative)
    assert regression.weights == pytest.approx(expected, abs=1e-5)
