from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.control.floor import FloorRule


def floors(predictions, down_delay=60):
    rule = FloorRule(down_delay)
    return [rule.update(time, wanted, base=2, ceiling=12) for time, wanted in predictions]


def test_the_floor_rises_at_once_and_falls_a_minute_after_the_prediction():
    assert floors([(0, 1), (5, 8), (10, 5), (20, 3), (65, 3), (70, 3), (80, 3)]) == [2, 8, 8, 8, 8, 5, 3]


def test_an_unknown_prediction_changes_nothing():
    assert floors([(0, None), (5, 8), (500, None), (505, 3), (565, 3)]) == [2, 8, 8, 8, 3]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 15), min_size=1, max_size=40), st.integers(0, 12))
def test_the_floor_is_the_clamped_maximum_of_recent_predictions(wanted, held_steps):
    expected = [min(12, max(2, *wanted[max(0, step - held_steps) : step + 1])) for step in range(len(wanted))]
    assert floors([(5 * step, one) for step, one in enumerate(wanted)], down_delay=5 * held_steps) == expected
