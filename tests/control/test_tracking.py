import math
import random
import statistics

import pytest

from capsim.control.tracking import RateTracker


def test_the_tracker_recovers_a_line():
    tracker = RateTracker(span=7)
    for time in range(0, 900, 5):
        tracker.add(time, 10 + 0.2 * time)
    assert (tracker.level, tracker.slope) == pytest.approx((10 + 0.2 * 895, 0.2), rel=0.01)


@pytest.mark.parametrize("clumping", [1, 10])
def test_noise_is_not_taken_for_a_trend(clumping):
    tracker, noise, slopes = RateTracker(span=7), random.Random(1), []
    for time in range(0, 20_000, 5):
        tracker.add(time, max(0, noise.gauss(100, math.sqrt(clumping * 100 / 7))))
        slopes.append(tracker.slope)
    assert statistics.pstdev(slopes[1000:]) * 60 < 2  # req/s, a minute ahead
