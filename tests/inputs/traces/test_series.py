import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.traces.builders import RATES, TIMES, matrix, table
from tests.scenario.seeded import SEEDED


def test_two_values_for_one_time_are_refused_but_a_repeated_row_counts_once(read, refusal):
    assert "line 2 and line 5" in refusal(table("rps", RATES) + f"{TIMES[0]},11\n")
    assert read(table("rps", RATES) + f"{TIMES[0]},10\n").bins.rates.tolist() == RATES


@settings(SEEDED, max_examples=60)
@given(st.lists(st.tuples(st.integers(600, 1000), st.booleans()), min_size=2, max_size=30))
def test_a_counter_gives_back_its_increases_whatever_its_resets(read, steps):
    readings = [10**6, 10**6 + 1000]
    for increase, restarts in steps:
        readings.append(increase if restarts and increase < readings[-1] else readings[-1] + increase)
    trace = read(matrix(({}, readings)), unit="counter")
    assert trace.bins.rates * 60 == pytest.approx([1000, *(increase for increase, _ in steps)])
